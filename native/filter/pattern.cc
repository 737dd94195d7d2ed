#include "filter/pattern.h"

#include "util/failure.h"
#include "util/text.h"

// Declared here, because libgit2's header for it includes all of libgit2's internals.
extern "C" int wildmatch(const char* pattern, const char* text, unsigned int flags);

namespace taskdiff {
namespace {

constexpr unsigned kIgnoreCase = 1;
constexpr unsigned kSlashIsSpecial = 2;
// This wildmatch backtracks, and cannot be cancelled.
constexpr size_t kMaxStarGroups = 8;

size_t countStarGroups(std::string_view glob) {
  size_t groups = 0;
  for (size_t i = 0; i < glob.size(); i++) groups += glob[i] == '*' && (i == 0 || glob[i - 1] != '*') ? 1 : 0;
  return groups;
}

}  // namespace

Pattern::Pattern(std::string_view text)
    : directoryOnly_(takeSuffix(text, "/")), anchored_(text.find('/') != std::string_view::npos) {
  takePrefix(text, "/");
  glob_ = text;
  prefixLength_ = std::min(text.size(), text.find_first_of("*?[\\"));
  // The slash of "**/" need not be in the path, so the suffix stops at slashes too.
  if (prefixLength_ < text.size()) suffixLength_ = text.size() - text.find_last_of("*?[]\\/") - 1;
}

bool Pattern::matches(std::string_view path, std::string_view name, bool isDirectory, bool ignoreCase) const {
  if (directoryOnly_ && !isDirectory) return false;
  const std::string_view subject = anchored_ ? path : name;
  if (ignoreCase) return matchesIgnoreCase(subject);
  const std::string_view glob = glob_;
  if (prefixLength_ == glob.size()) return subject == glob;
  if (!subject.ends_with(glob.substr(glob.size() - suffixLength_)) ||
      !subject.starts_with(glob.substr(0, prefixLength_))) {
    return false;
  }
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the caller promises the NUL.
  return matchesGlob(glob_, subject.data(), anchored_);
}

bool Pattern::mayMatchBelow(std::string_view prefix) const {
  const size_t length = std::min(prefixLength_, prefix.size());
  return !anchored_ || equalsIgnoreCase(prefix.substr(0, length), std::string_view(glob_).substr(0, length));
}

bool Pattern::matchesIgnoreCase(std::string_view subject) const {
  const std::string_view glob = glob_;
  if (prefixLength_ == glob.size()) return equalsIgnoreCase(subject, glob);
  if (subject.size() < suffixLength_ ||
      !equalsIgnoreCase(subject.substr(subject.size() - suffixLength_), glob.substr(glob.size() - suffixLength_)) ||
      !equalsIgnoreCase(subject.substr(0, prefixLength_), glob.substr(0, prefixLength_))) {
    return false;
  }
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the caller promises the NUL.
  return matchesGlob(glob_, subject.data(), anchored_, true);
}

bool matchesGlob(const std::string& glob, const char* subject, bool isPath, bool ignoreCase) {
  if (countStarGroups(glob) > kMaxStarGroups) throwUnsupported(concat("the pattern ", glob, " has too many wildcards"));
  return wildmatch(glob.c_str(), subject, (isPath ? kSlashIsSpecial : 0) | (ignoreCase ? kIgnoreCase : 0)) == 0;
}

std::string_view takeRuleLine(std::string_view& text) {
  std::string_view line = takeUntil(text, '\n');
  takeSuffix(line, "\r");
  return takeUntil(line, '\0');
}

}  // namespace taskdiff
