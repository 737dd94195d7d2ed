// The model of a change, from which patch, stat, counts and the structured list are derived.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "diff/capped_text.h"
#include "scan/directory.h"

namespace taskdiff {

struct Side {
  std::string path;
  Version version;
  // Set if the content is in a working file. Its id is computed lazily.
  DiskEntry* file = nullptr;
  bool idKnown = true;
  // For a gitlink: it has uncommitted changes, or its commit is not the one in the index.
  bool dirty = false;
  bool unstagedGitlink = false;

  [[nodiscard]] bool exists() const { return version.mode != 0; }
};

// The differences between two contents. It depends on no path, so it can be cached.
struct Comparison {
  bool fromBinary = false;
  bool toBinary = false;
  uint64_t fromSize = 0;
  uint64_t toSize = 0;
  uint64_t added = 0;
  uint64_t deleted = 0;
  // Absent if only counts were requested. A type change has deleting `hunks`, followed by `addingHunks`.
  std::optional<CappedText> hunks;
  std::optional<CappedText> addingHunks;
  // Whether the hunks of binary content are a binary patch. Otherwise they are empty.
  bool forApply = false;

  [[nodiscard]] bool isBinary() const { return fromBinary || toBinary; }
  [[nodiscard]] size_t getMemoryUsage() const {
    return sizeof(*this) + (hunks ? hunks->getText().capacity() : 0) +
           (addingHunks ? addingHunks->getText().capacity() : 0);
  }
};

// In the order of `statuses` in src/backends/native/differ.ts.
enum class Status : uint8_t { Added, Modified, Deleted, Renamed, Copied };

struct Change {
  Side from;
  Side to;
  Status status = Status::Modified;
  int similarityPercent = 0;
  std::shared_ptr<const Comparison> comparison;

  [[nodiscard]] bool changesType() const {
    return from.exists() && to.exists() && !isSameType(from.version.mode, to.version.mode);
  }
  [[nodiscard]] bool movesContent() const { return status == Status::Renamed || status == Status::Copied; }
  // If true, only a comparison of the content can show a change.
  [[nodiscard]] bool keepsNameAndMode() const {
    return status == Status::Modified && from.version.mode == to.version.mode;
  }
  [[nodiscard]] bool isKnownUnchanged() const {
    return !movesContent() && to.idKnown && from.version == to.version && !to.dirty;
  }
};

// Appends the change from `from` to `to`, unless they are known to be equal.
void addChange(std::vector<Change>& changes, const Version& from, Side to);

// Swaps the sides of each change. Must precede rename detection.
void reverseChanges(std::vector<Change>& changes);

}  // namespace taskdiff
