// Tokenizing helpers for the hunk heading rules.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "util/failure.h"
#include "util/text.h"

namespace taskdiff::headings {

using Heading = std::optional<std::string_view>;
constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kSpaces = " \t\r\v\f";

inline Heading acceptIf(bool matches, std::string_view line) { return matches ? Heading(line) : std::nullopt; }
inline bool startsName(std::string_view text) { return !text.empty() && (isLetter(text[0]) || text[0] == '_'); }

inline std::string_view trimIndent(std::string_view line) {
  skipAny(line, kBlanks);
  return line;
}

inline bool takeName(std::string_view& text) {
  if (!startsName(text)) return false;
  while (startsName(text) || (!text.empty() && isDigit(text[0]))) text.remove_prefix(1);
  return true;
}

// Consumes one of `words` and the `separators` after it, of which there must be at least one.
inline bool takeKeyword(std::string_view& text, std::initializer_list<std::string_view> words,
                        std::string_view separators = kBlanks) {
  for (const std::string_view word : words) {
    std::string_view rest = text;
    if (takePrefix(rest, word) && skipAny(rest, separators) > 0) {
      text = rest;
      return true;
    }
  }
  return false;
}

inline bool startsWithAny(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

// For a rule whose identifiers may contain any letter. Which non-ASCII bytes are letters depends on git's locale.
using IsAlphanumeric = bool (*)(char);
inline Heading matchInAnyLocale(std::string_view line, Heading (*rule)(std::string_view, IsAlphanumeric)) {
  const Heading heading = rule(line, [](char c) { return isLetter(c) || isDigit(c); });
  if (heading != rule(line, [](char c) { return isLetter(c) || isDigit(c) || (c & 0x80) != 0; }))
    throwUnsupported("a hunk heading depends on the locale");
  return heading;
}

// Defined in complex_headings.cc.
Heading matchCsharp(std::string_view line);
Heading matchJava(std::string_view line);
Heading matchKotlin(std::string_view line);
Heading matchPerl(std::string_view line);

}  // namespace taskdiff::headings
