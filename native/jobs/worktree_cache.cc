#include "jobs/worktree_cache.h"

#include "jobs/baseline.h"
#include "jobs/grading.h"

namespace taskdiff {

std::shared_ptr<const Index> WorktreeCache::loadIndex(JobContext& context, const Tracking& tracking) {
  if (!settings.hermetic) return indexFile_.loadCurrent(settings.hashAlgorithm, settings.indexPath);
  if (index_ && tracking == tracking_) return index_;
  const auto& [commit, pathsOnly] = tracking;
  auto index = std::make_shared<Index>(settings.hashAlgorithm);
  if (commit)
    index = pathsOnly ? buildPathIndexFromBaseline(context, *commit)
                      : buildIndexFromBaseline(context, *commit, settings.statDataDirectory);
  const bool isCapture = commit && !settings.statDataDirectory.empty();
  baselineFormat_ = isCapture ? std::optional(readBaselineFormat(context, *commit)) : std::nullopt;
  tracking_ = tracking;
  return index;
}

const std::shared_ptr<const Index>& WorktreeCache::refreshIndex(JobContext& context, const Tracking& tracking) {
  context.job.throwIfCancelled();
  if (std::shared_ptr<const Index> index = loadIndex(context, tracking); index != index_) {
    indexTree_ = index == expected_.first ? std::move(expected_.second) : std::nullopt;
    staged_.clear();
    index_ = std::move(index);
  }
  expected_ = {};
  return index_;
}

ScanResult WorktreeCache::scan(JobContext& context, const ScanRequest& request, const Tracking& tracking) {
  ScanResult result = tree.scan(context, refreshIndex(context, tracking), request);
  if (settings.hermetic && result.nestedAreKnown) requireNoSkippedPaths(result);
  return result;
}

void WorktreeCache::expectIndex(const std::shared_ptr<const Index>& index, IndexTree indexTree,
                                const ObjectId& checksum) {
  indexFile_.expectIndex(index, checksum);
  expected_ = {index, std::move(indexTree)};
}

size_t WorktreeCache::finishJob(const JobContext& context) {
  if (context.getOpenedStore())
    (context.snapshotObjectsPath.empty() ? store_ : snapshotStore_) = context.getOpenedStore();
  return tree.getMemoryUsage() + pathScanner.tree.getMemoryUsage() + differ.getMemoryUsage() +
         staged_.getMemoryUsage() + merges.getMemoryUsage();
}

const IndexTree& WorktreeCache::getIndexTree(const Job& job) {
  if (!indexTree_) indexTree_ = IndexTree::fromIndex(job, *index_);
  return *indexTree_;
}

}  // namespace taskdiff
