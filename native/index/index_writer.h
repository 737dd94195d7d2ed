#pragma once

#include "index/index_tree.h"

namespace taskdiff {

// Creates the file, with `index.writtenAt` as its mtime, and returns its checksum. Unless the index
// was made from a commit, the file names the trees of `tree`, so the caller must store them.
ObjectId writeIndex(const Index& index, const IndexTree& tree, const std::string& path);

}  // namespace taskdiff
