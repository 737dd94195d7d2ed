#include "index/index.h"

#include <algorithm>

#include "index/index_format.h"
#include "platform/file_clock.h"
#include "util/byte_reader.h"

namespace taskdiff {
namespace {

constexpr size_t kPathBlockSize = 32768;
constexpr uint64_t kMaxIndexSize = uint64_t{1} << 30;

int64_t readTime(ByteReader& reader) {
  const int64_t seconds = reader.readNumber<uint32_t>();
  return seconds * kNanosPerSecond + reader.readNumber<uint32_t>();
}

// Returns the entry's flags.
uint16_t readFixedFields(ByteReader& reader, HashAlgorithm algorithm, IndexEntry& entry) {
  entry.stat.ctime = readTime(reader);
  entry.stat.mtime = readTime(reader);
  entry.stat.device = reader.readNumber<uint32_t>();
  entry.stat.inode = reader.readNumber<uint32_t>();
  entry.version.mode = reader.readNumber<uint32_t>();
  entry.stat.user = reader.readNumber<uint32_t>();
  entry.stat.group = reader.readNumber<uint32_t>();
  entry.stat.size = reader.readNumber<uint32_t>();
  entry.version.id = ObjectId::fromRaw(algorithm, reader.readBytes(getHashSize(algorithm)));
  if (entry.version.mode == kTreeMode) throwUnsupported("the index is sparse");
  if (entry.version.mode != canonicalizeMode(entry.version.mode)) reader.throwCorrupt();

  const auto flags = reader.readNumber<uint16_t>();
  const uint16_t extended = (flags & kExtendedFlag) != 0 ? reader.readNumber<uint16_t>() : 0;
  if ((extended & ~(kSkipWorktreeFlag | kIntentToAddFlag)) != 0) throwUnsupported("the index has unknown flags");
  entry.assumeUnchanged = (flags & kAssumeUnchangedFlag) != 0;
  entry.unmerged = (flags & kStageMask) != 0;
  entry.skipWorktree = (extended & kSkipWorktreeFlag) != 0;
  entry.intentToAdd = (extended & kIntentToAddFlag) != 0;
  return flags;
}

// Version 4 stores the number of bytes to strip from the previous path, and the suffix to append.
void readCompressedPath(ByteReader& reader, std::string& path) {
  auto byte = reader.readNumber<uint8_t>();
  size_t dropped = byte & 0x7f;
  while ((byte & 0x80) != 0 && dropped <= path.size()) {
    byte = reader.readNumber<uint8_t>();
    dropped = (dropped + 1) << 7 | (byte & 0x7f);
  }
  if (dropped > path.size()) reader.throwCorrupt();
  path.resize(path.size() - dropped);
  path += reader.readUntil('\0');
}

}  // namespace

FileStat truncateStat(const FileStat& stat) {
  const auto clampTime = [](int64_t time) { return time >= 0 && time / kNanosPerSecond <= UINT32_MAX ? time : 0; };
  FileStat stored = stat;
  stored.mtime = clampTime(stat.mtime);
  stored.ctime = clampTime(stat.ctime);
  stored.size = static_cast<uint32_t>(stat.size);
  stored.inode = static_cast<uint32_t>(stat.inode);
  return stored;
}

bool IndexEntry::hasStat(const FileStat& current) const {
  return stat.mtime == current.mtime && stat.ctime == current.ctime && hasStatForGit(current);
}

bool IndexEntry::hasStatForGit(const FileStat& current) const {
  // git zeroes the size of an entry whose stat data it knows to be unreliable.
  return recordsContent() && stat.size == static_cast<uint32_t>(current.size) &&
         (stat.size != 0 || version.id == getEmptyBlobId(version.id.algorithm)) &&
         stat.inode == static_cast<uint32_t>(current.inode) &&
         stat.mtime / kNanosPerSecond == current.mtime / kNanosPerSecond &&
         stat.ctime / kNanosPerSecond == current.ctime / kNanosPerSecond && stat.user == current.user &&
         stat.group == current.group;
}

IndexRange getLeadingEntries(IndexRange entries, std::string_view prefix) {
  const auto isUnder = [prefix](const IndexEntry& entry) { return entry.path.starts_with(prefix); };
  return {entries.begin(), std::ranges::partition_point(entries, isUnder)};
}

void Index::add(IndexEntry entry) {
  const bool inOrder = entries_.empty() || entries_.back().path < entry.path;
  if (!inOrder || entry.path.empty() || entry.path.size() > kMaxPathLength)
    throwUnsupported("a tracked path is out of order or too long");
  if (pathBlocks_.empty() || pathBlocks_.back().size() + entry.path.size() > kPathBlockSize) {
    pathBlocks_.emplace_back().reserve(kPathBlockSize);
    pathBytes_ += kPathBlockSize;
  }
  std::string& block = pathBlocks_.back();
  block += entry.path;
  entry.path = std::string_view(block).substr(block.size() - entry.path.size());
  hasSkippedEntries_ |= entry.skipWorktree;
  entries_.push_back(entry);
}

const IndexEntry* Index::find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(entries_, path, {}, &IndexEntry::path);
  return found != entries_.end() && found->path == path ? &*found : nullptr;
}

