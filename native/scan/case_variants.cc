#include "scan/case_variants.h"

#include <unordered_map>
#include <unordered_set>

#include "index/ignore_case.h"

namespace taskdiff {
namespace {

// Some file systems give each case variant its own inode number, so inodes are not compared.
bool isSameFileOnDisk(JobContext& context, const Directory& root, const std::string& path,
                      std::string_view caseVariant) {
  if (!root.foldsCase) return false;
  const FileStat one = statAt(context.getRootHandle(), path.c_str());
  FileStat other = statAt(context.getRootHandle(), std::string(caseVariant).c_str());
  other.inode = one.inode;
  return one == other;
}

[[noreturn]] void throwCaseCollision(std::string_view path, std::string_view other) {
  throwUnsupported(concat(path, " differs only in case from ", other, ", which is not the same file"));
}

// git stages the deletions first. A directory then takes its first case variant in the index, or else that of the first
// new file in it.
class DirectoryCaseMap {
 public:
  DirectoryCaseMap(const Index& index, const std::vector<Difference>& differences) : index_(index) {
    for (const Difference& difference : differences) {
      if (difference.tracked != nullptr && difference.current.mode == 0) deleted_.insert(difference.tracked);
    }
  }

  std::string normalizeCase(const std::string& path) {
    std::string normalized = path;
    for (size_t start = 0, slash = 0; (slash = path.find('/', start)) != std::string::npos; start = slash + 1) {
      const std::string_view prefix = std::string_view(path).substr(0, slash + 1);
      const auto [cached, isNew] = variants_.try_emplace(toLowerCase(prefix));
      if (isNew) cached->second = findTrackedVariant(prefix).value_or(prefix);
      normalized.replace(start, slash - start, cached->second, start, slash - start);
    }
    return normalized;
  }

 private:
  [[nodiscard]] std::optional<std::string_view> findTrackedVariant(std::string_view prefix) const {
    const auto hasRemainingEntry = [&](IndexRange range) {
      return std::ranges::any_of(range, [&](const IndexEntry& entry) { return !deleted_.contains(&entry); });
    };
    const std::vector<IndexRange> ranges = findPrefixIgnoreCase(index_, prefix);
    const auto first = std::ranges::find_if(ranges, hasRemainingEntry);
    if (first == ranges.end()) return std::nullopt;
    // git's result then depends on the order in which it restages the remaining files.
    if (first != ranges.begin()) throwUnsupported(concat("one case variant of the directory ", prefix, " was deleted"));
    return first->front().path.substr(0, prefix.size());
  }

  const Index& index_;
  std::unordered_set<const IndexEntry*> deleted_;
  std::unordered_map<std::string, std::string> variants_;
};

}  // namespace

void normalizeNewPathCase(JobContext& context, const Index& index, const Directory& root,
                          std::vector<Difference>& differences) {
  if (std::ranges::all_of(differences, &Difference::tracked)) return;
  DirectoryCaseMap directories(index, differences);
  std::unordered_map<std::string, std::string_view> added;
  bool isSorted = true;
  for (Difference& difference : differences) {
    if (difference.tracked != nullptr) continue;
    if (std::string path = directories.normalizeCase(difference.path); path != difference.path) {
      if (!isSameFileOnDisk(context, root, difference.path, path)) throwCaseCollision(difference.path, path);
      difference.path = std::move(path);
      isSorted = false;
    }
    const auto [earlier, isNew] = added.try_emplace(toLowerCase(difference.path), difference.path);
    if (!isNew) throwCaseCollision(difference.path, earlier->second);
    // The scan has skipped each colliding file, but not a colliding nested repository.
    const IndexEntry* collision = difference.file == nullptr ? findPathIgnoreCase(index, difference.path) : nullptr;
    if (collision != nullptr) throwCaseCollision(difference.path, collision->path);
  }
  if (!isSorted) std::ranges::sort(differences, {}, &Difference::path);
}

bool isStagedUnderOtherName(JobContext& context, const Index& index, const Directory& root,
                            const Difference& difference) {
  if (!context.settings.ignoreCase || difference.tracked == nullptr || difference.current.mode == 0) return false;
  if (difference.tracked->recordsContent() && difference.current == difference.tracked->version) return false;
  const IndexEntry* last = findPathIgnoreCase(index, difference.path);
  if (last == difference.tracked) return false;
  if (!isSameFileOnDisk(context, root, difference.path, last->path)) throwCaseCollision(difference.path, last->path);
  const bool isPlain = last->recordsContent() && !last->assumeUnchanged && !last->skipWorktree;
  if (!isPlain || !difference.tracked->recordsContent() || last->version.mode != difference.tracked->version.mode)
    throwUnsupported(concat(difference.path, " collides with ", last->path, ", whose mode or flags differ"));
  return true;
}

void requireNoHiddenFiles(JobContext& context, const Index& index, Directory& root) {
  if (!context.settings.ignoreCase) return;
  root.forEachScanned([&](const Directory& directory) {
    if (!directory.entered || directory.isAlias) return;
    for (const DiskEntry& entry : directory.entries) {
      if (!entry.isSkipped) continue;
      const std::string path = directory.prefix + entry.name;
      const IndexEntry* collision = findPathIgnoreCase(index, path);
      if (collision == nullptr || !isSameFileOnDisk(context, root, path, collision->path))
        throwUnsupported(concat("core.ignoreCase hides ", path, " from git"));
    }
  });
}

}  // namespace taskdiff
