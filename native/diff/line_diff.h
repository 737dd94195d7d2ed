#pragma once

#include "diff/capped_text.h"
#include "diff/hunk_headings.h"
#include "odb/content.h"
#include "util/settings.h"

namespace taskdiff {

struct LineCounts {
  uint64_t added = 0;
  uint64_t deleted = 0;
};

// The options that a request may override.
struct LineRules {
  uint64_t context = 0;
  bool ignoresWhitespace = false;
};

// Counts the changed lines, and writes the hunks to `hunks` unless it is null.
LineCounts diffLines(std::string_view from, std::string_view to, const Settings& settings, const LineRules& rules,
                     HeadingRule headings, CappedText* hunks);

// Like `diffLines` where one side is empty, which needs no diff algorithm and can stream `content`. `sign` is '+' or
// '-'. Returns the number of lines.
uint64_t listLines(const Content& content, char sign, CappedText* hunks);

}  // namespace taskdiff
