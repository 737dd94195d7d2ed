#include "scan/directory.h"

#include <algorithm>

#include "index/ignore_case.h"
#include "scan/precompose.h"

namespace taskdiff {
namespace {

int compareEntry(const DiskEntry& entry, std::string_view name, bool isDirectory) {
  return compareNames(entry.name, entry.isDirectory, name, isDirectory);
}

// git uses the precomposed name from here on, so the file system must resolve it to the same file.
std::string normalizeListedName(const DirectoryHandle& handle, std::string_view listed, const Settings& settings) {
  if (settings.compositions.empty()) return std::string(listed);
  std::string name = precomposeName(listed, settings.compositions);
  if (name != listed && statAt(handle, name.c_str()).inode != statAt(handle, std::string(listed).c_str()).inode)
    throwUnsupported(concat("the file system does not resolve ", listed, " by its precomposed name"));
  return name;
}

// git opens its own files by name, and a case-insensitive file system finds them under any case variant.
void findGitFilesIgnoreCase(Directory& directory, const DirectoryHandle& handle) {
  for (const DiskEntry& entry : directory.entries) {
    const auto probeName = [&](bool& found, const char* name) {
      if (!found && equalsIgnoreCase(entry.name, name)) found = statAt(handle, name).exists();
    };
    if (entry.name.front() != '.') continue;
    probeName(directory.hasDotGit, ".git");
    probeName(directory.hasIgnoreFile, kIgnoreFile);
    probeName(directory.hasAttributesFile, kAttributesFile);
  }
}

}  // namespace

uint32_t DiskEntry::getGitMode(const Settings& settings) const {
  if (stat.isLink()) return kLinkMode;
  if (!stat.isFile()) return 0;
  const uint32_t trackedMode = tracked != nullptr ? tracked->version.mode : 0;
  if (!settings.symlinks && trackedMode == kLinkMode) return kLinkMode;
  if (!settings.fileMode) return isRegular(trackedMode) ? trackedMode : kFileMode;
  return canonicalizeMode(stat.mode);
}

DiskEntry* Directory::find(std::string_view name, bool isDirectory) {
  const auto found = std::ranges::partition_point(
      entries, [&](const DiskEntry& entry) { return compareEntry(entry, name, isDirectory) < 0; });
  return found != entries.end() && compareEntry(*found, name, isDirectory) == 0 ? &*found : nullptr;
}

size_t Directory::getMemoryUsage() const {
  // Includes an allowance for names that exceed the small-string buffer.
  constexpr size_t kPerEntry = sizeof(DiskEntry) + 12;
  size_t total = sizeof(Directory) + prefix.size() + entries.capacity() * kPerEntry;
  for (const Directory* subdirectory : subdirectories) total += subdirectory->getMemoryUsage();
  return total;
}

void Directory::refreshListing(const DirectoryHandle& handle, const Settings& settings) {
  struct Listed {
    std::string name;
    bool isDirectory;
  };
  std::vector<Listed> listed;
  bool foundDotGit = false;
  if (handle) {
    listDirectory(handle, [&](std::string_view name, bool isDirectory) {
      if (name == ".git") {
        foundDotGit = true;
      } else {
        listed.push_back({normalizeListedName(handle, name, settings), isDirectory});
      }
    });
  }
  std::vector<Listed*> sorted;
  sorted.reserve(listed.size());
  for (Listed& entry : listed) sorted.push_back(&entry);
  std::ranges::sort(sorted, [](const Listed* a, const Listed* b) {
    return compareNames(a->name, a->isDirectory, b->name, b->isDirectory) < 0;
  });

  std::vector<DiskEntry> merged;
  merged.reserve(sorted.size());
  auto old = entries.begin();
  for (Listed* entry : sorted) {
    // A name that is renamed during the listing can appear twice.
    if (!merged.empty() && compareEntry(merged.back(), entry->name, entry->isDirectory) == 0) continue;
    while (old != entries.end() && compareEntry(*old, entry->name, entry->isDirectory) < 0) ++old;
    if (old != entries.end() && compareEntry(*old, entry->name, entry->isDirectory) == 0 && !old->isAlias) {
      merged.push_back(std::move(*old++));
    } else {
      merged.push_back({.name = std::move(entry->name), .isDirectory = entry->isDirectory});
    }
  }
  entries = std::move(merged);
  subdirectories.clear();
  differing.clear();
  classifiedAt = 0;
  hasDotGit = foundDotGit;
  hasIgnoreFile = find(kIgnoreFile, false) != nullptr;
  hasAttributesFile = find(kAttributesFile, false) != nullptr;
  if (settings.hermetic || !handle) return;
  if (parent == nullptr) foldsCase = taskdiff::detectCaseFolding(handle);
  findGitFilesIgnoreCase(*this, handle);
}

}  // namespace taskdiff
