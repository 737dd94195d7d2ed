#include "diff/similarity.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace taskdiff {
namespace {

// Spans that collide count as equal, so git's exact scores need its hash and its modulus.
constexpr uint32_t kHashCount = 107927;
constexpr uint32_t kMaxSpanLength = 64;

struct SpanHash {
  uint64_t state = 0;
  uint32_t length = 0;

  void add(uint8_t byte) {
    state = std::rotl(state, 7);
    // The sum wraps within the low half.
    state = (state & ~uint64_t{UINT32_MAX}) | static_cast<uint32_t>(state + byte);
    length++;
  }
  [[nodiscard]] uint32_t getValue() const {
    return (static_cast<uint32_t>(state) + static_cast<uint32_t>(state >> 32) * 97) % kHashCount;
  }
};

// Byte counts by span hash. The table is thread-local, and zeroed between uses.
class SpanCounts {
 public:
  SpanCounts() = default;
  SpanCounts(const SpanCounts&) = delete;
  SpanCounts& operator=(const SpanCounts&) = delete;
  ~SpanCounts() {
    for (const uint32_t hash : used_) bytes_[hash] = 0;
  }

  void add(uint32_t hash, uint32_t bytes) {
    if (bytes_[hash] == 0) used_.push_back(hash);
    bytes_[hash] += bytes;
  }
  uint32_t operator[](uint32_t hash) const { return bytes_[hash]; }
  [[nodiscard]] const std::vector<uint32_t>& getUsedHashes() const { return used_; }

 private:
  static uint32_t* getTable() {
    thread_local std::vector<uint32_t> bytes(kHashCount);
    return bytes.data();
  }
  uint32_t* bytes_ = getTable();
  std::vector<uint32_t> used_;
};

int computeScore(uint64_t commonBytes, uint64_t a, uint64_t b, int minimum) {
  if (commonBytes == 0 || !canReachScore(a, b, minimum)) return 0;
  return static_cast<int>(commonBytes * kFullScore / std::max(a, b));
}

}  // namespace

Fingerprint Fingerprint::fromContent(const Content& content, bool isText) {
  SpanCounts counts;
  SpanHash span;
  const auto endSpan = [&] {
    counts.add(span.getValue(), span.length);
    span = {};
  };
  const auto add = [&](uint8_t byte) {
    span.add(byte);
    if (byte == '\n' || span.length == kMaxSpanLength) endSpan();
  };
  // In text, the CR of a CRLF does not count.
  bool hasPendingCr = false;
  content.forEachChunk([&](std::string_view chunk) {
    for (const char byte : chunk) {
      if (hasPendingCr && byte != '\n') add('\r');
      hasPendingCr = isText && byte == '\r';
      if (!hasPendingCr) add(byte);
    }
    return true;
  });
  if (hasPendingCr) add('\r');
  if (span.length > 0) endSpan();

  Fingerprint fingerprint{content.size()};
  fingerprint.spans.reserve(counts.getUsedHashes().size());
  for (const uint32_t hash : counts.getUsedHashes()) fingerprint.spans.push_back({hash, counts[hash]});
  return fingerprint;
}

bool canReachScore(uint64_t a, uint64_t b, int minimum) {
  return std::min(a, b) * kFullScore >= std::max(a, b) * minimum;
}

int scorePair(const Fingerprint& a, const Fingerprint& b, int minimum) {
  SpanCounts counts;
  for (const auto& [hash, bytes] : a.spans) counts.add(hash, bytes);
  uint64_t common = 0;
  for (const auto& [hash, bytes] : b.spans) common += std::min(bytes, counts[hash]);
  return computeScore(common, a.size, b.size, minimum);
}

SourceSet::SourceSet(std::vector<const Fingerprint*> sources)
    : sources_(std::move(sources)), firstPosting_(kHashCount + 1) {
  const auto forEachSpan = [&](const auto& visit) {
    for (uint32_t source = 0; source < sources_.size(); source++) {
      if (sources_[source] == nullptr) continue;
      for (const auto& [hash, bytes] : sources_[source]->spans) visit(hash, Posting{source, bytes});
    }
  };
  forEachSpan([&](uint32_t hash, Posting) { firstPosting_[hash]++; });
  std::partial_sum(firstPosting_.begin(), firstPosting_.end(), firstPosting_.begin());
  postings_.resize(firstPosting_.back());
  forEachSpan([&](uint32_t hash, Posting posting) { postings_[--firstPosting_[hash]] = posting; });
}

std::vector<int> SourceSet::computeScores(const Fingerprint& target, int minimum) const {
  std::vector<uint64_t> common(sources_.size());
  for (const auto& [hash, bytes] : target.spans) {
    for (size_t i = firstPosting_[hash]; i < firstPosting_[hash + 1]; i++) {
      common[postings_[i].source] += std::min(bytes, postings_[i].bytes);
    }
  }
  std::vector<int> result(sources_.size());
  for (size_t i = 0; i < sources_.size(); i++) {
    if (sources_[i] != nullptr) result[i] = computeScore(common[i], sources_[i]->size, target.size, minimum);
  }
  return result;
}

}  // namespace taskdiff
