#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "odb/tree.h"
#include "platform/files.h"

namespace taskdiff {

struct IndexEntry {
  std::string_view path;
  FileStat stat;  // As the index stores it: see `truncateStat`.
  Version version;
  bool assumeUnchanged = false;
  bool skipWorktree = false;
  bool intentToAdd = false;
  bool unmerged = false;

  // False for an intent-to-add or unmerged entry, which only marks the path as tracked.
  [[nodiscard]] bool recordsContent() const { return !intentToAdd && !unmerged; }
  // Compares times to the nanosecond, which is stricter than git.
  [[nodiscard]] bool hasStat(const FileStat& current) const;
  [[nodiscard]] bool hasStatForGit(const FileStat& current) const;
};

// The index keeps 32 bits of each field.
FileStat truncateStat(const FileStat& stat);

using IndexRange = std::span<const IndexEntry>;

// The leading entries that lie in the directory `prefix`, which ends in a slash.
IndexRange getLeadingEntries(IndexRange entries, std::string_view prefix);

// The tracked paths, sorted and unique: a conflict's stages become one `unmerged` entry. Immutable once it is shared.
class Index {
 public:
  explicit Index(HashAlgorithm algorithm) : hashAlgorithm(algorithm) {}
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;

  // Copies the path. Throws `Unsupported` unless it sorts after the previous one.
  void add(IndexEntry entry);
  void reserve(size_t count) { entries_.reserve(count); }
  void setStat(size_t position, const FileStat& stat) { entries_[position].stat = stat; }

  [[nodiscard]] IndexRange getEntries() const { return entries_; }
  [[nodiscard]] const IndexEntry* find(std::string_view path) const;
  [[nodiscard]] bool hasSkippedEntries() const { return hasSkippedEntries_; }
  [[nodiscard]] size_t getMemoryUsage() const { return entries_.capacity() * sizeof(IndexEntry) + pathBytes_; }

  // Whether a file with `stat` has the content of `entry`. As in git, the entry is racy if its mtime is not in an
  // earlier second than the index's.
  [[nodiscard]] bool isUpToDate(const IndexEntry& entry, const FileStat& stat) const {
    return entry.stat.mtime / kNanosPerSecond < writtenAt / kNanosPerSecond && entry.hasStat(stat);
  }

  const HashAlgorithm hashAlgorithm;
  int64_t writtenAt = 0;
  // True for stat data that the addon recorded, in which no entry is racy or depends on line-ending attributes.
  bool statIsExact = false;
  uint32_t formatVersion = 2;
  // The resolve-undo extension, which a rewritten index must keep.
  std::string resolveUndo;
  // For an index made from a commit: the cache-tree extension that names the commit's own trees. The
  // entries alone may hash to other trees, which are not stored, since an index has no empty
  // directories and no unusual modes.
  std::string cacheTreeOfCommit;

 private:
  friend std::shared_ptr<Index> parseIndex(HashAlgorithm algorithm, std::string_view file);

  std::vector<IndexEntry> entries_;
  std::deque<std::string> pathBlocks_;
  size_t pathBytes_ = 0;
  bool hasSkippedEntries_ = false;
};

// Versions 2 to 4, as gitformat-index(5) describes them.
std::shared_ptr<Index> parseIndex(HashAlgorithm algorithm, std::string_view file);

// An index on disk, parsed again only when it has changed.
class IndexFile {
 public:
  std::shared_ptr<const Index> loadCurrent(HashAlgorithm algorithm, const std::string& path);
  // Avoids parsing if the file turns out to be `index`, which the addon wrote with `checksum`.
  void expectIndex(std::shared_ptr<const Index> index, const ObjectId& checksum);

 private:
  std::shared_ptr<const Index> index_;
  FileStat stat_;
  ObjectId checksum_;
  bool isStable_ = false;
  std::shared_ptr<const Index> expected_;
  ObjectId expectedChecksum_;
};

}  // namespace taskdiff
