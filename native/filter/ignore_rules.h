#pragma once

#include <optional>
#include <vector>

#include "filter/pattern.h"

namespace taskdiff {

// One ignore file.
class IgnoreRules {
 public:
  explicit IgnoreRules(std::string_view text);

  // Whether the last rule that matches ignores the path. Arguments as for `Pattern::matches`.
  [[nodiscard]] std::optional<bool> isIgnored(std::string_view path, std::string_view name, bool isDirectory,
                                              bool ignoreCase = false) const;
  // False only if no rule can ignore anything in the directory `prefix`, which ends in a slash.
  [[nodiscard]] bool mayMatchBelow(std::string_view prefix) const;

 private:
  struct Rule {
    Pattern pattern;
    bool negated = false;
  };
  std::vector<Rule> rules_;
};

}  // namespace taskdiff
