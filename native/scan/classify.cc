// Matches a directory's listing with the index.
#include <algorithm>

#include "index/ignore_case.h"
#include "index/valid_path.h"
#include "scan/directory.h"

namespace taskdiff {
namespace {

bool matchesIgnoreRule(const Directory& directory, const GlobalRules& globalRules, const std::string& path,
                       bool isDirectory, bool ignoreCase) {
  const std::string_view name = getBaseName(path);
  const auto matchRuleFile = [&](const RuleFile<IgnoreRules>& file, size_t prefixLength) -> std::optional<bool> {
    if (file.getRules() == nullptr) return std::nullopt;
    return file.getRules()->isIgnored(std::string_view(path).substr(prefixLength), name, isDirectory, ignoreCase);
  };
  for (const Directory* level = &directory; level != nullptr; level = level->parent) {
    if (const auto result = matchRuleFile(level->ignoreFile, level->prefix.size())) return *result;
  }
  for (auto file = globalRules.ignore.rbegin(); file != globalRules.ignore.rend(); ++file) {
    if (const auto result = matchRuleFile(*file, 0)) return *result;
  }
  return false;
}

// No negated pattern applies inside an ignored directory.
bool isInsideIgnored(const Directory& directory, const GlobalRules& globalRules, bool ignoreCase) {
  for (const Directory* level = &directory; level->parent != nullptr; level = level->parent) {
    if (matchesIgnoreRule(*level->parent, globalRules, std::string(level->getPath()), true, ignoreCase)) return true;
  }
  return false;
}

// Assigns a directory's index entries to the names on disk, which must be visited in sorted order.
class IndexCursor {
 public:
  explicit IndexCursor(Directory& directory) : directory_(directory), rest_(directory.tracked) {}

  // `key` is a file's name, or a directory's with its slash.
  void advanceTo(std::string_view key) {
    while (!rest_.empty() && getRelativePath() < key) directory_.missing.push_back(takeEntries(1).data());
  }
  void finish() {
    while (!rest_.empty()) directory_.missing.push_back(takeEntries(1).data());
  }

  const IndexEntry* takeFile(std::string_view name) {
    advanceTo(name);
    return !rest_.empty() && getRelativePath() == name ? takeEntries(1).data() : nullptr;
  }

  IndexRange takeDirectory(std::string_view prefix) {
    advanceTo(prefix.substr(directory_.prefix.size()));
    return takeEntries(getLeadingEntries(rest_, prefix).size());
  }

  // An entry with a directory's own path sorts before it, so it has been counted as missing.
  const IndexEntry* takeMissingEntry(std::string_view path) {
    auto& missing = directory_.missing;
    const auto found = std::ranges::lower_bound(missing, path, {}, &IndexEntry::path);
    if (found == missing.end() || (*found)->path != path) return nullptr;
    const IndexEntry* entry = *found;
    missing.erase(found);
    return entry;
  }

 private:
  [[nodiscard]] std::string_view getRelativePath() const { return rest_.front().path.substr(directory_.prefix.size()); }
  IndexRange takeEntries(size_t count) { return std::exchange(rest_, rest_.subspan(count)).first(count); }

