#include "index/ignore_case.h"

#include "util/text.h"

namespace taskdiff {
namespace {

// All the entries agree before `position`, so they are sorted by the byte there.
IndexRange filterByByte(IndexRange entries, size_t position, char requested) {
  const auto getByte = [&](const IndexEntry& entry) -> int {
    return position < entry.path.size() ? static_cast<uint8_t>(entry.path[position]) : -1;
  };
  const int byte = static_cast<uint8_t>(requested);
  if (getByte(entries.front()) == getByte(entries.back()))
    return getByte(entries.front()) == byte ? entries : IndexRange{};
  const auto found = std::ranges::equal_range(entries, byte, {}, getByte);
  return {found.begin(), found.end()};
}

}  // namespace

// Narrowing the sorted index byte by byte needs no table, which each new index would have to build.
std::vector<IndexRange> findPrefixIgnoreCase(const Index& index, std::string_view prefix) {
  std::vector<IndexRange> ranges;
  std::vector<IndexRange> narrowed;
  if (!index.getEntries().empty()) ranges.push_back(index.getEntries());
  for (size_t i = 0; i < prefix.size() && !ranges.empty(); i++) {
    const auto addMatches = [&](IndexRange range, char byte) {
      if (const IndexRange found = filterByByte(range, i, byte); !found.empty()) narrowed.push_back(found);
    };
    const char lower = toLower(prefix[i]);
    for (const IndexRange range : ranges) {
      if (isLetter(lower)) addMatches(range, static_cast<char>(lower - 'a' + 'A'));
      addMatches(range, lower);
    }
    ranges.swap(narrowed);
    narrowed.clear();
  }
  return ranges;
}

const IndexEntry* findPathIgnoreCase(const Index& index, std::string_view path) {
  const IndexEntry* last = nullptr;
  for (const IndexRange range : findPrefixIgnoreCase(index, path)) {
    if (range.front().path.size() == path.size()) last = range.data();
  }
  return last;
}

bool detectCaseFolding(const DirectoryHandle& root) {
  constexpr const char* kCaseVariant = ".GIT";
  if (!statAt(root, kCaseVariant).exists()) return false;
  const DirectoryHandle directory = openDirectory(root, ".");
  if (!directory) return false;
  bool isListed = false;
  listDirectory(directory, [&](std::string_view name, bool) { isListed |= name == kCaseVariant; });
  return !isListed;
}

}  // namespace taskdiff
