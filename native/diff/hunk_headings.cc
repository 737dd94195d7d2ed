#include "diff/hunk_headings.h"

#include <array>
#include <utility>

#include "diff/heading_tokens.h"

namespace taskdiff {
namespace {

using namespace headings;

// Consumes `open`, at least one other byte, `close` and a blank.
bool takeEnclosed(std::string_view& text, std::string_view open, char close) {
  std::string_view rest = text;
  if (!takePrefix(rest, open) || takeUntil(rest, close).empty() || skipAny(rest, kBlanks) == 0) return false;
  text = rest;
  return true;
}

Heading matchBash(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  const bool declared = takeKeyword(rest, {"function"});
  if (declared && rest.starts_with('(')) return acceptIf(trimIndent(rest.substr(1)).starts_with(')'), line);
  if (!takeName(rest)) return std::nullopt;
  if (skipAny(rest, kBlanks) > 0 && declared) return line;
  return acceptIf(takePrefix(rest, "(") && trimIndent(rest).starts_with(')'), line);
}

Heading matchCpp(std::string_view line) {
  std::string_view rest = line;
  if (takeName(rest) && takePrefix(rest, ":")) {
    skipAny(rest, kSpaces);
    const bool isLabel = rest.empty() || rest.starts_with("//") || rest.starts_with("/*");
    return acceptIf(!isLabel, line);
  }
  rest = line;
  if (takePrefix(rest, "::")) skipAny(rest, kSpaces);
  return acceptIf(startsName(rest), line);
}

Heading matchCss(std::string_view line) {
  std::string_view rest = line.substr(0, line.find_last_not_of(kSpaces) + 1);
  if (rest.empty() || rest.ends_with(':') || rest.ends_with(';')) return std::nullopt;
  if (std::string_view(":[@.#").find(rest[0]) != std::string_view::npos) rest.remove_prefix(1);
  return acceptIf(startsName(rest) || (!rest.empty() && isDigit(rest[0])), line);
}

Heading matchDeviceTree(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  if (line.find_first_of(";=") != std::string_view::npos) return std::nullopt;
  if (takePrefix(rest, "/")) return acceptIf(trimIndent(rest).starts_with('{'), line);
  takePrefix(rest, "&");
  return acceptIf(startsName(rest), line);
}

Heading matchElixir(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  return acceptIf(takeKeyword(rest, {"def", "defimpl", "defmacro", "defmodule", "defp", "defprotocol", "test"}), line);
}

Heading matchGo(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  if (line.starts_with("func")) return line;
  if (!takeKeyword(rest, {"type"})) return std::nullopt;
  size_t end = 0;
  for (const std::string_view kind : {"struct", "interface"}) {
    if (const size_t at = line.rfind(kind); at != std::string_view::npos) end = std::max(end, at + kind.size());
  }
  rest = trimIndent(line.substr(end));
  takePrefix(rest, "{");
  return acceptIf(end > 0, line.substr(0, line.size() - rest.size()));
}

Heading matchHtml(std::string_view line) {
  line = trimIndent(line);
  const bool opens =
      line.size() > 3 && (line.starts_with("<h") || line.starts_with("<H")) && line[2] >= '1' && line[2] <= '6';
  return acceptIf(opens && line.find_first_of("> \t") == 3 && line.find('>') != std::string_view::npos, line);
}

Heading matchMarkdown(std::string_view line) {
  std::string_view rest = line;
  const size_t indent = skipAny(rest, " ");
  const size_t level = skipAny(rest, "#");
  return acceptIf(indent <= 3 && level >= 1 && level <= 6 && skipAny(rest, kBlanks) > 0, line);
}

Heading matchPhp(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  if (startsWithAny(line, {"class", "enum", "interface", "trait"})) return line;
  if (takeKeyword(rest, {"abstract", "final"}) && rest.starts_with("class")) return line;
  while (takeKeyword(rest, {"abstract", "final", "private", "protected", "public", "static"})) {
  }
  return acceptIf(rest.starts_with("function"), line);
}

Heading matchPython(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  if (takeKeyword(rest, {"class"})) return line;
  takeKeyword(rest, {"async"});
  return acceptIf(takeKeyword(rest, {"def"}), line);
}

Heading matchRuby(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  return acceptIf(takeKeyword(rest, {"class", "def", "module"}), line);
}

Heading matchRust(std::string_view line) {
  std::string_view rest = line = trimIndent(line);
  if (!takeKeyword(rest, {"pub"})) takeEnclosed(rest, "pub(", ')');
  if (takeKeyword(rest, {"extern"})) {
    if (!takeEnclosed(rest, "\"", '"')) return std::nullopt;
  } else {
    takeKeyword(rest, {"async", "const", "unsafe"});
  }
  const bool isItem =
      takeKeyword(rest, {"enum", "fn", "impl", "macro_rules!", "mod", "struct", "trait", "union"}, " \t<");
  return acceptIf(isItem && rest.find(';') == std::string_view::npos, line);
}

constexpr auto kRules = std::to_array<std::pair<std::string_view, HeadingRule>>({
    {"bash", matchBash},
    {"cpp", matchCpp},
    {"csharp", matchCsharp},
    {"css", matchCss},
    {"dts", matchDeviceTree},
    {"elixir", matchElixir},
    {"golang", matchGo},
    {"html", matchHtml},
    {"java", matchJava},
    {"kotlin", matchKotlin},
    {"markdown", matchMarkdown},
    {"perl", matchPerl},
    {"php", matchPhp},
    {"python", matchPython},
    {"ruby", matchRuby},
    {"rust", matchRust},
});

constexpr auto kUnsupportedDrivers = std::to_array<std::string_view>({
    "ada",
    "bibtex",
    "fortran",
    "fountain",
    "ini",
    "matlab",
    "objc",
    "pascal",
    "r",
    "scheme",
    "swift",
    "tex",
});

}  // namespace

Heading matchDefaultHeading(std::string_view line) { return acceptIf(startsName(line) || line.starts_with('$'), line); }

std::optional<HeadingRule> findBuiltInHeadingRule(std::string_view driver) {
  for (const auto& [name, rule] : kRules) {
    if (name == driver) return rule;
  }
  return std::ranges::count(kUnsupportedDrivers, driver) > 0 ? std::optional<HeadingRule>(nullptr) : std::nullopt;
}

}  // namespace taskdiff
