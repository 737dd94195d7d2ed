#include "index/index_writer.h"

#include <algorithm>

#include "index/index_format.h"
#include "platform/file_writing.h"
#include "util/byte_writer.h"
#include "util/text.h"

namespace taskdiff {
namespace {

constexpr size_t kBufferSize = size_t{256} << 10;

void appendFixedFields(std::string& out, const IndexEntry& entry) {
  const FileStat& stat = entry.stat;
  appendUint32s(out, stat.ctime / kNanosPerSecond, stat.ctime % kNanosPerSecond, stat.mtime / kNanosPerSecond,
                stat.mtime % kNanosPerSecond, stat.device, stat.inode, entry.version.mode, stat.user, stat.group,
                stat.size);
  out += entry.version.id.getRawBytes();
  appendUint16(out, std::min<size_t>(entry.path.size(), kNameLengthMask) |
                        (entry.assumeUnchanged ? kAssumeUnchangedFlag : 0) | (entry.skipWorktree ? kExtendedFlag : 0));
  if (entry.skipWorktree) appendUint16(out, kSkipWorktreeFlag);
}

void appendCompressedPath(std::string& out, std::string_view previous, std::string_view path) {
  const size_t shared = std::ranges::mismatch(previous, path).in1 - previous.begin();
  // A path is at most 4,095 bytes, so two digits are enough.
  const size_t dropped = previous.size() - shared;
  if (dropped > 0x7f) out += static_cast<char>(0x80 | ((dropped >> 7) - 1));
  append(out, static_cast<char>(dropped & 0x7f), path.substr(shared), '\0');
}

std::string formatCacheTree(const Index& index, const IndexTree& tree) {
  if (!index.cacheTreeOfCommit.empty()) return index.cacheTreeOfCommit;
  std::string out;
  tree.forEachTree([&](const IndexTree& each) {
    appendCachedTree(out, each.name, each.entries.size(), each.subtrees.size(), each.id);
  });
  return out;
}

void appendExtension(std::string& out, std::string_view name, std::string_view content) {
  if (content.empty()) return;
  out += name;
  appendUint32s(out, content.size());
  out += content;
}

}  // namespace

ObjectId writeIndex(const Index& index, const IndexTree& tree, const std::string& path) {
  NewFile file(kCurrentDirectory, path, 0666);
  Hasher checksum(index.hashAlgorithm);
  uint64_t written = 0;
  std::string out = "DIRC";
  const auto flush = [&] {
    checksum.add(out);
    file.writeAt(out, written);
    written += out.size();
    out.clear();
  };

  const bool compressed = index.formatVersion == 4;
  appendUint32s(out, compressed ? 4 : (index.hasSkippedEntries() ? 3 : 2), index.getEntries().size());
  std::string_view previous;
  for (const IndexEntry& entry : index.getEntries()) {
    const size_t start = out.size();
    appendFixedFields(out, entry);
    if (compressed) {
      appendCompressedPath(out, std::exchange(previous, entry.path), entry.path);
    } else {
      out += entry.path;
      out.append(kEntryAlignment - (out.size() - start) % kEntryAlignment, '\0');
    }
    if (out.size() >= kBufferSize) flush();
  }
  appendExtension(out, "TREE", formatCacheTree(index, tree));
  appendExtension(out, "REUC", index.resolveUndo);
  flush();

  const ObjectId id = checksum.finish();
  file.writeAt(id.getRawBytes(), written);
  file.setModificationTime(index.writtenAt);
  file.close();
  return id;
}

}  // namespace taskdiff
