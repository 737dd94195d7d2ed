#pragma once

#include <string>
#include <vector>

#include "util/settings.h"

namespace taskdiff {

// One line of `git diff --stat`. For a binary file, the two counts are its sizes.
struct StatRow {
  std::string_view fromPath;
  std::string_view toPath;
  bool isBinary = false;
  uint64_t deleted = 0;
  uint64_t added = 0;
};

struct Totals {
  uint64_t files = 0;
  uint64_t added = 0;
  uint64_t deleted = 0;
};

Totals computeTotals(const std::vector<StatRow>& rows);

// For 80 columns.
std::string renderStat(const std::vector<StatRow>& rows, const Settings& settings);

}  // namespace taskdiff
