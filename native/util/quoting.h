// git's C-style quoting of paths.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace taskdiff {

// Returns `path` unchanged unless it contains a byte that needs an escape.
std::string quotePath(std::string_view path, bool escapeNonAscii);

// Consumes a quoted string from the start of `text`. Leaves `text` unchanged if there is none.
std::optional<std::string> takeQuoted(std::string_view& text);

}  // namespace taskdiff
