#pragma once

#include "platform/file_clock.h"
#include "scan/job_context.h"
#include "scan/scan_result.h"
#include "scan/stat_preload.h"

namespace taskdiff {

// The cached state of one worktree's files, and the scan that refreshes it. For one job at a time. A scan is of one of
// four kinds:
//
//   reused        A scan that began after the request was made has the result already. Nothing is done.
//   complete      Each directory is examined. That is the first scan, any scan after the index, the global
//                 rules or the request have changed, and a watched tree's full scan.
//   preloaded     A repeat without a watch. `StatPreload` stats everything, and only the directories that
//                 it could not prove unchanged are examined.
//   event-driven  A repeat under a watch. Only the directories for which the kernel sent events are examined.
//
// All but an event-driven scan stat each file, and so count as full. A preloaded or event-driven scan examines the
// entire subtree of a directory whose rules changed or whose watch may have missed events.
//
// To examine a directory is to list it if its stat changed, match the listing with the index if either changed, and
// stat its files. Members that end in `At` hold `takeTick` values.
class WorkingTree {
 public:
  ScanResult scan(JobContext& context, const std::shared_ptr<const Index>& index, const ScanRequest& request);

  [[nodiscard]] const Index& getIndex() const { return *index_; }
  [[nodiscard]] const GlobalRules& getGlobalRules() const { return globalRules_; }
  Directory& getRoot() { return root_; }
  // Thread-safe.
  ListenerList& getListeners() { return listeners_; }
  [[nodiscard]] bool wasScannedInFull() const { return scannedAt_ == scannedInFullAt_; }
  [[nodiscard]] bool isFullyWatched() const { return request_.watch && !lacksWatch_; }
  // The tick at which a job last found a change, or a file whose stat is racy.
  [[nodiscard]] uint64_t getLastChangeTick() const { return lastChangeAt_; }
  // Thread-safe.
  void recordChange() { lastChangeAt_ = takeTick(); }
  // When the last full scan began, on the clock of the worktree's file system, or a little earlier.
  [[nodiscard]] int64_t getFullScanTime() const { return toDeviceTime(rootDevice_, fileClockAtFullScan_); }
  DiskEntry* findFile(std::string_view path);
  [[nodiscard]] size_t getMemoryUsage() const { return memoryUsage_; }

  // Loads a rule file that is not on disk: git reads its blob if the entry is skip-worktree.
  template <typename Rules>
  void loadSkippedRules(JobContext& context, RuleFile<Rules>& file, std::string_view path) const {
    const IndexEntry* entry = index_->find(path);
    if (entry != nullptr && entry->skipWorktree) {
      file.setText(context.readBlob(entry->version.id).getContent());
    } else {
      file.clear();
    }
  }

 private:
  void refresh(JobContext& context, bool isRepeat, bool usesEvents);
  [[nodiscard]] bool mayHaveChanged(const Directory& directory) const;
  bool mustExamine(Directory& directory, const DirectoryHandle& handle, FileStat& stat);

  void visitDirectory(JobContext& context, Directory& directory, std::vector<Directory*>& more);
  void examineDirectory(JobContext& context, Directory& directory, DirectoryHandle handle, FileStat stat, int64_t now);
  bool isListingStatReliable(const Directory& directory, const DirectoryHandle& handle, const FileStat& stat);
  void refreshRules(JobContext& context, Directory& directory, const DirectoryHandle& handle);
  void examineFiles(JobContext& context, Directory& directory, const DirectoryHandle& handle);
  void refreshStat(DiskEntry& entry, const DirectoryHandle& directory);
  void checkHardLinks(Directory& directory, const DirectoryHandle& handle);

  ListenerList listeners_;
  Directory root_;
  GlobalRules globalRules_;
  StatPreload statPreload_;

  std::shared_ptr<const Index> index_;
  uint64_t indexAdoptedAt_ = 0;
  ScanRequest request_;
  uint64_t startedAt_ = 0;
  uint64_t scannedAt_ = 0;
  uint64_t scannedInFullAt_ = 0;
  std::atomic<uint64_t> lastChangeAt_{0};
  int64_t fileClockAtFullScan_ = 0;
  uint32_t rootDevice_ = 0;
  bool rootIsLocal_ = false;

  // Of the scan that is running, or ran last.
  bool skipsUnchanged_ = false;
  std::atomic<bool> lacksWatch_{false};
  std::atomic<bool> foundNewHardLink_{false};
  // Whether directories or entries were added or removed since the preload was planned.
  std::atomic<bool> structureChanged_{false};
  size_t memoryUsage_ = 0;
};

}  // namespace taskdiff
