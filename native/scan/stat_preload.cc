#include "scan/stat_preload.h"

#include "platform/parallel.h"
#include "platform/stat_cursor.h"

namespace taskdiff {
namespace {

constexpr size_t kDirectoriesPerBatch = 16;
constexpr size_t kMinDirectoriesForOwnThread = 200;

// A directory with differences or rule files must be examined in any case. A large one is also left to the main scan,
// which splits it among threads.
bool isEligibleForPreload(const Directory& directory) {
  return directory.parent != nullptr && directory.entered && directory.stat.exists() && directory.differing.empty() &&
         !directory.hasIgnoreFile && !directory.hasAttributesFile && directory.entries.size() <= kFilesPerChunk;
}

bool isUnchanged(StatCursor& cursor, const Directory& directory, uint64_t& statted) try {
  const std::span<const DiskEntry> entries = directory.entries;
  __builtin_prefetch(entries.data());
  if (!isEligibleForPreload(directory) || !cursor.enterDirectory(directory.prefix, directory.stat)) return false;
  for (size_t i = 0; i < entries.size(); i++) {
    // Prefetches the next entries into the CPU cache while the kernel stats this one.
    if (i + 2 < entries.size()) {
      __builtin_prefetch(&entries[i + 2]);
      __builtin_prefetch(&entries[i + 2].examined);
    }
    if (i + 1 < entries.size()) __builtin_prefetch(entries[i + 1].name.data());
    if (!entries[i].examined) continue;
    statted++;
    if (!cursor.matchesStat(entries[i].name.c_str(), entries[i].stat)) return false;
  }
  return true;
} catch (const Failure&) {
  // The main scan hits the same error, and reports it.
  return false;
}

}  // namespace

void StatPreload::planDirectories(Directory& root, const ScanRequest& request) {
  directories_.clear();
  root.forEachScanned([&](Directory& directory) {
    if (request.overlapsDirectory(directory)) directories_.push_back(&directory);
  });
}

void StatPreload::run(JobContext& context, uint64_t tick) const {
  std::atomic<size_t> next{0};
  std::mutex mutex;
  const auto preloadBatches = [&](StatCursor& cursor) {
    uint64_t statted = 0;
    for (size_t first = 0; (first = next.fetch_add(kDirectoriesPerBatch)) < directories_.size();) {
      context.job.throwIfCancelled();
      for (size_t i = first; i < std::min(first + kDirectoriesPerBatch, directories_.size()); i++) {
        Directory* directory = directories_[i];
        if (isUnchanged(cursor, *directory, statted)) {
          directory->foundUnchangedAt = tick;
          continue;
        }
        const std::lock_guard lock(mutex);
        while (directory != nullptr && std::exchange(directory->mustVisitAt, tick) != tick)
          directory = directory->parent;
      }
    }
    context.job.filesStatted += statted;
  };
  runConcurrently(std::min(getCoreCount(), directories_.size() / kDirectoriesPerBatch), [&] {
    StatCursor::runWithCursor(context.getRootHandle(), directories_.size() >= kMinDirectoriesForOwnThread,
                              preloadBatches);
  });
}

}  // namespace taskdiff
