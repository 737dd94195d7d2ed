// Small helpers for byte strings.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace taskdiff {

// Removes the text up to and including the first separator, and returns it without the separator.
inline std::string_view takeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

inline bool takePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

inline bool takeSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// Removes leading bytes that are in the set, and returns how many there were.
inline size_t skipAny(std::string_view& text, std::string_view set) {
  const size_t count = std::min(text.size(), text.find_first_not_of(set));
  text.remove_prefix(count);
  return count;
}

inline std::string_view getBaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

inline bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool isDigit(char c) { return c >= '0' && c <= '9'; }

// git's core.ignoreCase folds only ASCII letters.
inline char toLower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

inline bool equalsIgnoreCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, toLower, toLower);
}

inline std::string toLowerCase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), toLower);
  return lower;
}

template <typename... Parts>
void append(std::string& out, const Parts&... parts) {
  ((out += parts), ...);
}

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  append(out, parts...);
  return out;
}

// Counts in blocks whose total fits a byte, which compilers turn into wide vector code.
template <typename Predicate>
uint64_t countBytes(std::string_view text, Predicate matches) {
  constexpr size_t kBlock = 192;
  uint64_t total = 0;
  for (; text.size() >= kBlock; text.remove_prefix(kBlock)) {
    uint8_t inBlock = 0;
    for (size_t i = 0; i < kBlock; i++) inBlock += matches(static_cast<uint8_t>(text[i]));
    total += inBlock;
  }
  for (const char c : text) total += matches(static_cast<uint8_t>(c));
  return total;
}

}  // namespace taskdiff
