#include "filter/global_rules.h"

namespace taskdiff {
namespace {

template <typename Rules>
uint64_t refreshAll(Job& job, std::vector<RuleFile<Rules>>& files, const std::vector<std::string>& paths) {
  files.resize(std::max(files.size(), paths.size()));
  uint64_t changedAt = 0;
  for (size_t i = 0; i < paths.size(); i++) {
    if (!files[i].refresh(job, kCurrentDirectory, paths[i].c_str(), Links::Follow)) files[i].clear();
    changedAt = std::max(changedAt, files[i].getChangeTick());
  }
  return changedAt;
}

void appendLayers(std::vector<AttributeLayer>& layers, const std::vector<RuleFile<AttributeRules>>& files) {
  for (const auto& file : files) {
    if (file.getRules() != nullptr) layers.push_back({file.getRules(), 0});
  }
}

}  // namespace

void GlobalRules::refresh(Job& job, const Settings& settings) {
  ignoreChangedAt = refreshAll(job, ignore, settings.ignoreFiles);
  // The settings never change, so their text is parsed once.
  if (!settings.ignoreText.empty() && ignore.size() == settings.ignoreFiles.size())
    ignore.emplace_back().setText(settings.ignoreText);
  attributesChangedAt = std::max(refreshAll(job, lowPriorityAttributes_, settings.lowPriorityAttributeFiles),
                                 refreshAll(job, highPriorityAttributes_, settings.highPriorityAttributeFiles));
}

std::vector<AttributeLayer> GlobalRules::getLowPriorityLayers() const {
  std::vector<AttributeLayer> layers;
  appendLayers(layers, lowPriorityAttributes_);
  return layers;
}

void GlobalRules::appendHighPriorityLayers(std::vector<AttributeLayer>& layers) const {
  appendLayers(layers, highPriorityAttributes_);
}

}  // namespace taskdiff
