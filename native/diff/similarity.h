// git's similarity score. Each file is split into spans, which end at a newline or after 64 bytes, and the score is the
// fraction of the larger file's bytes that lie in common spans.
#pragma once

#include <cstdint>
#include <vector>

#include "odb/content.h"

namespace taskdiff {

constexpr int kFullScore = 60000;

struct Fingerprint {
  struct Span {
    uint32_t hash;
    uint32_t bytes;
  };
  uint64_t size = 0;
  std::vector<Span> spans;  // One for each distinct hash.

  static Fingerprint fromContent(const Content& content, bool isText);
  [[nodiscard]] size_t getMemoryUsage() const { return sizeof(*this) + spans.capacity() * sizeof(Span); }
};

// False if the sizes alone keep the score under `minimum`.
bool canReachScore(uint64_t a, uint64_t b, int minimum);

int scorePair(const Fingerprint& a, const Fingerprint& b, int minimum);

// Scores a target against many sources in one pass, visiting only the spans that they share with it.
class SourceSet {
 public:
  // A null source scores 0.
  explicit SourceSet(std::vector<const Fingerprint*> sources);
  [[nodiscard]] std::vector<int> computeScores(const Fingerprint& target, int minimum) const;

 private:
  struct Posting {
    uint32_t source;
    uint32_t bytes;
  };
  std::vector<const Fingerprint*> sources_;
  std::vector<size_t> firstPosting_;  // Indexed by span hash.
  std::vector<Posting> postings_;
};

}  // namespace taskdiff
