#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace taskdiff {

// A repository's object format. git handles the repositories whose format is not listed here.
// It is four bytes wide so that a `Version` has no padding, which cache keys require.
enum class HashAlgorithm : uint32_t { Sha1 };

constexpr size_t kSha1Size = 20;
constexpr size_t kMaxHashSize = kSha1Size;

constexpr size_t getHashSize(HashAlgorithm /*algorithm*/) { return kSha1Size; }

constexpr std::optional<HashAlgorithm> findHashAlgorithm(size_t hashSize) {
  return hashSize == kSha1Size ? std::optional(HashAlgorithm::Sha1) : std::nullopt;
}

}  // namespace taskdiff
