#include "util/quoting.h"

#include <charconv>

#include "util/text.h"

namespace taskdiff {
namespace {

constexpr std::string_view kEscaped = "\a\b\t\n\v\f\r\"\\";
constexpr std::string_view kEscapes = "abtnvfr\"\\";

}  // namespace

std::string quotePath(std::string_view path, bool escapeNonAscii) {
  const auto needsEscape = [escapeNonAscii](uint8_t c) {
    return c < ' ' || c == '"' || c == '\\' || c == 0x7f || (c > 0x7f && escapeNonAscii);
  };
  if (std::ranges::none_of(path, needsEscape)) return std::string(path);

  std::string quoted = "\"";
  for (const char c : path) {
    const auto byte = static_cast<uint8_t>(c);
    if (!needsEscape(byte)) {
      quoted += c;
    } else if (const size_t named = kEscaped.find(c); named != std::string_view::npos) {
      append(quoted, '\\', kEscapes[named]);
    } else {
      quoted += '\\';
      for (const int shift : {6, 3, 0}) quoted += static_cast<char>('0' + (byte >> shift & 7));
    }
  }
  return quoted + '"';
}

std::optional<std::string> takeQuoted(std::string_view& text) {
  std::string_view rest = text;
  if (!takePrefix(rest, "\"")) return std::nullopt;
  std::string value;
  while (!takePrefix(rest, "\"")) {
    const bool escaped = takePrefix(rest, "\\");
    if (rest.empty()) return std::nullopt;
    const size_t named = kEscapes.find(rest.front());
    if (!escaped || named != std::string_view::npos) {
      value += escaped ? kEscaped[named] : rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const std::string_view digits = rest.substr(0, 3);
    uint8_t byte = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), byte, 8);
    if (error != std::errc{} || end - digits.begin() != 3) return std::nullopt;
    value += static_cast<char>(byte);
    rest.remove_prefix(3);
  }
  text = rest;
  return value;
}

}  // namespace taskdiff
