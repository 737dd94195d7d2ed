#include "odb/object_id.h"

#include <charconv>

#include "simd/sha1_blocks.h"
#include "util/text.h"

namespace taskdiff {

std::optional<ObjectId> ObjectId::fromHex(std::string_view hex) {
  const std::optional<HashAlgorithm> algorithm = findHashAlgorithm(hex.size() / 2);
  if (!algorithm || hex.size() % 2 != 0) return std::nullopt;
  ObjectId id{.algorithm = *algorithm};
  for (size_t i = 0; i < id.size(); i++) {
    const char* digits = hex.data() + 2 * i;
    if (std::from_chars(digits, digits + 2, id.bytes[i], 16).ptr != digits + 2) return std::nullopt;
  }
  return id;
}

std::string ObjectId::toHex() const {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  text.reserve(2 * size());
  for (const uint8_t byte : getRawBytes()) append(text, kDigits[byte >> 4], kDigits[byte & 15]);
  return text;
}

Hasher::Hasher(HashAlgorithm algorithm, std::string_view type, uint64_t size) : Hasher(algorithm) {
  add(concat(type, ' ', std::to_string(size), '\0'));
}

Sha1& Sha1::add(std::string_view bytes) {
  const size_t bufferedSize = size_ % kBlockSize;
  size_ += bytes.size();
  if (bufferedSize > 0) {
    const size_t taken = bytes.copy(&unfinishedBlock_[bufferedSize], kBlockSize - bufferedSize);
    if (bufferedSize + taken < kBlockSize) return *this;
    sha1_add_blocks(state_.data(), unfinishedBlock_.data(), 1);
    bytes.remove_prefix(taken);
  }
  sha1_add_blocks(state_.data(), bytes.data(), bytes.size() / kBlockSize);
  bytes.copy(unfinishedBlock_.data(), kBlockSize, bytes.size() - bytes.size() % kBlockSize);
  return *this;
}

ObjectId Sha1::finish() {
  // A set bit, then zeros, and the number of bits in the last eight bytes of a block.
  std::array<char, 2 * kBlockSize> padding{'\x80'};
  const size_t length = kBlockSize - (size_ + 8) % kBlockSize + 8;
  for (size_t i = 0; i < 8; i++) padding[length - 1 - i] = static_cast<char>(size_ * 8 >> 8 * i);
  add({padding.data(), length});

  ObjectId id{.algorithm = HashAlgorithm::Sha1};
  for (size_t i = 0; i < kSha1Size; i++) id.bytes[i] = state_[i / 4] >> (24 - 8 * (i % 4));
  return id;
}

const ObjectId& getEmptyBlobId(HashAlgorithm algorithm) {
  // Indexed by `HashAlgorithm`.
  static const std::array ids{hashObject(HashAlgorithm::Sha1, "blob", "")};
  return ids[static_cast<size_t>(algorithm)];
}

}  // namespace taskdiff
