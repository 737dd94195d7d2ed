#pragma once

#include "diff/differ.h"
#include "diff/tree_changes.h"
#include "jobs/path_scanner.h"
#include "platform/thread_pool.h"

namespace taskdiff {

// The substitute for the index of a hermetic tree. Without a commit, nothing is tracked.
struct Tracking {
  std::optional<ObjectId> commit;
  // True for a capture, which takes only the paths from the previous capture.
  bool pathsOnly = false;
  bool operator==(const Tracking&) const = default;
};

struct MergedFile {
  // Absent for a conflict.
  std::optional<ObjectId> id;
  [[nodiscard]] static size_t getMemoryUsage() { return sizeof(MergedFile); }
};

// All cached state of one worktree. Its jobs run one at a time, on its strand.
class WorktreeCache {
 public:
  explicit WorktreeCache(Settings settings) : settings(std::move(settings)) {}

  // Constant, except that moving the worktree changes the paths.
  Settings settings;
  const std::shared_ptr<Strand> strand = std::make_shared<Strand>();

  // A job starts with `refreshIndex` or `scan`, unless it needs only commits.
  const std::shared_ptr<const Index>& refreshIndex(JobContext& context, const Tracking& tracking = {});
  ScanResult scan(JobContext& context, const ScanRequest& request, const Tracking& tracking);
  // The last step of a job. Keeps the packs open for the next job, and returns the memory usage in bytes.
  size_t finishJob(const JobContext& context);

  // Absent unless the tracked commit is a capture. See `readBaselineFormat`.
  [[nodiscard]] std::optional<int> getBaselineFormat() const { return baselineFormat_; }
  const IndexTree& getIndexTree(const Job& job);
  // If `commit` is absent, every entry is new.
  const std::vector<StagedChange>& getStagedChanges(JobContext& context, const std::optional<ObjectId>& commit) {
    return staged_.getChanges(context, getIndexTree(context.job), commit);
  }
  // Caches an index that the addon wrote, for use once the caller has renamed it into place.
  void expectIndex(const std::shared_ptr<const Index>& index, IndexTree indexTree, const ObjectId& checksum);

  WorkingTree tree;
  PathScanner pathScanner;
  // For the jobs that do not scan.
  GlobalRules globalRules;
  Differ differ;
  ResultCache<MergedFile> merges;

 private:
  std::shared_ptr<const Index> loadIndex(JobContext& context, const Tracking& tracking);

  Tracking tracking_;
  std::optional<int> baselineFormat_;
  IndexFile indexFile_;
  std::shared_ptr<const Index> index_;
  std::optional<IndexTree> indexTree_;
  StagedChangeCache staged_;
  std::pair<std::shared_ptr<const Index>, std::optional<IndexTree>> expected_;
  std::shared_ptr<ObjectStore> store_;
  std::shared_ptr<ObjectStore> snapshotStore_;
};

}  // namespace taskdiff
