// Tree objects, and the file modes that git records.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "odb/object_store.h"
#include "platform/files.h"

namespace taskdiff {

constexpr uint32_t kTreeMode = 0040000;
constexpr uint32_t kFileMode = 0100644;
constexpr uint32_t kExecutableMode = 0100755;
constexpr uint32_t kLinkMode = 0120000;
constexpr uint32_t kGitlinkMode = 0160000;
constexpr size_t kMaxPathLength = 4095;

inline bool isRegular(uint32_t mode) { return (mode & kModeTypeMask) == kModeTypeFile; }
inline bool isSameType(uint32_t a, uint32_t b) { return (a & kModeTypeMask) == (b & kModeTypeMask); }
uint32_t canonicalizeMode(uint32_t mode);
std::string formatMode(uint32_t mode);

// What git records for a path. A mode of 0 means that the path is absent.
struct Version {
  uint32_t mode = 0;
  ObjectId id;
  bool operator==(const Version&) const = default;
};

struct PathVersion {
  std::string path;
  Version version;
};

struct TreeEntry {
  std::string_view name;
  Version version;
  [[nodiscard]] bool isTree() const { return version.mode == kTreeMode; }
};

// git's order, in which a directory sorts as if its name ended in a slash.
int compareNames(std::string_view a, bool aIsDirectory, std::string_view b, bool bIsDirectory);

// The entries point into `content`.
std::vector<TreeEntry> parseTree(HashAlgorithm algorithm, std::string_view content);
void appendTreeEntry(std::string& content, const TreeEntry& entry);

ObjectId readCommitTreeId(Job& job, ObjectStore& store, const ObjectId& commit);

}  // namespace taskdiff
