#include "odb/content.h"

namespace taskdiff {
namespace {

constexpr uint64_t kMaxInMemorySize = uint64_t{4} << 20;
constexpr uint64_t kChunkSize = uint64_t{256} << 10;

}  // namespace

Content::Content(const Job& job, FileHandle file, uint64_t size) {
  if (size <= kMaxInMemorySize) {
    source_ = readPrefix(file, size);
  } else {
    source_ = OnDisk{&job, std::move(file), size};
  }
}

std::string_view Content::getBytes() const {
  const auto* object = std::get_if<Object>(&source_);
  return object != nullptr ? object->getContent() : std::get<std::string>(source_);
}

uint64_t Content::size() const {
  const auto* disk = std::get_if<OnDisk>(&source_);
  return disk != nullptr ? disk->size - disk->droppedCrs : getBytes().size();
}

void Content::forEachChunk(const std::function<bool(std::string_view)>& visit) const {
  const auto* disk = std::get_if<OnDisk>(&source_);
  if (disk == nullptr) {
    if (!getBytes().empty()) visit(getBytes());
    return;
  }
  std::string chunk;
  for (uint64_t offset = 0; offset < disk->size;) {
    disk->job->throwIfCancelled();
    chunk.resize(std::min(kChunkSize, disk->size - offset));
    chunk.resize(readAt(disk->file, chunk.data(), chunk.size(), offset));
    if (chunk.empty()) return;
    if (chunk.size() > 1 && chunk.back() == '\r') chunk.pop_back();
    offset += chunk.size();
    if (disk->droppedCrs > 0) convertCrlfToLf(chunk);
    if (!visit(chunk)) return;
  }
}

std::string_view Content::loadAll() {
  if (std::holds_alternative<OnDisk>(source_)) {
    std::string bytes;
    bytes.reserve(size());
    forEachChunk([&](std::string_view chunk) {
      bytes += chunk;
      return true;
    });
    source_ = std::move(bytes);
  }
  return getBytes();
}

ObjectId Content::computeBlobId(HashAlgorithm algorithm) const {
  Hasher hash(algorithm, "blob", size());
  forEachChunk([&](std::string_view chunk) {
    hash.add(chunk);
    return true;
  });
  return hash.finish();
}

bool Content::containsCrlf() const {
  bool found = false;
  forEachChunk([&](std::string_view chunk) {
    found = taskdiff::containsCrlf(chunk);
    return !found;
  });
  return found;
}

TextStats Content::computeTextStats() const {
  TextStats counted;
  forEachChunk([&](std::string_view chunk) {
    counted.add(chunk);
    return true;
  });
  return counted;
}

void Content::convertCrlf(uint64_t count) {
  if (auto* disk = std::get_if<OnDisk>(&source_)) {
    disk->droppedCrs = count;
  } else {
    convertCrlfToLf(std::get<std::string>(source_));
  }
}

}  // namespace taskdiff
