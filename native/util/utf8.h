#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace taskdiff {

// Consumes the first code point. Returns nullopt, and consumes nothing, if git considers it invalid UTF-8.
inline std::optional<uint32_t> takeCodePoint(std::string_view& text) {
  if (text.empty()) return std::nullopt;
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = lead < 0x80 ? 1 : std::countl_one(lead);
  if ((lead >= 0x80 && length == 1) || length > 4 || length > text.size()) return std::nullopt;

  uint32_t code = length == 1 ? lead : lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (c & 0x3f);
  }
  const size_t shortest = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  const bool isSurrogate = code >= 0xd800 && code <= 0xdfff;
  if (length != shortest || isSurrogate || code == 0xfffe || code == 0xffff || code > 0x10ffff) return std::nullopt;
  text.remove_prefix(length);
  return code;
}

}  // namespace taskdiff
