#include "filter/attribute_rules.h"

#include <map>
#include <optional>

#include "util/quoting.h"
#include "util/text.h"

namespace taskdiff {
namespace {

using State = Assignment::State;
constexpr std::string_view kBlanks = " \t\r";
constexpr size_t kMaxLineLength = 2047;

std::string_view takeWord(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

bool isValidName(std::string_view name) {
  const auto isAllowed = [](char c) { return isLetter(c) || isDigit(c) || c == '-' || c == '.' || c == '_'; };
  return !name.empty() && name.front() != '-' && !name.starts_with("builtin_") && std::ranges::all_of(name, isAllowed);
}

// Returns nullopt if any name is invalid, since git then ignores the line.
std::optional<std::vector<Assignment>> parseAssignments(std::string_view text) {
  std::vector<Assignment> assignments;
  for (skipAny(text, kBlanks); !text.empty(); skipAny(text, kBlanks)) {
    std::string_view word = takeWord(text);
    State state = word.find('=') == std::string_view::npos ? State::Set : State::Value;
    if (takePrefix(word, "-")) {
      state = State::Unset;
    } else if (takePrefix(word, "!")) {
      state = State::Unspecified;
    }
    const std::string_view name = takeUntil(word, '=');
    if (!isValidName(name)) return std::nullopt;
    assignments.push_back({std::string(name), state, std::string(state == State::Value ? word : "")});
  }
  return assignments;
}

// Assignments are added in order of decreasing precedence, so the first one for each name wins.
class AssignmentResolver {
 public:
  explicit AssignmentResolver(const std::vector<AttributeLayer>& layers) : layers_(layers) {}

  void addAssignments(const std::vector<Assignment>& assignments) {
    // An explicit stack, because a chain of macros can be as long as its file.
    std::vector<const Assignment*> pending;
    const auto pushAssignments = [&](const std::vector<Assignment>& more) {
      for (const Assignment& assignment : more) pending.push_back(&assignment);
    };
    pushAssignments(assignments);
    while (!pending.empty()) {
      const Assignment& assignment = *pending.back();
      pending.pop_back();
      if (!resolved_.emplace(assignment.name, &assignment).second || assignment.state != State::Set) continue;
      if (const AttributeRules::Macro* macro = findMacro(assignment.name)) pushAssignments(macro->assignments);
    }
  }

  const Assignment& operator[](std::string_view name) const {
    static const auto* const unspecified = new Assignment;
    const auto found = resolved_.find(name);
    return found == resolved_.end() ? *unspecified : *found->second;
  }

 private:
  [[nodiscard]] const AttributeRules::Macro* findMacro(std::string_view name) const {
    static const auto* const builtIn = new AttributeRules("[attr]binary -diff -merge -text");
    for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
      // A file in a subdirectory may not define macros.
      if (layer->prefixLength > 0) continue;
      for (auto macro = layer->rules->macros.rbegin(); macro != layer->rules->macros.rend(); ++macro) {
        if (macro->name == name) return &*macro;
      }
    }
    return name == "binary" ? builtIn->macros.data() : nullptr;
  }

  const std::vector<AttributeLayer>& layers_;
  std::map<std::string_view, const Assignment*> resolved_;
};

std::optional<LineEndings> parseLineEndings(const Assignment& text) {
  if (text.state == State::Set || text.value == "input") return LineEndings::Convert;
  if (text.state == State::Unset) return LineEndings::Keep;
  if (text.value == "auto") return LineEndings::ConvertIfText;
  return std::nullopt;
}

void resolveLineEndings(const AssignmentResolver& resolved, const Settings& settings, Attributes& attributes) {
  const Assignment& text = parseLineEndings(resolved["text"]) ? resolved["text"] : resolved["crlf"];
  const std::string& eol = resolved["eol"].value;
  const bool hasEol = eol == "lf" || eol == "crlf";
  const LineEndings byConfig = settings.convertByDefault ? LineEndings::ConvertIfText : LineEndings::Keep;
  attributes.lineEndings = parseLineEndings(text).value_or(hasEol ? LineEndings::Convert : byConfig);
  attributes.checksOutCrlf = attributes.lineEndings != LineEndings::Keep &&
                             (hasEol ? eol == "crlf" : settings.crlfByDefault && text.value != "input");
}

}  // namespace

AttributeRules::AttributeRules(std::string_view text)
    : mayRequireGit(text.find("ident") != std::string_view::npos ||
                    text.find("working-tree-encoding") != std::string_view::npos) {
  takePrefix(text, kByteOrderMark);
  while (!text.empty()) {
    std::string_view line = takeRuleLine(text);
    if (line.size() > kMaxLineLength) continue;
    skipAny(line, kBlanks);
    if (line.empty() || line.front() == '#') continue;

    const std::optional<std::string> quoted = takeQuoted(line);
    std::string_view subject = quoted ? *quoted : takeWord(line);
    auto assignments = parseAssignments(line);
    if (!assignments || subject.starts_with('!')) continue;
    if (subject != "[attr]" && takePrefix(subject, "[attr]")) {
      if (isValidName(subject)) macros.push_back({std::string(subject), std::move(*assignments)});
    } else {
      rules.push_back({Pattern(subject), std::move(*assignments)});
    }
  }
}

Binary getBinaryRule(std::string_view driver, const Settings& settings) {
  if (settings.binaryDrivers.contains(driver)) return Binary::Yes;
  return settings.textDrivers.contains(driver) ? Binary::No : Binary::Detect;
}

Attributes resolveAttributes(const std::vector<AttributeLayer>& layers, const std::string& path,
                             const Settings& settings) {
  AssignmentResolver resolved(layers);
  const std::string_view name = getBaseName(path);
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    const std::string_view relative = std::string_view(path).substr(layer->prefixLength);
    for (auto rule = layer->rules->rules.rbegin(); rule != layer->rules->rules.rend(); ++rule) {
      if (rule->pattern.matches(relative, name, false, settings.ignoreCase)) resolved.addAssignments(rule->assignments);
    }
  }

  Attributes attributes;
  resolveLineEndings(resolved, settings, attributes);
  const Assignment& encoding = resolved["working-tree-encoding"];
  if (resolved["ident"].state == State::Set) attributes.gitOnlyConversion = "ident";
  if (encoding.state == State::Set || !encoding.value.empty()) attributes.gitOnlyConversion = "working-tree-encoding";
  if (settings.filters.contains(resolved["filter"].value)) attributes.gitOnlyConversion = "filter";
  attributes.usesLfs = resolved["filter"].value == "lfs" && settings.filters.contains("lfs");

  const Assignment& diff = resolved["diff"];
  attributes.diffDriver = diff.value;
  attributes.binary = getBinaryRule(diff.value, settings);
  if (diff.state == State::Unset) attributes.binary = Binary::Yes;
  if (diff.state == State::Set) attributes.binary = Binary::No;

  const Assignment& merge = resolved["merge"];
  if (merge.state == State::Unset) attributes.merge = MergeRule::Never;
  if (merge.state == State::Value) attributes.merge = MergeRule::ByDriver;
  return attributes;
}

}  // namespace taskdiff
