#include "jobs/stage.h"

#include "platform/parallel.h"
#include "scan/case_variants.h"

namespace taskdiff {
namespace {

// `ObjectWriter` needs the content in memory. Larger blobs are left to git, which streams them.
constexpr uint64_t kMaxLooseBlobSize = uint64_t{64} << 20;

void stageFile(FileReader& files, Difference& difference, const StoreBlob& storeBlob, const IsRetained& isRetained) {
  const auto isStored = [&](const ObjectId& id) {
    const IndexEntry* tracked = difference.tracked;
    return (tracked != nullptr && tracked->recordsContent() && tracked->version.id == id) || isRetained(id);
  };
  if (const std::optional<ObjectId> cached = files.findCachedId(*difference.file); cached && isStored(*cached)) {
    difference.current.id = *cached;
    return;
  }
  FileReader::ReadResult read = files.read(difference.path, *difference.file);
  difference.current.id = read.id;
  if (read.isMissing) {
    difference.current.mode = 0;
  } else if (!isStored(read.id)) {
    storeBlob(difference, read.content);
  }
}

// git trusts the stat of a file that is older than the index. Unless `isStatReliable`, a size of 0 forces git to
// compare the content.
FileStat getStatToRecord(const FileStat& stat, bool isStatReliable, int64_t indexTime) {
  FileStat recorded = truncateStat(stat);
  if (!isStatReliable && stat.mtime / kNanosPerSecond < indexTime / kNanosPerSecond) recorded.size = 0;
  return recorded;
}

}  // namespace

void stageFiles(FileReader& files, std::vector<Difference>& differences, const StoreBlob& storeBlob,
                const IsRetained& isRetained) {
  parallelFor(files.context.job, differences.size(), [&](size_t i) {
    Difference& difference = differences[i];
    if (difference.file != nullptr && difference.current.mode != 0) stageFile(files, difference, storeBlob, isRetained);
    if (isStagedUnderOtherName(files.context, files.tree.getIndex(), files.tree.getRoot(), difference)) {
      // Without a file the entry gets no stat data, so it still shows as modified.
      difference.current = difference.tracked->version;
      difference.file = nullptr;
    }
  });
}

std::shared_ptr<Index> stageAll(FileReader& files, std::vector<Difference>& differences, const StoreBlob& storeBlob) {
  stageFiles(files, differences, storeBlob, [](const ObjectId&) { return false; });

  const Index& old = files.tree.getIndex();
  std::vector<const DiskEntry*> onDisk(old.getEntries().size());
  files.tree.getRoot().forEachScanned([&](const Directory& directory) {
    if (!directory.entered) return;
    for (const DiskEntry& file : directory.entries) {
      if (file.examined && file.tracked != nullptr) onDisk[file.tracked - old.getEntries().data()] = &file;
    }
  });

  auto index = std::make_shared<Index>(old.hashAlgorithm);
  index->reserve(old.getEntries().size() + differences.size());
  index->formatVersion = old.formatVersion;
  index->resolveUndo = old.resolveUndo;
  // With the scan's time as the index timestamp, each later edit is racy, however long the write takes.
  index->writtenAt = files.tree.getFullScanTime();

  const auto addStaged = [&](const Difference& difference) {
    if (difference.current.mode == 0) return;
    const DiskEntry* file = difference.file;
    const FileStat stat = file != nullptr
                              ? getStatToRecord(file->stat, files.findCachedId(*file).has_value(), index->writtenAt)
                              : FileStat{};
    index->add({difference.path, stat, difference.current});
  };
  auto next = differences.begin();
  for (size_t i = 0; i < onDisk.size(); i++) {
    IndexEntry entry = old.getEntries()[i];
    while (next != differences.end() && next->path < entry.path) addStaged(*next++);
    if (next != differences.end() && next->tracked == &old.getEntries()[i]) continue;
    if (!entry.recordsContent())
      throwUnsupported(concat("cannot stage the unmerged or intent-to-add path ", entry.path));
    if (onDisk[i] != nullptr) {
      entry.stat = truncateStat(onDisk[i]->stat);
      entry.skipWorktree = false;
    } else if (entry.stat.mtime / kNanosPerSecond >= old.writtenAt / kNanosPerSecond) {
      entry.stat.size = 0;
    }
    index->add(entry);
  }
  std::for_each(next, differences.end(), addStaged);
  return index;
}

void writeLooseBlob(const ObjectWriter& writer, const std::string& path, const ObjectId& id, Content& content) {
  if (content.size() > kMaxLooseBlobSize) throwUnsupported(concat(path, " is too large to store in process"));
  if (writer.write(GIT_OBJECT_BLOB, content.loadAll()) != id)
    throwUnsupported(concat(path, " changed while it was read"));
}

void writeTrees(JobContext& context, const IndexTree& tree, const std::optional<ObjectId>& storedTree) {
  ObjectStore& store = *context.getObjectStore();
  std::vector<const IndexTree*> unstored;
  compareWithTree(context.job, store, storedTree, tree, &unstored);
  if (unstored.empty()) return;
  const ObjectWriter writer(store);
  // Subtrees first, so that a killed process rarely leaves a tree whose subtrees are missing.
  std::ranges::sort(unstored, std::greater{}, &IndexTree::prefixLength);
  parallelFor(context.job, unstored.size(), [&](size_t i) {
    if (unstored[i]->hasDuplicateName()) throwUnsupported("a tracked path is both a file and a directory");
    writer.write(GIT_OBJECT_TREE, unstored[i]->getContent());
  });
}

}  // namespace taskdiff
