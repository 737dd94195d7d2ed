#include "odb/tree.h"

#include <array>
#include <charconv>

#include "util/byte_reader.h"

namespace taskdiff {

uint32_t canonicalizeMode(uint32_t mode) {
  constexpr uint32_t kOwnerExecute = 0100;
  if (isRegular(mode)) return (mode & kOwnerExecute) != 0 ? kExecutableMode : kFileMode;
  if (isSameType(mode, kLinkMode)) return kLinkMode;
  return isSameType(mode, kTreeMode) ? kTreeMode : kGitlinkMode;
}

std::string formatMode(uint32_t mode) {
  std::array<char, 12> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), mode, 8).ptr};
}

int compareNames(std::string_view a, bool aIsDirectory, std::string_view b, bool bIsDirectory) {
  const size_t shared = std::min(a.size(), b.size());
  if (const int order = std::memcmp(a.data(), b.data(), shared); order != 0) return order;
  const auto getNextByte = [shared](std::string_view name, bool isDirectory) -> int {
    if (name.size() > shared) return static_cast<uint8_t>(name[shared]);
    return isDirectory ? '/' : 0;
  };
  return getNextByte(a, aIsDirectory) - getNextByte(b, bIsDirectory);
}

std::vector<TreeEntry> parseTree(HashAlgorithm algorithm, std::string_view content) {
  std::vector<TreeEntry> entries;
  for (ByteReader reader(content, "tree"); reader.getRemainingSize() > 0;) {
    const std::string_view digits = reader.readUntil(' ');
    uint32_t mode = 0;
    if (digits.empty() || std::from_chars(digits.begin(), digits.end(), mode, 8).ptr != digits.end())
      reader.throwCorrupt();
    const std::string_view name = reader.readUntil('\0');
    const TreeEntry entry{
        name, {canonicalizeMode(mode), ObjectId::fromRaw(algorithm, reader.readBytes(getHashSize(algorithm)))}};
    const bool inOrder =
        entries.empty() || compareNames(entries.back().name, entries.back().isTree(), name, entry.isTree()) < 0;
    if (!inOrder || name.empty() || name.find('/') != std::string_view::npos) reader.throwCorrupt();
    entries.push_back(entry);
  }
  return entries;
}

void appendTreeEntry(std::string& content, const TreeEntry& entry) {
  append(content, formatMode(entry.version.mode), ' ', entry.name, '\0', entry.version.id.getRawBytes());
}

ObjectId readCommitTreeId(Job& job, ObjectStore& store, const ObjectId& commit) {
  const Object object = store.read(job, commit, GIT_OBJECT_COMMIT);
  ByteReader reader(object.getContent(), "commit");
  const auto tree = reader.readUntil(' ') == "tree" ? ObjectId::fromHex(reader.readUntil('\n')) : std::nullopt;
  if (!tree) reader.throwCorrupt();
  return *tree;
}

}  // namespace taskdiff
