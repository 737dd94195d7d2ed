#pragma once

#include "index/index_tree.h"
#include "scan/job_context.h"
#include "scan/scan_result.h"

namespace taskdiff {

struct NewTree {
  ObjectId id;
  std::string content;
};

// Returns the id of `root` with `differences` applied, which must have their ids. Only their ancestor directories are
// read, and those that change are appended to `newTrees`.
ObjectId editTree(const IndexTree& root, std::span<const Difference> differences, std::vector<NewTree>& newTrees);
// The same for a stored tree.
ObjectId editTree(JobContext& context, const ObjectId& root, std::span<const Difference> differences,
                  std::vector<NewTree>& newTrees);

}  // namespace taskdiff
