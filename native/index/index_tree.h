#pragma once

#include <functional>
#include <vector>

#include "index/index.h"

namespace taskdiff {

// The tree objects that correspond to an index. Hashing them all takes a few milliseconds on the largest trees, and
// unlike the index's cache tree they are complete and cannot be stale.
struct IndexTree {
  std::string_view name;
  IndexRange entries;
  size_t prefixLength = 0;
  ObjectId id;
  std::vector<IndexTree> subtrees;

  // The result points into the index.
  static IndexTree fromIndex(const Job& job, const Index& index);

  // Visits this tree and its descendants in pre-order.
  template <typename Visit>
  void forEachTree(const Visit& visit) const {
    visit(*this);
    for (const IndexTree& subtree : subtrees) subtree.forEachTree(visit);
  }

  // The tree's direct entries, in order.
  [[nodiscard]] std::vector<TreeEntry> listEntries() const;
  [[nodiscard]] std::string getContent() const;
  // The direct entries that are not trees.
  [[nodiscard]] std::vector<const IndexEntry*> listFiles() const;
  [[nodiscard]] std::string_view getPrefix() const {
    return entries.empty() ? "" : entries.front().path.substr(0, prefixLength);
  }
  // Whether a name is both a file and a directory, which makes the tree invalid.
  [[nodiscard]] bool hasDuplicateName() const;
  // The number of threads to use for a cheap pass over the subtrees.
  [[nodiscard]] size_t chooseThreadCount() const;
};

// Adds one tree to an index's cache-tree extension, in which its subtrees must follow it.
void appendCachedTree(std::string& out, std::string_view name, size_t fileCount, size_t subtreeCount,
                      const ObjectId& id);

// A path whose version in a commit differs from the index's.
struct StagedChange {
  std::string path;
  Version committed;
  Version staged;
};

// Returns changes in path order. Reads only the trees that differ, and appends those of `index` to `differingTrees`.
std::vector<StagedChange> compareWithTree(Job& job, ObjectStore& store, const std::optional<ObjectId>& tree,
                                          const IndexTree& index,
                                          std::vector<const IndexTree*>* differingTrees = nullptr);

// Like `git read-tree`: no entry has stat data.
std::shared_ptr<Index> buildIndexFromCommit(Job& job, ObjectStore& store, const ObjectId& commit);

}  // namespace taskdiff
