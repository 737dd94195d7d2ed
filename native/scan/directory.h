// The cached state of the files on disk.
//
// git finds new files by listing directories, but tracked ones by their paths. Where the file system resolves a name
// variant that it does not list, the file or directory is cached twice: under its listed name, and as an alias under
// the index's name, through which only tracked files are seen.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "filter/global_rules.h"
#include "index/index.h"
#include "watch/watcher.h"

namespace taskdiff {

constexpr const char* kIgnoreFile = ".gitignore";
constexpr const char* kAttributesFile = ".gitattributes";
// A larger directory is split among threads.
constexpr size_t kFilesPerChunk = 1024;

struct Directory;

// Whether a checkout of a file's cleaned content reproduces its raw bytes.
enum class RoundTrip : uint8_t { Unknown, Exact, Uncertain, ThroughLfs };

struct DiskEntry {
  std::string name;
  // Null for a file, and for an ignored directory that holds nothing tracked.
  std::unique_ptr<Directory> directory;
  const IndexEntry* tracked = nullptr;
  FileStat stat;
  // The id of the content at the time of `stat`. Valid only if `idKnown`.
  ObjectId id;
  bool idKnown = false;
  // At the time of `stat`.
  RoundTrip roundTrip = RoundTrip::Unknown;
  // Whether its line-ending conversion depends on the blob in the index.
  bool dependsOnIndex = false;
  bool isDirectory = false;
  // False for ignored files, and for assume-unchanged and skip-worktree entries.
  bool examined = false;
  // False only if the file is known to match the index.
  bool mayDiffer = false;
  bool isAlias = false;
  // Neither tracked, new nor ignored: it is inside an alias, or git matches it with a name in another case.
  bool isSkipped = false;

  [[nodiscard]] bool isIgnored() const {
    return !isSkipped && (isDirectory ? !directory : !examined && tracked == nullptr);
  }
  // The mode that git would record for the file; 0 if it can record none.
  [[nodiscard]] uint32_t getGitMode(const Settings& settings) const;
};

struct Directory {
  Directory* parent = nullptr;
  std::string prefix;  // Empty for the root; otherwise the path and a slash.

  bool isAlias = false;  // Also true if an ancestor is an alias.
  // Whether the file system is case-insensitive. Set only for the root, and never for a hermetic tree.
  bool foldsCase = false;

  // Null unless the tree is watched. Declared before `entries`, so that it outlives their watches.
  std::unique_ptr<DirectoryWatch> watch;
  // Whether this scan must examine all descendants, regardless of events and preloaded stats.
  bool forcesRescan = false;
  // The tick of the last stat preload that found this directory unchanged, and of the last that did not find its whole
  // subtree unchanged.
  uint64_t foundUnchangedAt = 0;
  uint64_t mustVisitAt = 0;

  // The listing, in git's order. `stat` is empty unless any change to the listing must alter it.
  FileStat stat;
  std::vector<DiskEntry> entries;
  uint64_t listedAt = 0;
  bool hasDotGit = false;
  bool hasIgnoreFile = false;
  bool hasAttributesFile = false;

  RuleFile<IgnoreRules> ignoreFile;
  RuleFile<AttributeRules> attributesFile;
  // When any rule file that applies here last changed. Times are `takeTick` values.
  uint64_t ignoreChangedAt = 0;
  uint64_t attributesChangedAt = 0;
  bool attributesMayRequireGit = false;

  // How the listing matches the index. Set by `classifyEntries`; the first three by that of the parent.
  IndexRange tracked;
  const IndexEntry* trackedAsEntry = nullptr;  // A gitlink or a file with this directory's path.
  bool isTrackedInOtherCase = false;
  std::vector<const IndexEntry*> missing;
  std::vector<Directory*> subdirectories;
  uint64_t classifiedAt = 0;

  // The results of the last scan.
  std::vector<DiskEntry*> differing;
  bool entered = false;     // False for a nested repository or a submodule.
  bool hasChanges = false;  // In this directory or a descendant.

  [[nodiscard]] std::string_view getPath() const { return std::string_view(prefix).substr(0, prefix.size() - 1); }
  DiskEntry* find(std::string_view name, bool isDirectory);
  [[nodiscard]] size_t getMemoryUsage() const;

  // Visits this directory, and those of its descendants that the last scan reached.
  template <typename Visit>
  void forEachScanned(const Visit& visit) {
    visit(*this);
    if (!entered) return;
    for (Directory* subdirectory : subdirectories) subdirectory->forEachScanned(visit);
  }

  // Lists the directory again, keeping the cached data of the names that remain. An empty `handle` gives an empty
  // listing.
  void refreshListing(const DirectoryHandle& handle, const Settings& settings);
  // Decides for each entry whether it is tracked, ignored or neither.
  void classifyEntries(const DirectoryHandle& handle, const Index& index, const GlobalRules& globalRules,
                       const Settings& settings);
};

}  // namespace taskdiff
