#pragma once

#include "diff/line_diff.h"
#include "diff/result_cache.h"
#include "diff/source.h"

namespace taskdiff {

struct HunkStyle {
  bool textconv = true;
  // Whether a binary file's content is written too, as by `git diff --binary`.
  bool forApply = false;
  LineRules lines;
  // Whether the index or the working files are on the old side.
  bool isReversed = false;
};

// Sets `change.comparison`, unless the file is unchanged or differs only in ignored whitespace. Hunks are generated
// only if `hunkLimit` is set.
void compareChange(Source& source, ResultCache<Comparison>& cache, Change& change,
                   const std::optional<TextLimit>& hunkLimit, HunkStyle style);

}  // namespace taskdiff
