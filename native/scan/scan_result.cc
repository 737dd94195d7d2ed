#include "scan/scan_result.h"

#include <algorithm>

#include "index/valid_path.h"

namespace taskdiff {
namespace {

// git treats a directory that contains tracked files as a plain directory, whatever else is in it.
bool mayBeRepository(const Directory& directory) {
  return directory.hasDotGit && directory.parent != nullptr && directory.tracked.empty() &&
         !directory.isTrackedInOtherCase;
}

bool isSubmodule(const Directory& directory) {
  return directory.trackedAsEntry != nullptr && directory.trackedAsEntry->version.mode == kGitlinkMode;
}

class Collector {
 public:
  Collector(const ScanRequest& request, const Settings& settings) : request_(request), settings_(settings) {}

  void collectDirectory(Directory& directory) {
    if (!directory.hasChanges || !request_.overlapsDirectory(directory)) return;
    const size_t before = differenceCount_;
    if (mayBeRepository(directory) || directory.trackedAsEntry != nullptr) collectOwnPath(directory);
    if (directory.entered) {
      for (const IndexEntry* entry : directory.missing) addDifference({std::string(entry->path), entry});
      for (DiskEntry* file : directory.differing) {
        addDifference({directory.prefix + file->name, file->tracked, {file->getGitMode(settings_)}, file});
      }
      for (Directory* subdirectory : directory.subdirectories) collectDirectory(*subdirectory);
    }
    directory.hasChanges = differenceCount_ > before;
  }

  ScanResult result;

 private:
  void addDifference(Difference difference) {
    differenceCount_++;
    if (!request_.startsWith(difference.path, request_.scope)) return;
    const uint32_t mode = difference.current.mode;
    // A FIFO, or a file that was deleted after the listing.
    if (difference.tracked == nullptr && mode == 0) return;
    if (difference.tracked == nullptr &&
        !isValidPath(difference.path, mode == kLinkMode, settings_.protectNtfs, settings_.protectHfs)) {
      result.rejected.push_back(std::move(difference.path));
    } else {
      result.differences.push_back(std::move(difference));
    }
  }

  void collectOwnPath(const Directory& directory) {
    differenceCount_++;
    const std::string path(directory.getPath());
    NestedRepository repository;
    if (mayBeRepository(directory)) {
      result.nested.push_back(path);
      const auto known = request_.nested.find(path);
      if (known == request_.nested.end()) {
        result.nestedAreKnown = false;
        return;
      }
      repository = known->second;
    }

    const IndexEntry* tracked = directory.trackedAsEntry;
    if (tracked != nullptr && (tracked->assumeUnchanged || tracked->skipWorktree || tracked->unmerged)) {
      if (repository.head || !isSubmodule(directory) || tracked->unmerged)
        throwUnsupported(concat("the flagged or unmerged index entry ", path, " is a directory on disk"));
    } else if (repository.head) {
      const Version current{kGitlinkMode, *repository.head};
      if (tracked == nullptr || tracked->version != current || repository.dirty) {
        addDifference({path, tracked, current, nullptr, repository.dirty});
      }
    } else if (isSubmodule(directory)) {
      // A submodule that is not checked out counts as unchanged, but a hermetic diff must report files in it.
      if (settings_.hermetic && !directory.entries.empty())
        addDifference({path, tracked, tracked->version, nullptr, true});
      if (tracked->intentToAdd) throwUnsupported("a repository that is to be added has no commit: " + path);
    } else {
      if (tracked != nullptr) addDifference({path, tracked});
      if (repository.isRepository) result.rejected.push_back(path);
    }
  }

  const ScanRequest& request_;
  const Settings& settings_;
  size_t differenceCount_ = 0;
};

}  // namespace

bool shouldEnter(const Directory& directory, const NestedRepositories& nested) {
  if (isSubmodule(directory)) return false;
  if (!mayBeRepository(directory)) return true;
  const auto known = nested.find(directory.getPath());
  return known != nested.end() && !known->second.isRepository;
}

ScanResult collectScanResult(Directory& root, const ScanRequest& request, const Settings& settings) {
  Collector collector(request, settings);
  collector.collectDirectory(root);
  std::ranges::sort(collector.result.differences, {}, &Difference::path);
  return std::move(collector.result);
}

}  // namespace taskdiff
