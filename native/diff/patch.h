#pragma once

#include <functional>

#include "diff/change.h"

namespace taskdiff {

using Abbreviate = std::function<std::string(const ObjectId&)>;

// Writes one change as `git diff` does. Its comparison must have hunks.
void writePatch(CappedText& out, const Change& change, const Settings& settings, const Abbreviate& abbreviate);

}  // namespace taskdiff
