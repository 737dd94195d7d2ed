#pragma once

#include "scan/job_context.h"
#include "scan/scan_result.h"

namespace taskdiff {

// The fast first phase of a repeated scan. It stats the directories in which the last scan found no difference, and
// marks those in which every stat is unchanged, so that the main scan can skip them.
class StatPreload {
 public:
  // Must be called after a scan that added or removed entries, since the plan points into the tree.
  void planDirectories(Directory& root, const ScanRequest& request);
  // Marks each directory with `tick`: in `foundUnchangedAt`, or else in `mustVisitAt` of the directory and its
  // ancestors.
  void run(JobContext& context, uint64_t tick) const;

 private:
  std::vector<Directory*> directories_;
};

}  // namespace taskdiff
