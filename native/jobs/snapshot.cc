#include "jobs/snapshot.h"

#include "jobs/irregular_files.h"
#include "jobs/stage.h"
#include "jobs/tree_edit.h"
#include "odb/object_writer.h"
#include "odb/pack_writer.h"
#include "platform/parallel.h"
#include "scan/case_variants.h"

namespace taskdiff {
namespace {

// Writes a snapshot's objects to a pack, as loose objects, or not at all. Thread-safe.
class SnapshotStorage {
 public:
  SnapshotStorage(JobContext& context, const SnapshotRequest& request) {
    if (!request.packDirectory.empty()) {
      pack_.emplace(context.job, context.settings.hashAlgorithm, request.packDirectory, std::nullopt);
    } else if (request.storesLoose) {
      loose_.emplace(*context.getObjectStore(), true);
    }
  }

  [[nodiscard]] bool storesObjects() const { return pack_ || loose_; }
  [[nodiscard]] bool isPack() const { return pack_.has_value(); }
  [[nodiscard]] bool isStored(const ObjectId& id) const { return loose_ && loose_->freshenObject(id); }
  [[nodiscard]] uint64_t getLooseBytes() const { return loose_ ? loose_->getWrittenBytes() : 0; }

  void addBlob(const std::string& path, const ObjectId& id, Content& content) {
    if (loose_) writeLooseBlob(*loose_, path, id, content);
    if (pack_ && !addToPack(GIT_OBJECT_BLOB, id, content)) throwFailed(path + " changed while it was read");
  }

  void addTree(const NewTree& tree) {
    if (loose_ && !isStored(tree.id)) loose_->write(GIT_OBJECT_TREE, tree.content);
    if (pack_) addToPack(GIT_OBJECT_TREE, tree.id, Content(tree.content));
  }

  void finish() {
    if (pack_ && isPackUsed_) pack_->finish();
  }

 private:
  bool addToPack(git_object_t type, const ObjectId& id, const Content& content) {
    isPackUsed_ = true;
    return pack_ && pack_->add(type, id, content);
  }

  std::optional<PackWriter> pack_;
  std::atomic<bool> isPackUsed_{false};
  std::optional<ObjectWriter> loose_;
};

void requireNoFlaggedEntries(const Index& index, const Settings& settings) {
  for (const IndexEntry& entry : index.getEntries()) {
    const bool mayHideWork = entry.assumeUnchanged || (entry.skipWorktree && !settings.sparse);
    if (mayHideWork || !entry.recordsContent())
      throwUnsupported(concat("the index entry ", entry.path, " has an unsupported flag"));
  }
}

// Removes from `scan` the special files and the new files over `maxNewFileSize`. Returns their paths and those that git
// rejects.
std::string skipUnstorable(ScanResult& scan, uint64_t maxNewFileSize) {
  std::string skipped;
  for (const std::string& path : scan.rejected) append(skipped, path, '\0');
  std::erase_if(scan.differences, [&](const Difference& difference) {
    if (difference.file == nullptr) return false;
    const FileStat& stat = difference.file->stat;
    const bool isSpecial = difference.current.mode == 0 && stat.exists();
    const bool skips = isSpecial || (difference.tracked == nullptr && stat.size > maxNewFileSize);
    if (skips) append(skipped, difference.path, '\0');
    return skips;
  });
  return skipped;
}

void addStagedTrees(JobContext& context, const IndexTree& staged, const std::optional<ObjectId>& head,
                    std::vector<NewTree>& trees) {
  std::vector<const IndexTree*> unstored;
  compareWithTree(context.job, *context.getObjectStore(), findCommitTreeId(context, head), staged, &unstored);
  for (const IndexTree* tree : unstored) {
    if (tree->hasDuplicateName()) throwUnsupported("a tracked path is both a file and a directory");
    trees.push_back({tree->id, tree->getContent()});
  }
}

// Only the index retains these blobs in the repository.
void addStagedBlobs(JobContext& context, const std::vector<StagedChange>& changes, SnapshotStorage& storage) {
  parallelFor(context.job, changes.size(), [&](size_t i) {
    const Version& staged = changes[i].staged;
    if (staged.mode == 0 || staged.mode == kGitlinkMode || storage.isStored(staged.id)) return;
    Content content(context.readBlob(staged.id));
    storage.addBlob(changes[i].path, staged.id, content);
  });
}

void listExcludedPaths(Directory& root, bool listsSkipped, Snapshot& snapshot) {
  root.forEachScanned([&](const Directory& directory) {
    if (directory.hasDotGit && directory.parent != nullptr) snapshot.withDotGit.emplace_back(directory.getPath());
    if (isSubmoduleWithFiles(directory)) snapshot.submodules.emplace_back(directory.getPath());
    if (!directory.entered) {
      if (listsSkipped && (directory.hasDotGit || !directory.entries.empty()))
        append(snapshot.skipped, directory.getPath(), '\0');
      return;
    }
    for (const DiskEntry& entry : directory.entries) {
      if (entry.isIgnored()) append(snapshot.ignored, directory.prefix, entry.name, '\0');
    }
  });
}

}  // namespace

bool isSubmoduleWithFiles(const Directory& directory) {
  const IndexEntry* entry = directory.trackedAsEntry;
  return entry != nullptr && entry->version.mode == kGitlinkMode && !directory.entries.empty();
}

Snapshot takeSnapshot(WorktreeCache& worktree, FileReader& files, ScanResult& scan, const SnapshotRequest& request) {
  JobContext& context = files.context;
  requireNoFlaggedEntries(files.tree.getIndex(), context.settings);
  requireNoHiddenFiles(context, files.tree.getIndex(), files.tree.getRoot());
  const IndexTree& staged = worktree.getIndexTree(context.job);
  Snapshot snapshot{.staged = staged.id};
  if (request.skipsNewFilesOver) snapshot.skipped = skipUnstorable(scan, *request.skipsNewFilesOver);

  SnapshotStorage storage(context, request);
  std::vector<Difference>& differences = scan.differences;
  // The files may be deleted once the pack is written, and a write through a memory mapping may leave the stat
  // unchanged.
  for (const Difference& difference : differences) {
    if (storage.isPack() && difference.file != nullptr && difference.current.mode != 0)
      difference.file->idKnown = false;
  }
  stageFiles(
      files, differences,
      [&](const Difference& file, Content& content) { storage.addBlob(file.path, file.current.id, content); },
      [&](const ObjectId& blob) { return storage.isStored(blob); });
  std::vector<NewTree> trees;
  snapshot.working = editTree(staged, differences, trees);
  if (storage.storesObjects()) {
    addStagedTrees(context, staged, request.head, trees);
    addStagedBlobs(context, worktree.getStagedChanges(context, request.head), storage);
  }
  parallelFor(context.job, trees.size(), [&](size_t i) { storage.addTree(trees[i]); });
  storage.finish();

  snapshot.looseBytes = storage.getLooseBytes();
  if (request.umask) snapshot.irregularFiles = listIrregularFiles(files, differences, *request.umask);
  listExcludedPaths(files.tree.getRoot(), request.skipsNewFilesOver.has_value(), snapshot);
  return snapshot;
}

}  // namespace taskdiff
