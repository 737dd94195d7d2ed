// Parses the files of gitattributes(5), and resolves the attributes of a path.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "filter/pattern.h"
#include "util/settings.h"

namespace taskdiff {

struct Assignment {
  enum class State : uint8_t { Unspecified, Set, Unset, Value };
  std::string name;
  State state = State::Unspecified;
  std::string value;
};

// One attributes file.
struct AttributeRules {
  struct Rule {
    Pattern pattern;
    std::vector<Assignment> assignments;
  };
  struct Macro {
    std::string name;
    std::vector<Assignment> assignments;
  };

  explicit AttributeRules(std::string_view text);

  std::vector<Rule> rules;
  std::vector<Macro> macros;
  // Whether the file may request a conversion that only git can make, and that needs no config.
  bool mayRequireGit;
};

// A file that applies to a path, and the length of its directory's prefix in that path.
struct AttributeLayer {
  const AttributeRules* rules;
  size_t prefixLength;
};

enum class LineEndings : uint8_t { Keep, Convert, ConvertIfText };
enum class Binary : uint8_t { Detect, Yes, No };
enum class MergeRule : uint8_t { ByLines, Never, ByDriver };

// The attributes of one path, with config applied.
struct Attributes {
  LineEndings lineEndings = LineEndings::Keep;
  bool checksOutCrlf = false;
  // The name of the attribute that requests a conversion that only git can make, or null.
  const char* gitOnlyConversion = nullptr;
  bool usesLfs = false;
  Binary binary = Binary::Detect;
  std::string diffDriver;
  MergeRule merge = MergeRule::ByLines;
};

// Returns the `diff.<driver>.binary` setting.
Binary getBinaryRule(std::string_view driver, const Settings& settings);

// `layers` are in order of increasing precedence.
Attributes resolveAttributes(const std::vector<AttributeLayer>& layers, const std::string& path,
                             const Settings& settings);

}  // namespace taskdiff
