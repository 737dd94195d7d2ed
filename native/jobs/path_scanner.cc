#include "jobs/path_scanner.h"

namespace taskdiff {

bool PathScanner::isCheaperThanFullScan(const PathFilter& filter, const Index& index) {
  constexpr size_t kMinPathLimit = 16;
  constexpr size_t kFilesPerPathCost = 100;
  return filter.getPaths().size() <= std::max(kMinPathLimit, index.getEntries().size() / kFilesPerPathCost);
}

// A scan may list a directory again, which moves the entries that an earlier one pointed to.
void PathScanner::detachFiles(std::vector<Difference>& differences) {
  for (Difference& difference : differences) {
    const DiskEntry* file = difference.file;
    if (file == nullptr) continue;
    detached_.push_back({.tracked = file->tracked, .stat = file->stat, .id = file->id, .idKnown = file->idKnown});
    difference.file = &detached_.back();
  }
}

ScanResult PathScanner::scan(JobContext& context, const std::shared_ptr<const Index>& index,
                             const NestedRepositories& nested, const PathFilter& filter) {
  detached_.clear();
  ScanResult all;
  for (const std::string& path : filter.getPaths()) {
    // Without a trailing slash, a scope also includes a file or a submodule of that name.
    std::string_view scope = path;
    takeSuffix(scope, "/");
    ScanResult found =
        tree.scan(context, index, {.nested = nested, .scope = std::string(scope), .notBefore = takeTick()});
    if (&path != &filter.getPaths().back()) detachFiles(found.differences);
    std::ranges::move(found.differences, std::back_inserter(all.differences));
    std::ranges::move(found.nested, std::back_inserter(all.nested));
    all.nestedAreKnown &= found.nestedAreKnown;
  }
  std::ranges::sort(all.differences, {}, &Difference::path);
  const auto duplicates = std::ranges::unique(all.differences, {}, &Difference::path);
  all.differences.erase(duplicates.begin(), duplicates.end());
  return all;
}

}  // namespace taskdiff
