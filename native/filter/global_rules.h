#pragma once

#include "filter/attribute_rules.h"
#include "filter/ignore_rules.h"
#include "filter/rule_file.h"

namespace taskdiff {

// The ignore and attributes files outside the working tree. Lists are in order of increasing precedence.
class GlobalRules {
 public:
  void refresh(Job& job, const Settings& settings);

  [[nodiscard]] std::vector<AttributeLayer> getLowPriorityLayers() const;
  void appendHighPriorityLayers(std::vector<AttributeLayer>& layers) const;

  std::vector<RuleFile<IgnoreRules>> ignore;
  uint64_t ignoreChangedAt = 0;
  uint64_t attributesChangedAt = 0;

 private:
  std::vector<RuleFile<AttributeRules>> lowPriorityAttributes_;
  std::vector<RuleFile<AttributeRules>> highPriorityAttributes_;
};

}  // namespace taskdiff
