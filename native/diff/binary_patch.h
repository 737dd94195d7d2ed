// The patch format of `git diff --binary`.
#pragma once

#include <string_view>

#include "diff/capped_text.h"

namespace taskdiff {

// Writes both directions, so that `git apply -R` works too. The output is equivalent to git's, but its bytes may
// differ, since compression is not canonical.
void writeBinaryPatch(CappedText& out, std::string_view from, std::string_view to);

}  // namespace taskdiff
