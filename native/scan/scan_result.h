// The request and the result of a scan.
#pragma once

#include <map>
#include <optional>

#include "index/ignore_case.h"
#include "scan/directory.h"

namespace taskdiff {

// Describes a directory that has a `.git`. TypeScript reads its refs and config.
struct NestedRepository {
  bool isRepository = false;
  std::optional<ObjectId> head;
  bool dirty = false;
  bool operator==(const NestedRepository&) const = default;
};
using NestedRepositories = std::map<std::string, NestedRepository, std::less<>>;

struct ScanRequest {
  NestedRepositories nested;
  // A directory's path and a slash, or empty for the whole tree.
  std::string scope;
  // The result of a scan that began at this tick or later may be reused.
  uint64_t notBefore = 0;
  // Whether each directory gets a watch, and whether those without events may then be skipped.
  bool watch = false;
  bool usesEvents = false;
  // Set by the scan: a new file under a case variant of `scope` may turn out to be inside it.
  bool scopeIgnoresCase = false;

  [[nodiscard]] bool startsWith(std::string_view path, std::string_view start) const {
    return scopeIgnoresCase ? equalsIgnoreCase(path.substr(0, start.size()), start) : path.starts_with(start);
  }
  // Whether `directory` is inside `scope`, or is an ancestor of it.
  [[nodiscard]] bool overlapsDirectory(const Directory& directory) const {
    return startsWith(directory.prefix, scope) || startsWith(scope, directory.prefix);
  }
};

// A path that `git add -A` might stage. Files are not read, so some will turn out unchanged.
struct Difference {
  std::string path;
  const IndexEntry* tracked = nullptr;
  // The mode is 0 if the path is gone. The id is set only for a gitlink.
  Version current;
  DiskEntry* file = nullptr;
  bool dirty = false;
};

// Valid until the next scan.
struct ScanResult {
  std::vector<Difference> differences;  // In path order.
  std::vector<std::string> rejected;    // Paths that git would not add.
  std::vector<std::string> nested;      // Each directory with a `.git` that git would look into.
  bool nestedAreKnown = true;           // If false, the other members are incomplete.
};

// False for a submodule, a nested repository, and a directory that may be either.
bool shouldEnter(const Directory& directory, const NestedRepositories& nested);

ScanResult collectScanResult(Directory& root, const ScanRequest& request, const Settings& settings);

}  // namespace taskdiff
