#include "odb/pack_writer.h"

#include <zlib.h>

#include "util/byte_writer.h"
#include "util/text.h"

namespace taskdiff {
namespace {

constexpr uint64_t kMaxBlockSize = 65535;
constexpr size_t kTailSize = size_t{1} << 20;
constexpr size_t kMaxTailSize = size_t{8} << 20;
constexpr uint32_t kLargeOffsetFlag = 0x80000000;
constexpr const char* kTemporaryPack = "/tmp_pack_taskdiff";
constexpr const char* kTemporaryIndex = "/tmp_idx_taskdiff";

const Bytef* toZlibBytes(std::string_view text) { return reinterpret_cast<const Bytef*>(text.data()); }

uint32_t updateCrc(uint32_t crc, std::string_view bytes) { return crc32_z(crc, toZlibBytes(bytes), bytes.size()); }

std::string formatHeader(size_t count) {
  std::string header = "PACK";
  appendUint32s(header, 2, count);
  return header;
}

// Frames an object as a zlib stream of stored blocks.
class Framer {
 public:
  Framer(git_object_t type, uint64_t size) : remaining_(size) {
    uint64_t rest = size >> 4;
    for (unsigned byte = type << 4 | (size & 15);; byte = rest & 0x7f, rest >>= 7) {
      pending += static_cast<char>(rest > 0 ? byte | 0x80 : byte);
      if (rest == 0) break;
    }
    pending += "\x78\x01";
    const uint64_t blocks = std::max<uint64_t>(1, (size + kMaxBlockSize - 1) / kMaxBlockSize);
    pending.reserve(std::min<uint64_t>(pending.size() + 5 * blocks + size + 4, kMaxTailSize));
    startBlock();
  }

  void add(std::string_view chunk) {
    chunk = chunk.substr(0, remaining_);
    adler_ = adler32_z(adler_, toZlibBytes(chunk), chunk.size());
    while (!chunk.empty()) {
      if (inBlock_ == 0) startBlock();
      const std::string_view part = chunk.substr(0, inBlock_);
      pending += part;
      chunk.remove_prefix(part.size());
      inBlock_ -= part.size();
      remaining_ -= part.size();
    }
  }
  void finish() { appendUint32s(pending, adler_); }

  std::string pending;

 private:
  void startBlock() {
    inBlock_ = std::min(remaining_, kMaxBlockSize);
    pending += static_cast<char>(inBlock_ == remaining_ ? 1 : 0);
    for (const uint64_t number : {inBlock_, ~inBlock_})
      append(pending, static_cast<char>(number), static_cast<char>(number >> 8));
  }

