#include "jobs/grading.h"

#include <algorithm>

#include "index/ignore_case.h"

namespace taskdiff {
namespace {

bool hasFileUnder(std::span<const Difference> differences, const std::string& prefix) {
  auto next = std::ranges::lower_bound(differences, prefix, {}, &Difference::path);
  for (; next != differences.end() && next->path.starts_with(prefix); ++next) {
    if (next->current.mode != 0) return true;
  }
  return false;
}

// As `isCacheDirectory` in src/platform/cache-directory.ts.
bool isCacheDirectory(Directory& directory) {
  return getBaseName(directory.getPath()) == "node_modules" || directory.find("CACHEDIR.TAG", false) != nullptr ||
         directory.find("pyvenv.cfg", false) != nullptr;
}

bool showsRuleFiles(Directory& directory, bool includesUntracked, std::span<const Difference> aboutToTrack) {
  for (Directory* level = &directory; level->parent != nullptr; level = level->parent) {
    if (std::ranges::any_of(level->tracked, &IndexEntry::recordsContent) || hasFileUnder(aboutToTrack, level->prefix))
      return true;
    if (!includesUntracked || isCacheDirectory(*level)) return false;
  }
  return true;
}

}  // namespace

void requireNoSkippedPaths(const ScanResult& scan) {
  if (!scan.rejected.empty()) throwFailed(concat("git cannot add '", scan.rejected.front(), "'"));
  for (const Difference& difference : scan.differences) {
    if (difference.current.mode == 0 && difference.file != nullptr && difference.file->stat.exists())
      throwFailed(concat("'", difference.path, "' is neither a file nor a link, so git cannot add it"));
  }
}

std::vector<Difference> findIgnoredRuleFiles(FileReader& files, const std::string& scope, bool includesUntracked,
                                             std::span<const Difference> aboutToTrack) {
  std::vector<Difference> found;
  const auto addIfIgnoredRuleFile = [&](Directory& directory, DiskEntry* file) {
    if (file->isDirectory || !file->isIgnored()) return;
    // On a case-insensitive file system, git reads its rule files under any case variant.
    if (!equalsIgnoreCase(file->name, kIgnoreFile) && !equalsIgnoreCase(file->name, kAttributesFile)) return;
    if (!showsRuleFiles(directory, includesUntracked, aboutToTrack)) return;
    std::string path = directory.prefix + file->name;
    // The scan takes no stat of an ignored file.
    file->stat = statAt(files.context.getRootHandle(), path.c_str());
    file->idKnown = false;
    if (const uint32_t mode = file->getGitMode(files.context.settings))
      found.push_back({std::move(path), nullptr, {mode}, file});
  };
  files.tree.getRoot().forEachScanned([&](Directory& directory) {
    if (!directory.entered || !directory.prefix.starts_with(scope)) return;
    const auto getFirstByte = [](const DiskEntry& entry) -> int { return static_cast<uint8_t>(entry.name.front()); };
    for (DiskEntry& entry : std::ranges::equal_range(directory.entries, int{'.'}, {}, getFirstByte))
      addIfIgnoredRuleFile(directory, &entry);
  });
  return found;
}

void addDifferences(ScanResult& scan, std::vector<Difference> more) {
  if (more.empty()) return;
  std::ranges::move(more, std::back_inserter(scan.differences));
  std::ranges::sort(scan.differences, {}, &Difference::path);
}

std::vector<std::string> prepareForGrader(const WorktreeCache& worktree, FileReader& files, ScanResult& scan,
                                          const std::vector<std::string>& known, RangeRequest& request) {
  std::vector<std::string> paths;
  // A baseline of format 1 recorded neither modes nor ignored rule files, so they cannot be reported as changed.
  if (worktree.getBaselineFormat() == 1) {
    request.hidesModeChanges = true;
    return paths;
  }
  std::vector<Difference> ruleFiles = findIgnoredRuleFiles(files, request.scope, worktree.getBaselineFormat() != 2);
  std::ranges::transform(ruleFiles, std::back_inserter(paths), &Difference::path);
  if (request.output == Output::Patch) {
    requireNoSkippedPaths(scan);
    std::erase_if(ruleFiles, [&](const Difference& file) { return std::ranges::count(known, file.path) > 0; });
    addDifferences(scan, std::move(ruleFiles));
  }
  return paths;
}

}  // namespace taskdiff
