#include "diff/source.h"

#include "diff/hunk_headings.h"

namespace taskdiff {

Content Source::read(Side& side) {
  if (!side.exists()) return {};
  if (side.version.mode == kGitlinkMode)
    return Content(concat("Subproject commit ", side.version.id.toHex(), side.dirty ? "-dirty\n" : "\n"));
  return Content(context.readBlob(side.version.id));
}

Attributes Source::getDiffAttributes(const Side& side) {
  const Settings& settings = context.settings;
  Attributes attributes = isRegular(side.version.mode) ? getAttributes(side.path) : Attributes{};
  if (!settings.configuredDrivers.contains(kDefaultDriver)) return attributes;
  // `diff` and `-diff` count as drivers. A name that neither git nor config defines does not.
  const bool hasDriver = attributes.binary != Binary::Detect ||
                         settings.configuredDrivers.contains(attributes.diffDriver) ||
                         findBuiltInHeadingRule(attributes.diffDriver).has_value();
  if (!hasDriver) {
    attributes.diffDriver = kDefaultDriver;
    attributes.binary = getBinaryRule(kDefaultDriver, settings);
  }
  return attributes;
}

bool hasBinaryPrefix(const Content& content) {
  constexpr size_t kBytesSearchedForNul = 8000;
  bool containsNul = false;
  content.forEachChunk([&](std::string_view first) {
    containsNul = first.substr(0, kBytesSearchedForNul).find('\0') != std::string_view::npos;
    return false;
  });
  return containsNul;
}

bool isBinary(const Content& content, Binary rule, const Settings& settings) {
  if (rule != Binary::Detect) return rule == Binary::Yes;
  return content.size() > settings.bigFileThreshold || hasBinaryPrefix(content);
}

}  // namespace taskdiff
