#include "scan/working_tree.h"

#include "platform/parallel.h"
#include "scan/case_variants.h"
#include "scan/file_reader.h"

namespace taskdiff {
namespace {

constexpr size_t kFilesPerHashingChunk = 64;
constexpr size_t kMinParallelFiles = 500;
constexpr uint64_t kMaxEarlyHashSize = uint64_t{1} << 20;

bool isHardLinked(const FileStat& stat) { return stat.hasHardLinks && stat.isFile(); }

// Returns whether the entry has become a hard link.
bool setStat(DiskEntry& entry, const FileStat& stat) {
  const FileStat before = std::exchange(entry.stat, stat);
  if (before == stat) return false;
  entry.idKnown = false;
  entry.roundTrip = RoundTrip::Unknown;
  return isHardLinked(stat) && (!isHardLinked(before) || before.inode != stat.inode);
}

// Stats and hashes a regular file through one handle, and returns whether it succeeded. Errors are ignored, because the
// job reads that file again and then reports the cause.
bool hashEarly(FileReader& files, const Directory& directory, const DirectoryHandle& handle, DiskEntry& entry) try {
  FileStat stat;
  FileHandle file = openFile(handle, entry.name.c_str(), stat);
  if (!file || stat.size > kMaxEarlyHashSize) return false;
  setStat(entry, stat);
  files.read(directory.prefix + entry.name, entry, std::move(file));
  return true;
} catch (const Failure&) {
  files.context.job.throwIfCancelled();
  return false;
}

}  // namespace

ScanResult WorkingTree::scan(JobContext& context, const std::shared_ptr<const Index>& index,
                             const ScanRequest& request) {
  const bool isSameRequest = index == index_ && request.nested == request_.nested && request.scope == request_.scope &&
                             request.watch == request_.watch;
  const bool isRepeat = isSameRequest && scannedAt_ != 0;
  const bool usesEvents = isRepeat && request.watch && request.usesEvents;
  if (!isSameRequest || (usesEvents ? scannedAt_ : std::min(scannedAt_, scannedInFullAt_)) < request.notBefore) {
    if (index != index_) indexAdoptedAt_ = takeTick();
    index_ = index;
    request_ = request;
    request_.scopeIgnoresCase = context.settings.ignoreCase;
    refresh(context, isRepeat, usesEvents);
    // The directory of the file's other hard link gets no event, and its location is unknown.
    if (usesEvents && foundNewHardLink_) refresh(context, isRepeat, false);
  }
  ScanResult result = collectScanResult(root_, request_, context.settings);
  if (context.settings.ignoreCase && result.nestedAreKnown) {
    normalizeNewPathCase(context, *index_, root_, result.differences);
    std::erase_if(result.differences, [&](const Difference& each) { return !each.path.starts_with(request_.scope); });
  }
  return result;
}

void WorkingTree::refresh(JobContext& context, bool isRepeat, bool usesEvents) {
  const bool preloads = isRepeat && !request_.watch;
  // The preload's plan also depends on the request.
  if (!isRepeat) structureChanged_ = true;
  scannedAt_ = 0;
  startedAt_ = takeTick();
  if (!usesEvents) fileClockAtFullScan_ = readFileClock();
  if (request_.watch) drainEvents();
  const auto rulesBefore = std::pair(globalRules_.ignoreChangedAt, globalRules_.attributesChangedAt);
  globalRules_.refresh(context.job, context.settings);
  skipsUnchanged_ = (usesEvents || preloads) &&
                    rulesBefore == std::pair(globalRules_.ignoreChangedAt, globalRules_.attributesChangedAt);
  lacksWatch_ = false;
  foundNewHardLink_ = false;
  if (skipsUnchanged_ && preloads) statPreload_.run(context, startedAt_);
  // A few directories, or a few cached files, do not justify a second thread.
  const bool isSmall = isRepeat && request_.watch && index_->getEntries().size() < kMinParallelFiles;
  const size_t threadCount =
      isSmall || (skipsUnchanged_ && usesEvents && !root_.watch->subtreeIsStale) ? 1 : getCoreCount();
  parallelWalk(
      context.job, &root_,
      [&](Directory* directory, std::vector<Directory*>& more) { visitDirectory(context, *directory, more); },
      threadCount);
  if (structureChanged_ || (request_.watch && root_.watch->changedHereOrBelow)) recordChange();
  if (structureChanged_.exchange(false)) {
    memoryUsage_ = root_.getMemoryUsage() + index_->getMemoryUsage();
    if (!request_.watch) statPreload_.planDirectories(root_, request_);
  }
  scannedAt_ = startedAt_;
  if (!usesEvents) scannedInFullAt_ = startedAt_;
}

// Under a watch, this also clears the directory's event flags and attaches its watch. Both must precede the listing, so
// that a concurrent change produces a new event.
bool WorkingTree::mustExamine(Directory& directory, const DirectoryHandle& handle, FileStat& stat) {
  const Directory* parent = directory.parent;
  directory.forcesRescan = parent != nullptr ? parent->forcesRescan : !skipsUnchanged_;
  if (!request_.watch)
    return directory.forcesRescan || directory.foundUnchangedAt != startedAt_ || stat != directory.stat;
  if (!directory.watch)
    directory.watch = std::make_unique<DirectoryWatch>(parent != nullptr ? parent->watch.get() : nullptr, listeners_);
  DirectoryWatch& watch = *directory.watch;
  watch.changedHereOrBelow = false;
  const bool changed = watch.changed.exchange(false);
  if (watch.subtreeIsStale.exchange(false)) directory.forcesRescan = true;
  if (!watch.isAttachedTo(stat)) {
    directory.forcesRescan = true;
    if (handle && watch.attach(handle, stat)) {
      stat = statHandle(handle);
    } else {
      lacksWatch_ = true;
      watch.markChanged();
    }
  }
  return changed || directory.forcesRescan;
}

void WorkingTree::visitDirectory(JobContext& context, Directory& directory, std::vector<Directory*>& more) {
  const int64_t now = readFileClock();
  const std::string path(directory.parent != nullptr ? directory.getPath() : ".");
  // A directory that was never listed is opened for listing immediately.
  const bool wasListed = directory.stat.exists();
  DirectoryHandle handle = wasListed ? openDirectoryForStat(context.getRootHandle(), path.c_str())
                                     : openDirectory(context.getRootHandle(), path.c_str());
  FileStat stat = handle ? statHandle(handle) : FileStat{};
  directory.hasChanges = true;
  if (mustExamine(directory, handle, stat)) examineDirectory(context, directory, std::move(handle), stat, now);
  if (!directory.entered) return;
  const auto mustVisit = [&](const Directory* subdirectory) {
    return request_.overlapsDirectory(*subdirectory) && (directory.forcesRescan || mayHaveChanged(*subdirectory));
  };
  std::copy_if(directory.subdirectories.rbegin(), directory.subdirectories.rend(), std::back_inserter(more), mustVisit);
}

// Whether anything in the directory or below it may have changed.
bool WorkingTree::mayHaveChanged(const Directory& directory) const {
  if (request_.watch) return !directory.watch || directory.watch->changedHereOrBelow;
  // The preload shows that a directory is unchanged, but only its parent's listing shows that it is still at that path.
  return directory.foundUnchangedAt != startedAt_ || directory.mustVisitAt == startedAt_ ||
         directory.parent->listedAt == startedAt_;
}

void WorkingTree::examineDirectory(JobContext& context, Directory& directory, DirectoryHandle handle, FileStat stat,
                                   int64_t now) {
  if (!handle || stat != directory.stat) {
    if (handle && directory.stat.exists()) {
      handle = openDirectory(handle, ".");
      stat = handle ? statHandle(handle) : FileStat{};
    }
    context.job.directoriesListed++;
    directory.stat = {};
    directory.listedAt = startedAt_;
    structureChanged_ = true;
    directory.refreshListing(handle, context.settings);
    if (handle && isListingStatReliable(directory, handle, stat) && stat.isStableAt(now)) directory.stat = stat;
  }

  const auto before = std::tuple(directory.entered, directory.ignoreChangedAt, directory.attributesChangedAt);
  directory.entered = shouldEnter(directory, request_.nested);
  if (!directory.entered) return;

  refreshRules(context, directory, handle);
  if (before != std::tuple(true, directory.ignoreChangedAt, directory.attributesChangedAt)) {
    directory.forcesRescan = true;
    recordChange();
  }
  if (directory.classifiedAt < std::max(indexAdoptedAt_, directory.ignoreChangedAt)) {
    if (directory.parent == nullptr) directory.tracked = index_->getEntries();
    if (directory.classifiedAt < indexAdoptedAt_) {
      for (DiskEntry& entry : directory.entries) entry.idKnown &= !entry.dependsOnIndex;
    }
    directory.classifyEntries(handle, *index_, globalRules_, context.settings);
    structureChanged_ = true;
  }
  examineFiles(context, directory, handle);
  if (directory.watch) checkHardLinks(directory, handle);
  // The job may read these files and find them unchanged. Only another scan can then remove them from `differing`.
  if (directory.watch && !std::ranges::all_of(directory.differing, &DiskEntry::idKnown)) directory.watch->markChanged();
}

// On a file system that is not local, entries can be added or removed without a change to the directory's stat.
bool WorkingTree::isListingStatReliable(const Directory& directory, const DirectoryHandle& handle,
                                        const FileStat& stat) {
  if (directory.parent == nullptr) {
    rootDevice_ = stat.device;
    rootIsLocal_ = checkIsLocal(handle, stat);
  }
  return stat.device == rootDevice_ ? rootIsLocal_ : checkIsLocal(handle, stat);
}

void WorkingTree::refreshRules(JobContext& context, Directory& directory, const DirectoryHandle& handle) {
  const auto refreshOne = [&](auto& file, const char* name, bool onDisk) {
    if (onDisk && file.refresh(context.job, handle, name, Links::NoFollow)) return;
    if (index_->hasSkippedEntries()) {
      loadSkippedRules(context, file, directory.prefix + name);
    } else {
      file.clear();
    }
  };
  refreshOne(directory.ignoreFile, kIgnoreFile, directory.hasIgnoreFile);
  refreshOne(directory.attributesFile, kAttributesFile, directory.hasAttributesFile);

  const Directory* parent = directory.parent;
  const AttributeRules* own = directory.attributesFile.getRules();
  directory.attributesMayRequireGit =
      (own != nullptr && own->mayRequireGit) || (parent != nullptr && parent->attributesMayRequireGit);
  directory.ignoreChangedAt = std::max(directory.ignoreFile.getChangeTick(),
                                       parent != nullptr ? parent->ignoreChangedAt : globalRules_.ignoreChangedAt);
  const uint64_t attributesChangedAt =
      std::max(directory.attributesFile.getChangeTick(),
               parent != nullptr ? parent->attributesChangedAt : globalRules_.attributesChangedAt);
  if (std::exchange(directory.attributesChangedAt, attributesChangedAt) != attributesChangedAt) {
    for (DiskEntry& entry : directory.entries) {
      entry.idKnown = false;
      entry.roundTrip = RoundTrip::Unknown;
    }
  }
}

void WorkingTree::examineFiles(JobContext& context, Directory& directory, const DirectoryHandle& handle) {
  const std::span<DiskEntry> entries = directory.entries;
  // Without stat data each tracked file must be hashed, which is cheapest while its inode is in the kernel's cache.
  const bool hashes = context.settings.hermetic && !index_->statIsExact && scannedInFullAt_ == 0;
  FileReader files(context, *this);
  // An ancestor of the scope has at most a few files that match the scope.
  const std::string_view scope = request_.scopeIgnoresCase ? std::string_view() : request_.scope;
  const std::string_view restOfScope = scope.substr(std::min(scope.size(), directory.prefix.size()));
  parallelForChunks(
      context.job, entries, hashes ? kFilesPerHashingChunk : kFilesPerChunk, [&](std::span<DiskEntry> chunk) {
        uint64_t statted = 0;
        for (DiskEntry& entry : chunk) {
          entry.mayDiffer = false;
          if (!entry.examined || !entry.name.starts_with(restOfScope)) continue;
          statted++;
          const IndexEntry* tracked = entry.tracked;
          const bool isHashed = hashes && tracked != nullptr && hashEarly(files, directory, handle, entry);
          if (!isHashed) refreshStat(entry, handle);
          const FileStat& stat = entry.stat;
          if (index_->statIsExact && tracked != nullptr && !directory.attributesMayRequireGit &&
              tracked->hasStat(stat)) {
            entry.id = tracked->version.id;
            entry.idKnown = true;
          }
          entry.mayDiffer = tracked == nullptr || !tracked->recordsContent() ||
                            entry.getGitMode(context.settings) != tracked->version.mode ||
                            !(index_->isUpToDate(*tracked, stat) || (entry.idKnown && entry.id == tracked->version.id));
        }
        context.job.filesStatted += statted;
      });
  directory.differing.clear();
  for (DiskEntry& entry : entries) {
    if (entry.mayDiffer) directory.differing.push_back(&entry);
  }
}

void WorkingTree::refreshStat(DiskEntry& entry, const DirectoryHandle& directory) {
  const FileStat stat = statAt(directory, entry.name.c_str());
  if (stat == entry.stat) return;
  // A first stat implies a structural change, which is recorded once for all its files.
  if (entry.stat.exists()) recordChange();
  if (setStat(entry, stat)) foundNewHardLink_ = true;
}

// The kernel reports a write only in the directory of the hard link that was used for it. So each event-driven scan
// must stat the files that have hard links.
void WorkingTree::checkHardLinks(Directory& directory, const DirectoryHandle& handle) {
  for (DiskEntry& entry : directory.entries) {
    // An ignored file may be a new hard link to a tracked one. It is statted only when it first appears.
    const bool isNewAndIgnored = !entry.examined && !entry.isDirectory && !entry.stat.exists();
    if (isNewAndIgnored) refreshStat(entry, handle);
    if (entry.examined && isHardLinked(entry.stat)) directory.watch->markChanged();
  }
}

DiskEntry* WorkingTree::findFile(std::string_view path) {
  for (Directory* directory = &root_; directory != nullptr && directory->entered;) {
    const std::string_view name = takeUntil(path, '/');
    DiskEntry* entry = directory->find(name, !path.empty());
    if (entry == nullptr || path.empty()) return entry;
    directory = entry->directory.get();
  }
  return nullptr;
}

}  // namespace taskdiff
