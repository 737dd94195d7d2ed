#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace taskdiff {

// git's `merge.conflictStyle`. Only `Merge` resolves two overlapping edits that have the same result.
enum class ConflictStyle : uint8_t { Merge, Diff3 };

// git's `diff.algorithm`.
enum class DiffAlgorithm : uint8_t { Myers, Minimal, Patience, Histogram };

struct LineMergeOptions {
  ConflictStyle style;
  DiffAlgorithm algorithm;
};

// The three-way merge of a text, as in `git merge`. Returns nullopt for a conflict.
std::optional<std::string> mergeLines(std::string_view ancestor, std::string_view one, std::string_view other,
                                      LineMergeOptions options);

}  // namespace taskdiff
