// The source of a diff between commits, or a commit and the index. It needs no scan.
#pragma once

#include <map>

#include "diff/source.h"

namespace taskdiff {

// Reads no working file except the `.gitattributes` above the queried paths. Where one is missing, it uses the version
// in `index`, if that is not null.
class StoredSource final : public Source {
 public:
  StoredSource(JobContext& context, GlobalRules& globalRules, const Index* index);

  Attributes getAttributes(const std::string& path) override;
  // Uses `version` as the attributes file at `path`, whatever is on disk. `version` may be absent.
  void overrideAttributes(const std::string& path, const Version& version);

 private:
  const AttributeRules* loadRules(const std::string& path);

  const GlobalRules& globalRules_;
  std::mutex mutex_;
  std::map<std::string, RuleFile<AttributeRules>> files_;
};

}  // namespace taskdiff
