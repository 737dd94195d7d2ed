#include "checkout/checkout.h"

#include "checkout/collisions.h"
#include "checkout/entry_writer.h"
#include "index/ignore_case.h"
#include "odb/content.h"
#include "platform/file_clock.h"
#include "platform/file_writing.h"
#include "platform/parallel.h"
#include "util/text.h"

namespace taskdiff {
namespace {

constexpr size_t kFilesPerChunk = 64;
constexpr int kMaxSourceScore = 256;
constexpr uint64_t kMaxCopiedFileSize = uint64_t{16} << 20;

// Directories that collide by ASCII case have been merged or dropped by now.
void requireNotDirectory(const FileStat& stat, const std::string& name) {
  if (stat.isDirectory()) throwUnsupported(concat(name, " collides with a directory"));
}

bool isNameInUse(const DirectoryHandle& directory, const std::string& name) {
  const FileStat stat = statAt(directory, name.c_str());
  requireNotDirectory(stat, name);
  return stat.exists();
}

class Checkout {
 public:
  Checkout(JobContext& context, const ObjectId& commit, const std::string& reflinkSource)
      : context_(context),
        index_(buildIndexFromCommit(context.job, *context.getObjectStore(), commit)),
        tree_(IndexTree::fromIndex(context.job, *index_)),
        reflinkSource_(reflinkSource.empty() ? DirectoryHandle{}
                                             : openDirectory(kCurrentDirectory, reflinkSource.c_str(), Links::Follow)),
        foldsCase_(detectCaseFolding(context.getRootHandle())),
        conversions_(planEntries(context, *index_, tree_)),
        roundTrips_(index_->getEntries().size()) {}

  CheckoutResult run() {
    context_.job.stepCount = index_->getEntries().size();
    parallelWalk(context_.job, MergedTrees{&tree_},
                 [&](const MergedTrees& trees, std::vector<MergedTrees>& more) { checkOutDirectory(trees, more); });

    setIndexTimestamp();
    return {index_, std::move(roundTrips_)};
  }

 private:
  // git trusts the stat of each file that is older than the index, so the timestamp must come from the files' own
  // clock.
  void setIndexTimestamp() {
    const DirectoryHandle root = openDirectory(context_.getRootHandle(), ".");
    const FileStat rootStat = statHandle(root);
    checkIsLocal(root, rootStat);
    const auto newest =
        std::ranges::max_element(index_->getEntries(), {}, [](const IndexEntry& entry) { return entry.stat.ctime; });
    if (newest != index_->getEntries().end()) waitUntilStable(newest->stat);
    index_->writtenAt = toDeviceTime(rootStat.device, readFileClock());
  }

  // Every name is created exclusively, so no path can traverse a symlink from the tree.
  void checkOutDirectory(const MergedTrees& trees, std::vector<MergedTrees>& more) {
    const bool folds = foldsCase_ || !context_.settings.compositions.empty();
    DirectoryContent content = folds ? listFoldedContent(trees, foldsCase_) : listTreeContent(*trees.front());
    const std::string path = concat("./", trees.front()->getPrefix());
    const DirectoryHandle directory = openDirectory(context_.getRootHandle(), path.c_str());
    if (!directory) throwFailed(concat("cannot open the directory ", path, ": it no longer exists"));
    const DirectoryHandle reflinkSource = openSourceDirectory(path);
    for (MergedTrees& subtrees : content.subdirectories) {
      const std::string name(subtrees.front()->name);
      if (content.filesMayCollide) requireNotDirectory(statAt(directory, name.c_str()), name);
      createDirectory(directory, name);
      more.push_back(std::move(subtrees));
    }
    if (content.filesMayCollide) std::ranges::reverse(content.files);
    const size_t chunkSize = content.filesMayCollide ? content.files.size() : kFilesPerChunk;
    parallelForChunks(context_.job, std::span(content.files), chunkSize, [&](std::span<const IndexEntry*> chunk) {
      for (const IndexEntry* entry : chunk) {
        context_.job.throwIfCancelled();
        if (!content.filesMayCollide || !isNameInUse(directory, std::string(getBaseName(entry->path))))
          checkOutEntry(*entry, directory, reflinkSource);
        context_.job.completedSteps++;
      }
    });
  }

