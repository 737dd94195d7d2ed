#pragma once

#include <string>
#include <string_view>

namespace taskdiff {

// One pattern of gitignore(5), which attribute files use too.
class Pattern {
 public:
  // The text has no leading "!".
  explicit Pattern(std::string_view text);

  // `path` is relative to the pattern's file, and `name` is its last component. Both must be NUL-terminated.
  [[nodiscard]] bool matches(std::string_view path, std::string_view name, bool isDirectory, bool ignoreCase) const;
  [[nodiscard]] bool mayMatchBelow(std::string_view prefix) const;

 private:
  [[nodiscard]] bool matchesIgnoreCase(std::string_view subject) const;

  std::string glob_;
  // The lengths of the glob's literal prefix and suffix, which reject most paths without a call to wildmatch.
  size_t prefixLength_;
  size_t suffixLength_ = 0;
  bool directoryOnly_;
  bool anchored_;
};

// If `isPath`, only `**` matches a slash.
bool matchesGlob(const std::string& glob, const char* subject, bool isPath, bool ignoreCase = false);

// Consumes the next line of a rule file, and returns it without its terminator. As in git, a NUL truncates it.
std::string_view takeRuleLine(std::string_view& text);

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace taskdiff
