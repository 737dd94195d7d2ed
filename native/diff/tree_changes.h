// Diffs between commits and the index. All results are in path order, without renames.
#pragma once

#include <deque>

#include "diff/change.h"
#include "diff/path_filter.h"
#include "index/index_tree.h"
#include "scan/job_context.h"

namespace taskdiff {

// Reads only the trees that differ and that `filter` can match.
std::vector<Change> diffCommits(JobContext& context, const ObjectId& fromCommit, const ObjectId& toCommit,
                                const PathFilter& filter);

// Like `git diff --cached`, which treats an intent-to-add entry as absent from the index.
std::vector<Change> diffCommitToIndex(std::span<const StagedChange> staged, const Index& index,
                                      const PathFilter& filter);

// In the form of `git diff-tree -r -z`. Each side must have its id.
std::string formatRawListing(const std::vector<Change>& changes);

// Counts the files of `commit` under `directory`, recursively. May stop once the count exceeds `maxCount`.
uint64_t countFiles(JobContext& context, const ObjectId& commit, std::string_view directory, uint64_t maxCount);

std::optional<ObjectId> findCommitTreeId(JobContext& context, const std::optional<ObjectId>& commit);

// Returns the entry of `commit` at `path`, which may be a tree, or absent.
Version findVersion(JobContext& context, const ObjectId& commit, std::string_view path);

// Caches the differences between one index and the last few commits. For one job at a time.
class StagedChangeCache {
 public:
  // If `commit` is absent, every entry is new.
  const std::vector<StagedChange>& getChanges(JobContext& context, const IndexTree& indexTree,
                                              const std::optional<ObjectId>& commit);
  // To be called when the index has changed.
  void clear() { cached_.clear(); }
  [[nodiscard]] size_t getMemoryUsage() const;

 private:
  std::deque<std::pair<std::optional<ObjectId>, std::vector<StagedChange>>> cached_;
};

}  // namespace taskdiff
