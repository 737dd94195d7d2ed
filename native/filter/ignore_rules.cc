#include "filter/ignore_rules.h"

#include <algorithm>

#include "util/text.h"

namespace taskdiff {
namespace {

std::string_view trimUnescapedSpaces(std::string_view line) {
  size_t length = 0;
  for (size_t i = 0; i < line.size(); i++) {
    if (line[i] == ' ') continue;
    if (line[i] == '\\') i++;
    length = i + 1;
  }
  return line.substr(0, length);
}

}  // namespace

IgnoreRules::IgnoreRules(std::string_view text) {
  takePrefix(text, kByteOrderMark);
  while (!text.empty()) {
    std::string_view line = trimUnescapedSpaces(takeRuleLine(text));
    if (line.empty() || line.front() == '#') continue;
    const bool negated = takePrefix(line, "!");
    rules_.push_back({Pattern(line), negated});
  }
}

std::optional<bool> IgnoreRules::isIgnored(std::string_view path, std::string_view name, bool isDirectory,
                                           bool ignoreCase) const {
  for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
    if (rule->pattern.matches(path, name, isDirectory, ignoreCase)) return !rule->negated;
  }
  return std::nullopt;
}

bool IgnoreRules::mayMatchBelow(std::string_view prefix) const {
  return std::ranges::any_of(rules_,
                             [&](const Rule& rule) { return !rule.negated && rule.pattern.mayMatchBelow(prefix); });
}

}  // namespace taskdiff
