// Tracked names that collide on a file system. git writes them in index order, so the last file replaces the others,
// and directories merge under their first case variant.
#pragma once

#include "index/index_tree.h"

namespace taskdiff {

// The trees that map to one directory on disk, in index order.
using MergedTrees = std::vector<const IndexTree*>;

struct DirectoryContent {
  std::vector<MergedTrees> subdirectories;
  // In the index's order.
  std::vector<const IndexEntry*> files;
  // If true, the files must be written in reverse order, skipping each whose name exists already.
  bool filesMayCollide = false;
};

// For a file system on which no names collide.
DirectoryContent listTreeContent(const IndexTree& tree);

// For a file system that folds case if `foldsCase`, or else only Unicode normalization forms. Throws `Unsupported` if
// git's result cannot be predicted.
DirectoryContent listFoldedContent(const MergedTrees& trees, bool foldsCase);

}  // namespace taskdiff
