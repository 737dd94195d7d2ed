#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "util/hash_algorithm.h"

namespace taskdiff {

struct ObjectId {
  // Zero after the first `size()` bytes.
  std::array<uint8_t, kMaxHashSize> bytes{};
  // Not compared, so `ObjectId{}` equals the null id of every algorithm. Set it before a null id is printed.
  HashAlgorithm algorithm{};

  // `raw` must have the size of `algorithm`.
  static ObjectId fromRaw(HashAlgorithm algorithm, std::string_view raw) {
    ObjectId id{.algorithm = algorithm};
    std::memcpy(id.bytes.data(), raw.data(), id.size());
    return id;
  }
  // The length of `hex` selects the algorithm.
  static std::optional<ObjectId> fromHex(std::string_view hex);

  [[nodiscard]] size_t size() const { return getHashSize(algorithm); }
  [[nodiscard]] std::string_view getRawBytes() const { return {reinterpret_cast<const char*>(bytes.data()), size()}; }
  [[nodiscard]] std::string toHex() const;
  bool operator==(const ObjectId& other) const { return bytes == other.bytes; }
  auto operator<=>(const ObjectId& other) const { return bytes <=> other.bytes; }
};

struct ObjectIdHash {
  size_t operator()(const ObjectId& id) const {
    size_t hash = 0;
    std::memcpy(&hash, id.bytes.data(), sizeof hash);
    return hash;
  }
};

// SHA-1 without collision detection, using the CPU's SHA instructions where available.
class Sha1 {
 public:
  Sha1& add(std::string_view bytes);
  ObjectId finish();

 private:
  static constexpr size_t kBlockSize = 64;

  std::array<uint32_t, 5> state_{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
  std::array<char, kBlockSize> unfinishedBlock_{};
  uint64_t size_ = 0;
};

// Computes an object id, or the checksum of an index or a pack, with a repository's hash algorithm.
class Hasher {
 public:
  explicit Hasher(HashAlgorithm /*algorithm*/) {}
  // Starts with an object's header. Its content must follow.
  Hasher(HashAlgorithm algorithm, std::string_view type, uint64_t size);

  Hasher& add(std::string_view bytes) {
    sha1_.add(bytes);
    return *this;
  }
  ObjectId finish() { return sha1_.finish(); }

 private:
  Sha1 sha1_;
};

inline ObjectId hashObject(HashAlgorithm algorithm, std::string_view type, std::string_view content) {
  return Hasher(algorithm, type, content.size()).add(content).finish();
}

const ObjectId& getEmptyBlobId(HashAlgorithm algorithm);

}  // namespace taskdiff