  Directory& directory_;
  IndexRange rest_;
};

// Under core.ignoreCase, git skips a name that matches `.git`, a tracked file or a submodule.
bool isCaseVariantOfKnownPath(const Index& index, const std::string& path, bool isDirectory) {
  if (equalsIgnoreCase(getBaseName(path), ".git")) return true;
  const IndexEntry* collision = findPathIgnoreCase(index, path);
  if (collision == nullptr || !isDirectory) return collision != nullptr;
  return collision->version.mode == kGitlinkMode && findPrefixIgnoreCase(index, path + '/').empty();
}

void matchWithIndex(Directory& directory, const Index& index, const GlobalRules& globalRules,
                    const Settings& settings) {
  directory.missing.clear();
  directory.subdirectories.clear();
  IndexCursor cursor(directory);
  const std::string& prefix = directory.prefix;
  // Most directories hold nothing untracked, and never need a pattern.
  std::optional<bool> insideIgnored;
  const auto isNew = [&](DiskEntry& entry) {
    entry.isSkipped = directory.isAlias || entry.isAlias;
    if (entry.isSkipped) return false;
    const std::string path = prefix + entry.name;
    entry.isSkipped = settings.ignoreCase && isCaseVariantOfKnownPath(index, path, entry.isDirectory);
    if (entry.isSkipped) return false;
    if (!insideIgnored) insideIgnored = isInsideIgnored(directory, globalRules, settings.ignoreCase);
    return !*insideIgnored && !matchesIgnoreRule(directory, globalRules, path, entry.isDirectory, settings.ignoreCase);
  };

  for (DiskEntry& entry : directory.entries) {
    entry.isSkipped = false;
    if (!entry.isDirectory) {
      const IndexEntry* file = entry.tracked = cursor.takeFile(entry.name);
      // In a sparse checkout, git stops skipping a file that turns up on disk.
      entry.examined =
          file != nullptr ? !file->assumeUnchanged && (!file->skipWorktree || settings.sparse) : isNew(entry);
      continue;
    }
    std::string childPrefix = concat(prefix, entry.name, '/');
    const IndexRange under = cursor.takeDirectory(childPrefix);
    const IndexEntry* own = under.empty() ? cursor.takeMissingEntry(prefix + entry.name) : nullptr;
    const bool isExcluded = std::string_view(childPrefix).substr(0, childPrefix.size() - 1) == settings.excludedPath;
    if (isExcluded || (under.empty() && own == nullptr && !isNew(entry))) {
      entry.directory.reset();
      continue;
    }
    if (childPrefix.size() > kMaxPathLength) throwUnsupported(concat("a path is too long: ", childPrefix));
    if (!entry.directory) entry.directory.reset(new Directory{.parent = &directory, .prefix = std::move(childPrefix)});
    Directory& child = *entry.directory;
    child.isAlias = directory.isAlias || entry.isAlias;
    child.tracked = under;
    child.trackedAsEntry = own;
    child.isTrackedInOtherCase =
        settings.ignoreCase && under.empty() && !findPrefixIgnoreCase(index, child.prefix).empty();
    directory.subdirectories.push_back(&child);
  }
  cursor.finish();
}

bool mayResolveNameVariants(const Directory& directory, const Settings& settings) {
  const Directory* root = &directory;
  while (root->parent != nullptr) root = root->parent;
  return root->foldsCase || settings.ignoreCase || !settings.compositions.empty();
}

// Stats each tracked name that the listing lacks.
std::vector<DiskEntry> findAliases(Directory& directory, const DirectoryHandle& handle) {
  std::vector<DiskEntry> aliases;
  std::string_view previous;
  for (const IndexEntry* entry : directory.missing) {
    std::string_view below = entry->path.substr(directory.prefix.size());
    const std::string_view name = takeUntil(below, '/');
    if (name == std::exchange(previous, name) || !isValidPath(name, false, false)) continue;
    const FileStat stat = statAt(handle, std::string(name).c_str());
    const bool fits = below.empty() ? stat.exists() : stat.isDirectory();
    if (fits && directory.find(name, stat.isDirectory()) == nullptr)
      aliases.push_back({.name = std::string(name), .isDirectory = stat.isDirectory(), .isAlias = true});
  }
  return aliases;
}

}  // namespace

void Directory::classifyEntries(const DirectoryHandle& handle, const Index& index, const GlobalRules& globalRules,
                                const Settings& settings) {
  const bool mayHaveAliases = mayResolveNameVariants(*this, settings);
  if (mayHaveAliases) {
    differing.clear();
    std::erase_if(entries, [](const DiskEntry& entry) { return entry.isAlias; });
  }
  matchWithIndex(*this, index, globalRules, settings);
  if (auto aliases = mayHaveAliases && handle ? findAliases(*this, handle) : std::vector<DiskEntry>{};
      !aliases.empty()) {
    std::ranges::move(aliases, std::back_inserter(entries));
    std::ranges::sort(entries, [](const DiskEntry& a, const DiskEntry& b) {
      return compareNames(a.name, a.isDirectory, b.name, b.isDirectory) < 0;
    });
    matchWithIndex(*this, index, globalRules, settings);
  }
  std::erase_if(missing, [](const IndexEntry* entry) { return entry->assumeUnchanged || entry->skipWorktree; });
  classifiedAt = takeTick();
}

}  // namespace taskdiff