  void checkOutEntry(const IndexEntry& entry, const DirectoryHandle& directory, const DirectoryHandle& reflinkSource) {
    const std::string name(getBaseName(entry.path));
    const size_t position = &entry - index_->getEntries().data();
    const Conversion& conversion = conversions_[position];
    std::optional<WrittenEntry> written;
    if (reflinkSource && mayClone_ && isRegular(entry.version.mode) && !conversion.toCrlf)
      written = tryCloneFile(reflinkSource, name, entry.version, conversion, directory);
    if (!written) {
      const std::optional<std::string> copied = reflinkSource && entry.version.mode != kGitlinkMode
                                                    ? tryReadSourceFile(reflinkSource, name, entry.version.id)
                                                    : std::nullopt;
      written = writeEntry(context_, entry.version, conversion, directory, name, copied);
    }
    index_->setStat(position, truncateStat(written->stat));
    roundTrips_[position] = written->roundTrips ? 1 : 0;
  }

  // Reflinks the file in `reflinkSource` if it has the blob's content. A second stat detects a concurrent write.
  std::optional<WrittenEntry> tryCloneFile(const DirectoryHandle& reflinkSource, const std::string& name,
                                           const Version& version, const Conversion& conversion,
                                           const DirectoryHandle& directory) {
    try {
      const int64_t now = readFileClock();
      FileStat stat;
      FileHandle source = openFile(reflinkSource, name.c_str(), stat);
      if (!source || !stat.isStableAt(now)) return std::nullopt;
      NewFile file(directory, name, version.mode == kExecutableMode ? 0777 : 0666);
      if (!file.tryClone(source)) mayClone_ = false;
      if (mayClone_) {
        context_.job.filesRead++;
        const Content content(context_.job, std::move(source), stat.size);
        if (content.computeBlobId(version.id.algorithm) == version.id && statAt(reflinkSource, name.c_str()) == stat)
          return WrittenEntry{file.close(), conversion.lineEndings == LineEndings::Keep || !content.containsCrlf()};
      }
    } catch (const Failure& failure) {
      // If the source file is unreadable, the blob is read from the object store.
      if (failure.getKind() != Failure::Kind::Unreadable) throw;
    }
    tryRemoveFile(directory, name);
    return std::nullopt;
  }

  // Returns an empty handle if the directory is unreadable. Its files are then read from the object store.
  DirectoryHandle openSourceDirectory(const std::string& path) try {
    return reflinkSource_ ? openDirectory(reflinkSource_, path.c_str()) : DirectoryHandle{};
  } catch (const Failure&) {
    return {};
  }

  std::optional<std::string> tryReadSourceFile(const DirectoryHandle& reflinkSource, const std::string& name,
                                               const ObjectId& id) try {
    // Inflating is faster than disk I/O, so a source whose files are mostly uncached or different is abandoned.
    if (sourceScore_ <= 0) return std::nullopt;
    FileStat stat;
    const FileHandle file = openFile(reflinkSource, name.c_str(), stat);
    if (!file || stat.size > kMaxCopiedFileSize) return std::nullopt;
    context_.job.filesRead++;
    std::optional<std::string> bytes = readIfCached(file, stat.size);
    const bool isCopy = bytes && hashObject(id.algorithm, "blob", *bytes) == id;
    if (!isCopy || sourceScore_ < kMaxSourceScore) sourceScore_ += isCopy ? 1 : -1;
    return isCopy ? std::move(bytes) : std::nullopt;
  } catch (const Failure&) {
    return std::nullopt;
  }

  JobContext& context_;
  const std::shared_ptr<Index> index_;
  const IndexTree tree_;
  const DirectoryHandle reflinkSource_;
  std::atomic<int> sourceScore_{kMaxSourceScore};
  std::atomic<bool> mayClone_{true};
  const bool foldsCase_;
  const std::vector<Conversion> conversions_;
  std::vector<uint8_t> roundTrips_;
};

}  // namespace

CheckoutResult checkOut(JobContext& context, const ObjectId& commit, const std::string& reflinkSource) {
  if (context.settings.sparse) throwUnsupported("the checkout is sparse");
  return Checkout(context, commit, reflinkSource).run();
}

}  // namespace taskdiff
