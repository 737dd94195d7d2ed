#pragma once

#include <deque>

#include "diff/path_filter.h"
#include "scan/working_tree.h"

namespace taskdiff {

// Scans only the directories inside a filter's paths, and their ancestors. It has its own `WorkingTree`, so that the
// worktree's full scans stay incremental and its watches stay attached.
class PathScanner {
 public:
  // Each path needs a separate scan, so a full scan is faster for many paths.
  static bool isCheaperThanFullScan(const PathFilter& filter, const Index& index);

  // The result has every path that matches `filter`, and may have others. It is valid until the next scan.
  ScanResult scan(JobContext& context, const std::shared_ptr<const Index>& index, const NestedRepositories& nested,
                  const PathFilter& filter);

  WorkingTree tree;

 private:
  void detachFiles(std::vector<Difference>& differences);

  std::deque<DiskEntry> detached_;
};

}  // namespace taskdiff