std::shared_ptr<Index> parseIndex(HashAlgorithm algorithm, std::string_view file) {
  const size_t hashSize = getHashSize(algorithm);
  ByteReader fileReader(file, "index");
  ByteReader reader(fileReader.readBytes(file.size() - hashSize), "index");
  auto index = std::make_shared<Index>(algorithm);
  if (reader.readBytes(4) != "DIRC") reader.throwCorrupt();
  index->formatVersion = reader.readNumber<uint32_t>();
  const auto count = reader.readNumber<uint32_t>();
  if (index->formatVersion < 2 || index->formatVersion > 4 || count > file.size() / (kFixedEntrySize + hashSize))
    reader.throwCorrupt();
  index->reserve(count);

  std::string compressedPath;
  for (uint32_t i = 0; i < count; i++) {
    const size_t before = reader.getRemainingSize();
    IndexEntry entry;
    const uint16_t flags = readFixedFields(reader, algorithm, entry);
    if (index->formatVersion == 4) {
      readCompressedPath(reader, compressedPath);
      entry.path = compressedPath;
    } else {
      entry.path = reader.readUntil('\0');
      reader.readBytes((reader.getRemainingSize() - before) % kEntryAlignment);
    }
    if (entry.path.empty()) throwUnsupported("the index is split");
    if ((flags & kNameLengthMask) != std::min<size_t>(entry.path.size(), kNameLengthMask)) reader.throwCorrupt();

    IndexEntry* previous = index->entries_.empty() ? nullptr : &index->entries_.back();
    if (!entry.unmerged || previous == nullptr || !previous->unmerged || previous->path != entry.path) {
      index->add(entry);
    } else if ((flags & kStageMask) == kOurStage) {
      // Where the file system has no reliable mode, git uses that of stage 2.
      previous->version = entry.version;
    }
  }

  while (reader.getRemainingSize() > 0) {
    const std::string_view name = reader.readBytes(4);
    const std::string_view content = reader.readBytes(reader.readNumber<uint32_t>());
    const bool optional = name[0] >= 'A' && name[0] <= 'Z';
    if (!optional) throwUnsupported(name == "link" ? "the index is split" : "the index needs an unknown extension");
    if (name == "REUC") index->resolveUndo = content;
  }
  return index;
}

void IndexFile::expectIndex(std::shared_ptr<const Index> index, const ObjectId& checksum) {
  expected_ = std::move(index);
  expectedChecksum_ = checksum;
}

std::shared_ptr<const Index> IndexFile::loadCurrent(HashAlgorithm algorithm, const std::string& path) {
  if (isStable_ && statAt(kCurrentDirectory, path.c_str(), Links::Follow) == stat_) return index_;

  const int64_t now = readFileClock();
  FileStat stat;
  const FileHandle file = openFile(kCurrentDirectory, path.c_str(), stat, Links::Follow);
  if (stat.size > kMaxIndexSize || (stat.exists() && !file))
    throwUnsupported(concat("the index ", path, " is too large, or not a regular file"));
  ObjectId checksum{.algorithm = algorithm};
  if (stat.size >= checksum.size()) {
    readAt(file, reinterpret_cast<char*>(checksum.bytes.data()), checksum.size(), stat.size - checksum.size());
  }
  std::shared_ptr<const Index> expected = std::exchange(expected_, nullptr);
  // With index.skipHash the checksum is zero, and identifies nothing. The ctime is ignored, because a rename changes
  // it, as when a pooled worktree is claimed.
  FileStat before = stat_;
  before.ctime = stat.ctime;
  const bool isUnchanged = index_ && stat == before && checksum == checksum_ && (!file || checksum != ObjectId{});
  if (expected && checksum == expectedChecksum_ && stat.mtime == expected->writtenAt) {
    index_ = std::move(expected);
  } else if (!isUnchanged) {
    const auto parsed = file ? parseIndex(algorithm, readPrefix(file, stat.size)) : std::make_shared<Index>(algorithm);
    parsed->writtenAt = stat.mtime;
    index_ = parsed;
  }
  stat_ = stat;
  checksum_ = checksum;
  if (file) checkIsLocal(file, stat);
  isStable_ = stat.isStableAt(now);
  return index_;
}

}  // namespace taskdiff
