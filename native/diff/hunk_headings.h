// Selects the line that git quotes after the `@@` of a hunk. Each rule is tested against git's own output. The rules
// are functions, because the C library's regular expressions are slow and cannot be cancelled.
#pragma once

#include <optional>
#include <string_view>

namespace taskdiff {

// Takes a line without its terminator. Returns the heading, or nullopt if the line is not one. May throw `Unsupported`.
using HeadingRule = std::optional<std::string_view> (*)(std::string_view line);

std::optional<std::string_view> matchDefaultHeading(std::string_view line);

// Returns nullopt if git has no built-in `driver`, and a null rule if git has one that is not implemented here.
std::optional<HeadingRule> findBuiltInHeadingRule(std::string_view driver);

}  // namespace taskdiff
