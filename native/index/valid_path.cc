#include "index/valid_path.h"

#include "util/text.h"
#include "util/utf8.h"

namespace taskdiff {
namespace {

// HFS+ ignores the zero-width joiners and the directional formatting characters.
bool isInvisibleOnHfs(uint32_t code) {
  return (code >= 0x200c && code <= 0x200f) || (code >= 0x202a && code <= 0x202e) ||
         (code >= 0x206a && code <= 0x206f) || code == 0xfeff;
}

// git reads the name only as far as it is valid UTF-8.
bool isReservedOnHfs(std::string_view part, bool isLink) {
  if (part.front() != '.' && static_cast<uint8_t>(part.front()) < 0x80) return false;
  std::string visible;
  while (const std::optional<uint32_t> code = takeCodePoint(part)) {
    if (isInvisibleOnHfs(*code)) continue;
    if (*code >= 0x80) return false;
    visible += toLower(static_cast<char>(*code));
  }
  return visible == ".git" || (isLink && visible == ".gitmodules");
}

// NTFS drops a stream name, and then trailing dots and spaces.
std::string_view normalizeNtfsName(std::string_view name) {
  name = takeUntil(name, ':');
  return name.substr(0, name.find_last_not_of(". ") + 1);
}

// Short names are eight characters: a stem, a tilde and a number.
bool isShortNameOfGitmodules(std::string_view name) {
  const size_t tilde = name.find('~');
  if (name.size() != 8 || tilde > 6 || name[tilde + 1] == '0') return false;
  const std::string_view stem = name.substr(0, tilde);
  if (!std::ranges::all_of(name.substr(tilde + 1), isDigit)) return false;
  if (equalsIgnoreCase(stem, "gitmod")) return name[7] <= '4';
  return equalsIgnoreCase(stem, std::string_view("gi7eba").substr(0, tilde));
}

bool isReservedOnNtfs(std::string_view part, bool isLink) {
  while (!part.empty()) {
    const std::string_view rest = normalizeNtfsName(part);
    if (isLink && (equalsIgnoreCase(rest, ".gitmodules") || isShortNameOfGitmodules(rest))) return true;
    const std::string_view name = normalizeNtfsName(takeUntil(part, '\\'));
    if (equalsIgnoreCase(name, ".git") || equalsIgnoreCase(name, "git~1")) return true;
  }
  return false;
}

}  // namespace

bool isValidPath(std::string_view path, bool isLink, bool protectNtfs, bool protectHfs) {
  if (path.empty() || path.ends_with('/')) return false;
  while (!path.empty()) {
    const std::string_view part = takeUntil(path, '/');
    if (part.empty() || part == "." || part == ".." || equalsIgnoreCase(part, ".git")) return false;
    if (isLink && equalsIgnoreCase(part, ".gitmodules")) return false;
    if (protectHfs && isReservedOnHfs(part, isLink)) return false;
    if (protectNtfs && isReservedOnNtfs(part, isLink && path.empty())) return false;
  }
  return true;
}

}  // namespace taskdiff
