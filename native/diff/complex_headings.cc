// The hunk headings of C#, Java, Kotlin and Perl.
#include <array>

#include "diff/heading_tokens.h"

namespace taskdiff::headings {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
constexpr std::string_view kLowerCase = "abcdefghijklmnopqrstuvwxyz";

bool isOneOf(char c, std::string_view set) { return set.find(c) != kNotFound; }

std::string_view trimEnd(std::string_view text) { return text.substr(0, text.find_last_not_of(kBlanks) + 1); }

// Whether one of `keywords` follows any number of words that consist of `letters`.
bool hasDeclarationKeyword(std::string_view rest, std::string_view letters,
                           std::initializer_list<std::string_view> keywords) {
  while (!takeKeyword(rest, keywords)) {
    if (skipAny(rest, letters) == 0 || skipAny(rest, kBlanks) == 0) return false;
  }
  return true;
}

// Returns an empty string if `line` has no parameter list, or is a statement.
std::string_view getTextBeforeParameters(std::string_view line) {
  const size_t open = line.find('(');
  return open == kNotFound || line.find(';', open) != kNotFound ? "" : trimEnd(line.substr(0, open));
}

bool isJavaMethod(std::string_view line) {
  std::string_view rest = getTextBeforeParameters(line);
  const size_t lastBlank = rest.find_last_of(kBlanks);
  if (lastBlank == kNotFound) return false;
  std::string_view name = rest.substr(lastBlank + 1);
  if (!takeName(name) || !name.empty()) return false;
  const auto isInType = [](char c) { return isLetter(c) || isDigit(c) || isOneOf(c, "_[]?&<>.,"); };
  for (rest = rest.substr(0, lastBlank); !rest.empty(); skipAny(rest, kBlanks)) {
    const std::string_view type = rest.substr(0, rest.find_first_of(kBlanks));
    if (!(startsName(type) || isOneOf(type[0], "<>&")) || !std::ranges::all_of(type, isInType)) return false;
    rest.remove_prefix(type.size());
  }
  return true;
}

bool hasStatementWord(std::string_view line) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"case", "catch", "default", "do", "else", "fixed", "for", "foreach", "if",
                                       "lock", "new", "return", "switch", "throw", "using", "while"});
  for (; !line.empty(); skipAny(line, kBlanks)) {
    if (std::ranges::count(kWords, line.substr(0, line.find_first_of(" \t("))) > 0) return true;
    line.remove_prefix(std::min(line.size(), line.find_first_of(kBlanks)));
  }
  return false;
}

// An NFA for C# words, such as `List<int, T>[]`. A `>` may or may not end a word's type arguments, so it tracks all
// possible states simultaneously.
struct WordReader {
  bool atStart = false;
  bool inName = false;
  bool atArguments = false;
  bool inArguments = false;
  bool afterArguments = false;

  [[nodiscard]] bool isComplete() const { return inName || afterArguments; }

  [[nodiscard]] WordReader consumeByte(char c, IsAlphanumeric isAlphanumeric) const {
    const bool isPlain = isAlphanumeric(c) || isOneOf(c, "[]@_");
    return {.inName = (atStart || isComplete()) && (isPlain || c == '.'),
            .atArguments = inName && c == '<',
            .inArguments = (atArguments || inArguments) && (isPlain || isOneOf(c, ", \t<>")),
            .afterArguments = inArguments && c == '>'};
  }
};

// A method or a property starts with two words or more.
Heading matchCsharpMember(std::string_view line, IsAlphanumeric isAlphanumeric) {
  const size_t methodNameEnd = getTextBeforeParameters(line).size();
  const size_t earliestPropertyEnd = line.find_last_of(";=:,()") + 1;
  WordReader first{.atStart = true};
  WordReader later;
  for (size_t end = 1; end <= line.size(); end++) {
    const char c = line[end - 1];
    const bool isBetweenWords = isOneOf(c, kBlanks) && (first.isComplete() || later.isComplete() || later.atStart);
    first = first.consumeByte(c, isAlphanumeric);
    later = later.consumeByte(c, isAlphanumeric);
    later.atStart = isBetweenWords;
    if (later.isComplete() && (end == methodNameEnd || end >= earliestPropertyEnd)) return line;
  }
  return std::nullopt;
}

// Whether `rest` has at most an opening brace and a comment.
bool opensPerlBlock(std::string_view rest) {
  if (takePrefix(rest, "{")) skipAny(rest, kBlanks);
  return rest.empty() || rest.starts_with('#');
}

// Like `opensPerlBlock`, after any attributes.
bool opensPerlSub(std::string_view rest) {
  if (rest.starts_with(':')) rest.remove_prefix(std::min(rest.size(), rest.find_first_of(";#")));
  return opensPerlBlock(rest);
}

// For a sub with a prototype, git shows only the prototype.
Heading matchPerlSub(std::string_view line, IsAlphanumeric isAlphanumeric) {
  std::string_view named = line;
  if (!takePrefix(named, "sub ")) return std::nullopt;
  const auto isInName = [&](char c) { return isAlphanumeric(c) || isOneOf(c, "_':"); };
  const std::string_view name = named.substr(0, std::ranges::find_if_not(named, isInName) - named.begin());
  if (name.empty()) return std::nullopt;
  const std::string_view rest = trimIndent(named.substr(name.size()));
  const std::string_view prototype = rest.substr(0, rest.starts_with('(') ? rest.find(')') + 1 : 0);
  if (opensPerlSub(trimIndent(rest.substr(prototype.size())))) return prototype.empty() ? line : prototype;
  // A colon in the name may have begun the attributes.
  const size_t colon = name.find(':', 1);
  return acceptIf(colon != kNotFound && opensPerlSub(named.substr(colon)), line);
}

}  // namespace

Heading matchCsharp(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  if (hasStatementWord(line)) return std::nullopt;
  if (takeKeyword(rest, {"namespace"})) return line;
  while (takeKeyword(
      rest, {"abstract", "internal", "partial", "private", "protected", "public", "sealed", "static", "unsafe"})) {
  }
  return takeKeyword(rest, {"class", "enum", "interface", "record", "struct"})
             ? line
             : matchInAnyLocale(line, matchCsharpMember);
}

Heading matchJava(std::string_view line) {
  line = trimIndent(line);
  if (startsWithAny(line, {"catch", "do", "for", "if", "instanceof", "new", "return", "switch", "throw", "while"}))
    return std::nullopt;
  return acceptIf(hasDeclarationKeyword(line, concat(kLowerCase, '-'), {"class", "enum", "interface", "record"}) ||
                      isJavaMethod(line),
                  line);
}

Heading matchKotlin(std::string_view line) {
  line = trimIndent(line);
  return acceptIf(hasDeclarationKeyword(line, kLowerCase, {"class", "fun", "interface"}), line);
}

Heading matchPerl(std::string_view line) {
  std::string_view rest = line;
  if (line.starts_with("package ")) return line;
  if (takePrefix(rest, "=head")) return acceptIf(rest.size() > 1 && isDigit(rest[0]) && rest[1] == ' ', line);
  for (const std::string_view block : {"AUTOLOAD", "BEGIN", "CHECK", "DESTROY", "END", "INIT", "UNITCHECK"}) {
    if (takePrefix(rest, block)) return acceptIf(opensPerlBlock(trimIndent(rest)), block);
  }
  return matchInAnyLocale(line, matchPerlSub);
}

}  // namespace taskdiff::headings
