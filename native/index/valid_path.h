#pragma once

#include <string_view>

namespace taskdiff {

// Whether git accepts `path` in an index: no component may be, or on some file system resolve to, ".git" or "..".
bool isValidPath(std::string_view path, bool isLink, bool protectNtfs, bool protectHfs = false);

}  // namespace taskdiff
