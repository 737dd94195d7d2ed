#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "odb/tree.h"

namespace taskdiff {

// Literal pathspecs of files and directories. One that ends in a slash matches only a directory or a submodule. An
// empty filter matches all paths.
class PathFilter {
 public:
  PathFilter() = default;
  explicit PathFilter(std::vector<std::string> paths) : paths_(std::move(paths)) { std::ranges::sort(paths_); }

  [[nodiscard]] const std::vector<std::string>& getPaths() const { return paths_; }

  [[nodiscard]] bool matchesPath(std::string_view path, uint32_t mode) const {
    if (paths_.empty() || containsPath(path) || (mode == kGitlinkMode && containsPath(std::string(path) + '/')))
      return true;
    for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/', slash + 1)) {
      if (containsPath(path.substr(0, slash)) || containsPath(path.substr(0, slash + 1))) return true;
    }
    return false;
  }

  // Whether any path in the directory `prefix`, which ends in a slash, can match.
  [[nodiscard]] bool overlapsDirectory(const std::string& prefix) const {
    const auto next = std::ranges::lower_bound(paths_, prefix);
    return (next != paths_.end() && next->starts_with(prefix)) || matchesPath(prefix, kTreeMode);
  }

 private:
  [[nodiscard]] bool containsPath(std::string_view path) const {
    return std::binary_search(paths_.begin(), paths_.end(), path, std::less<>{});
  }

  std::vector<std::string> paths_;
};

}  // namespace taskdiff
