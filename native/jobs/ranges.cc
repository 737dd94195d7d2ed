#include "jobs/ranges.h"

#include "diff/stored_source.h"

namespace taskdiff {
namespace {

std::span<const StagedChange> getStagedInScope(WorktreeCache& worktree, JobContext& context,
                                               const RangeRequest& request) {
  const std::vector<StagedChange>& changes = worktree.getStagedChanges(context, request.commit);
  const auto first = std::ranges::lower_bound(changes, request.scope, {}, &StagedChange::path);
  const auto isInScope = [&](const StagedChange& change) { return change.path.starts_with(request.scope); };
  return {first, std::partition_point(first, changes.end(), isInScope)};
}

// Removes from `changes` those that `request.filter` rejects. Returns them if the request is versioned.
std::vector<Change> extractExcluded(std::vector<Change>& changes, const RangeRequest& request) {
  std::vector<Change> excluded;
  std::erase_if(changes, [&](const Change& change) {
    if (request.filter.matchesPath(change.to.path, (change.to.exists() ? change.to : change.from).version.mode))
      return false;
    if (request.isVersioned) excluded.push_back(change);
    return true;
  });
  return excluded;
}

}  // namespace

DiffResult diffToFiles(WorktreeCache& worktree, FileReader& files, ScanResult& scan, const RangeRequest& request) {
  const PathFilter filter = request.getScanFilter();
  std::vector<Change> changes;
  if (request.commit) {
    changes = joinChanges(files, getStagedInScope(worktree, files.context, request), std::move(scan.differences));
  } else {
    std::erase_if(scan.differences,
                  [&](const Difference& each) { return !filter.matchesPath(each.path, kGitlinkMode); });
    changes = listUnstagedChanges(files, std::move(scan.differences));
  }
  std::vector<Change> excluded = extractExcluded(changes, request);
  if (request.hidesModeChanges) hideModeChanges(changes);
  if (files.context.settings.hermetic) dropUntouched(files, changes);
  if (request.style.isReversed) {
    reverseFromDisk(files, changes);
    reverseFromDisk(files, excluded);
  }
  DiskSource source(files);
  return worktree.differ.run(source, std::move(changes), request, std::move(excluded));
}

DiffResult diffToStored(WorktreeCache& worktree, JobContext& context, const std::optional<ObjectId>& target,
                        const RangeRequest& request) {
  if (!request.commit) throwFailed("a diff without working files needs a commit");
  const Index* index = target ? nullptr : worktree.refreshIndex(context).get();
  const PathFilter filter = request.getScanFilter();
  std::vector<Change> changes =
      target ? diffCommits(context, *request.commit, *target, filter)
             : diffCommitToIndex(worktree.getStagedChanges(context, request.commit), *index, filter);
  if (request.style.isReversed) reverseChanges(changes);
  std::vector<Change> excluded = extractExcluded(changes, request);
  StoredSource source(context, worktree.globalRules, index);
  return worktree.differ.run(source, std::move(changes), request, std::move(excluded));
}

bool hasAnyChange(WorktreeCache& worktree, FileReader& files, ScanResult& scan, const RangeRequest& request,
                  ChangeScope changeScope) {
  const std::span<const StagedChange> staged = getStagedInScope(worktree, files.context, request);
  if (changeScope == ChangeScope::Tracked)
    std::erase_if(scan.differences, [](const Difference& d) { return d.tracked == nullptr; });
  // An unmerged or intent-to-add entry is a change, whatever its file contains.
  const auto hasNoContent = [](const Difference& d) { return d.tracked != nullptr && !d.tracked->recordsContent(); };
  if (!staged.empty() || std::ranges::any_of(scan.differences, hasNoContent)) return true;
  std::vector<Change> changes = joinChanges(files, staged, std::move(scan.differences));
  if (request.hidesModeChanges) hideModeChanges(changes);
  dropUnchanged(files, changes);
  return !changes.empty();
}

std::optional<Object> readStoredFile(WorktreeCache& worktree, JobContext& context,
                                     const std::optional<ObjectId>& commit, const std::string& path,
                                     uint64_t maxBytes) {
  Version version;
  if (commit) {
    version = findVersion(context, *commit, path);
  } else if (const IndexEntry* entry = worktree.refreshIndex(context)->find(path)) {
    if (entry->unmerged) throwUnsupported(concat(path, " is unmerged"));
    version = entry->version;
  }
  if (!isRegular(version.mode) && version.mode != kLinkMode) return std::nullopt;
  if (context.getObjectStore()->readObjectSize(version.id) > maxBytes)
    throw Failure(Failure::Kind::TooLarge, concat(path, " is over the limit of ", std::to_string(maxBytes), " bytes"));
  return context.readBlob(version.id);
}

}  // namespace taskdiff
