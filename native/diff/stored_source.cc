#include "diff/stored_source.h"

namespace taskdiff {

StoredSource::StoredSource(JobContext& context, GlobalRules& globalRules, const Index* index)
    : Source(context, index), globalRules_(globalRules) {
  globalRules.refresh(context.job, context.settings);
}

void StoredSource::overrideAttributes(const std::string& path, const Version& version) {
  RuleFile<AttributeRules>& file = files_[path];
  if (!isRegular(version.mode)) return file.clear();
  const Object rules = context.readBlob(version.id);
  // git skips a byte-order mark in a file on disk, but not in a blob.
  if (rules.getContent().starts_with(kByteOrderMark)) throwUnsupported(concat(path, " starts with a byte-order mark"));
  file.setText(rules.getContent());
}

const AttributeRules* StoredSource::loadRules(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto [slot, isNew] = files_.try_emplace(path);
  if (isNew && !slot->second.refresh(context.job, context.getRootHandle(), path.c_str(), Links::NoFollow)) {
    const IndexEntry* entry = index != nullptr ? index->find(path) : nullptr;
    if (entry != nullptr && entry->unmerged) throwUnsupported(concat(path, " is unmerged"));
    if (entry != nullptr) overrideAttributes(path, entry->version);
  }
  return slot->second.getRules();
}

Attributes StoredSource::getAttributes(const std::string& path) {
  std::vector<AttributeLayer> layers = globalRules_.getLowPriorityLayers();
  size_t prefixLength = 0;
  do {
    if (const AttributeRules* rules = loadRules(path.substr(0, prefixLength) + kAttributesFile))
      layers.push_back({rules, prefixLength});
    prefixLength = path.find('/', prefixLength) + 1;
  } while (prefixLength != 0);
  globalRules_.appendHighPriorityLayers(layers);
  return resolveAttributes(layers, path, context.settings);
}

}  // namespace taskdiff