  uint64_t remaining_;
  uint64_t inBlock_ = 0;
  uLong adler_ = adler32_z(0, nullptr, 0);
};

}  // namespace

PackWriter::PackWriter(Job& job, HashAlgorithm algorithm, const std::string& packDirectory,
                       std::optional<size_t> expectedCount)
    : job_(job),
      algorithm_(algorithm),
      directory_(packDirectory),
      expectedCount_(expectedCount),
      tail_(formatHeader(expectedCount.value_or(0))),
      size_(tail_.size()),
      file_(kCurrentDirectory, packDirectory + kTemporaryPack, 0444) {
  objects_.reserve(expectedCount.value_or(0));
}

void PackWriter::appendToTail(std::string_view bytes) {
  tail_ += bytes;
  size_ += bytes.size();
}

void PackWriter::writeTail(std::unique_lock<std::mutex>* thenUnlock) {
  const std::lock_guard lock(writing_);
  isWriting_ = true;
  beingWritten_.clear();
  beingWritten_.swap(tail_);
  const uint64_t end = size_;
  if (thenUnlock != nullptr) thenUnlock->unlock();

  file_.writeAt(beingWritten_, end - beingWritten_.size());
  if (expectedCount_) {
    checksum_.add(beingWritten_);
    writeBehind_.flushUpTo(file_.getHandle(), end);
  }
  isWriting_ = false;
}

bool PackWriter::add(git_object_t type, const ObjectId& id, const Content& content) {
  if (!content.isInMemory()) return addFromDisk(type, id, content);
  Framer framer(type, content.size());
  content.forEachChunk([&](std::string_view chunk) {
    framer.add(chunk);
    return true;
  });
  framer.finish();
  const uint32_t crc = updateCrc(0, framer.pending);

  std::unique_lock lock(appending_);
  if (!objects_.try_emplace(id, PackedObject{size_, crc}).second) return true;
  appendToTail(framer.pending);
  // While another thread writes, this one keeps buffering instead of waiting.
  if (tail_.size() >= (isWriting_ ? kMaxTailSize : kTailSize)) writeTail(&lock);
  return true;
}

// Reads the file a second time, so it verifies `id` again.
bool PackWriter::addFromDisk(git_object_t type, const ObjectId& id, const Content& content) {
  Framer framer(type, content.size());
  Hasher hasher(algorithm_, "blob", content.size());
  const std::lock_guard lock(appending_);
  const auto [slot, isNew] = objects_.try_emplace(id, PackedObject{size_});
  if (!isNew) return true;
  PackedObject& packed = slot->second;
  const auto flush = [&] {
    packed.crc = updateCrc(packed.crc, framer.pending);
    appendToTail(framer.pending);
    framer.pending.clear();
    if (tail_.size() >= kTailSize) writeTail();
  };
  content.forEachChunk([&](std::string_view chunk) {
    hasher.add(chunk);
    framer.add(chunk);
    flush();
    return true;
  });
  framer.finish();
  flush();
  return hasher.finish() == id;
}

void PackWriter::rewriteObjectCount() {
  file_.writeAt(formatHeader(objects_.size()), 0);
  job_.objectsRead += objects_.size();
  checksum_ = Hasher(algorithm_);
  std::string chunk(kTailSize, '\0');
  for (uint64_t offset = 0; offset < size_; offset += kTailSize) {
    job_.throwIfCancelled();
    checksum_.add({chunk.data(), readAt(file_.getHandle(), chunk.data(), kTailSize, offset)});
  }
}

std::string PackWriter::formatIndex() const {
  std::vector<std::pair<ObjectId, PackedObject>> sorted(objects_.begin(), objects_.end());
  std::ranges::sort(sorted, {}, [](const auto& object) { return object.first.getRawBytes(); });

  std::string out = "\377tOc";
  appendUint32s(out, 2);
  for (int byte = 0; byte < 256; byte++) {
    appendUint32s(out, std::ranges::upper_bound(sorted, byte, {}, [](const auto& object) {
                         return object.first.bytes[0];
                       }) - sorted.begin());
  }
  for (const auto& [id, packed] : sorted) out += id.getRawBytes();
  for (const auto& [id, packed] : sorted) appendUint32s(out, packed.crc);
  std::string largeOffsets;
  for (const auto& [id, packed] : sorted) {
    const bool isLarge = packed.offset >= kLargeOffsetFlag;
    appendUint32s(out, isLarge ? kLargeOffsetFlag | largeOffsets.size() / 8 : packed.offset);
    if (isLarge) appendUint32s(largeOffsets, packed.offset >> 32, packed.offset);
  }
  return out + largeOffsets;
}

void PackWriter::finish() {
  writeTail();
  if (objects_.size() != expectedCount_) rewriteObjectCount();
  const ObjectId checksum = checksum_.finish();
  std::string index = formatIndex();
  file_.writeAt(checksum.getRawBytes(), size_);
  writeBehind_.stop();
  file_.close();

  index += checksum.getRawBytes();
  index += Hasher(algorithm_).add(index).finish().getRawBytes();
  NewFile indexFile(kCurrentDirectory, directory_ + kTemporaryIndex, 0444);
  indexFile.writeAt(index, 0);
  indexFile.close();

  // git finds a pack by its index, so the index is renamed last.
  const std::string stem = concat(directory_, "/pack-", checksum.toHex());
  renameFile(directory_ + kTemporaryPack, stem + ".pack");
  renameFile(directory_ + kTemporaryIndex, stem + ".idx");
}

}  // namespace taskdiff
