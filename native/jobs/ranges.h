// The diff jobs: each computes a list of changes, and passes it to the worktree's `Differ`.
#pragma once

#include "diff/hermetic_changes.h"
#include "jobs/worktree_cache.h"

namespace taskdiff {

// The new side is the index or the working files, if the range has either. `style.isReversed` swaps the sides.
struct RangeRequest : DiffRequest {
  // Absent for the index.
  std::optional<ObjectId> commit;
  PathFilter filter;
  bool hidesModeChanges = false;

  // The version covers all paths, so a versioned request applies `filter` only after the scan.
  [[nodiscard]] PathFilter getScanFilter() const { return isVersioned ? PathFilter() : filter; }
};

DiffResult diffToFiles(WorktreeCache& worktree, FileReader& files, ScanResult& scan, const RangeRequest& request);

// Diffs against `target`, or against the index if it is absent. Nothing is scanned.
DiffResult diffToStored(WorktreeCache& worktree, JobContext& context, const std::optional<ObjectId>& target,
                        const RangeRequest& request);

enum class ChangeScope : uint8_t { All, Tracked };

// Whether anything differs from the request's commit, on disk or in the index.
bool hasAnyChange(WorktreeCache& worktree, FileReader& files, ScanResult& scan, const RangeRequest& request,
                  ChangeScope changeScope);

// Returns the blob at `path` in `commit`, or in the index if `commit` is absent. Returns nullopt unless the path is a
// file or a symlink.
std::optional<Object> readStoredFile(WorktreeCache& worktree, JobContext& context,
                                     const std::optional<ObjectId>& commit, const std::string& path, uint64_t maxBytes);

}  // namespace taskdiff
