#include "jobs/commit.h"

#include "checkout/checkout.h"
#include "diff/disk_source.h"
#include "index/index_writer.h"
#include "jobs/snapshot.h"
#include "jobs/stage.h"
#include "platform/parallel.h"

namespace taskdiff {
namespace {

// If a `.gitattributes` was deleted, git reads its rules from the index until it stages that deletion.
void requireAttributesNotDeleted(const ScanResult& scan) {
  for (const Difference& difference : scan.differences) {
    if (difference.tracked != nullptr && !isRegular(difference.current.mode) &&
        getBaseName(difference.path) == kAttributesFile)
      throwUnsupported(concat(difference.path, " was deleted"));
  }
}

}  // namespace

PendingChanges findPendingChanges(WorktreeCache& worktree, FileReader& files, ScanResult& scan,
                                  const std::optional<ObjectId>& head) {
  const Index& index = files.tree.getIndex();
  if (const auto found = std::ranges::find(index.getEntries(), true, &IndexEntry::unmerged);
      found != index.getEntries().end()) {
    return {.any = true, .unmerged = std::string(found->path)};
  }
  PendingChanges pending;
  for (Difference& difference : scan.differences) {
    if (std::exchange(difference.dirty, false)) pending.unsavedSubmodules.push_back(difference.path);
  }
  files.tree.getRoot().forEachScanned([&](const Directory& directory) {
    if (isSubmoduleWithFiles(directory) && !directory.hasDotGit)
      pending.unsavedSubmodules.emplace_back(directory.getPath());
  });
  const auto& staged = worktree.getStagedChanges(files.context, head);
  std::vector<Change> changes = joinChanges(files, staged, std::move(scan.differences));
  dropUnchanged(files, changes);

  pending.any = !changes.empty();
  for (const Change& change : changes) {
    if (isRegular(change.to.version.mode) && index.find(change.to.path) != nullptr)
      append(pending.tracked, change.to.path, '\0');
  }
  return pending;
}

ObjectId stageIntoIndexFile(WorktreeCache& worktree, FileReader& files, ScanResult& scan,
                            const std::optional<ObjectId>& head, const std::string& indexPath) {
  requireAttributesNotDeleted(scan);
  const ObjectWriter writer(*files.context.getObjectStore());
  const std::shared_ptr<Index> index = stageAll(files, scan.differences, [&](const Difference& file, Content& content) {
    writeLooseBlob(writer, file.path, file.current.id, content);
  });
  return storeIndex(worktree, files.context, index, head, indexPath);
}

ObjectId storeIndex(WorktreeCache& worktree, JobContext& context, const std::shared_ptr<Index>& index,
                    const std::optional<ObjectId>& commit, const std::string& indexPath) {
  IndexTree tree = IndexTree::fromIndex(context.job, *index);
  const ObjectId id = tree.id;
  ObjectId checksum;
  invokeInParallel(
      context.job, [&] { writeTrees(context, tree, findCommitTreeId(context, commit)); },
      [&] { checksum = writeIndex(*index, tree, indexPath); });
  worktree.expectIndex(index, std::move(tree), checksum);
  return id;
}

void checkOutWorktree(WorktreeCache& worktree, JobContext& context, const ObjectId& commit,
                      const std::string& reflinkSource, const std::string& indexPath) {
  const CheckoutResult result = checkOut(context, commit, reflinkSource);
  result.index->formatVersion = context.settings.indexVersion;
  IndexTree tree = IndexTree::fromIndex(context.job, *result.index);
  ObjectId checksum;
  invokeInParallel(
      context.job, [&] { worktree.tree.scan(context, result.index, {.notBefore = takeTick()}); },
      [&] { checksum = writeIndex(*result.index, tree, indexPath); });
  worktree.expectIndex(result.index, std::move(tree), checksum);

  worktree.tree.getRoot().forEachScanned([&](Directory& directory) {
    if (!directory.entered) return;
    for (DiskEntry& file : directory.entries) {
      if (!file.examined || file.tracked == nullptr || !file.tracked->hasStat(file.stat)) continue;
      file.id = file.tracked->version.id;
      file.idKnown = result.roundTrips[file.tracked - result.index->getEntries().data()] != 0;
    }
  });
}

}  // namespace taskdiff
