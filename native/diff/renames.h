#pragma once

#include "diff/result_cache.h"
#include "diff/similarity.h"
#include "diff/source.h"

namespace taskdiff {

enum class Renames : uint8_t { Off, On, AndCopies };

// `source` and `target` are indexes into the list of changes.
struct Pairing {
  struct Pair {
    size_t source;
    size_t target;
    int score;
  };
  std::vector<Pair> pairs;
  [[nodiscard]] size_t getMemoryUsage() const { return sizeof(*this) + pairs.capacity() * sizeof(Pair); }
};

struct RenameCaches {
  ResultCache<Fingerprint> fingerprints;
  ResultCache<Pairing> pairings;
};

// Converts additions into renames or copies, and removes the deletions that became rename sources.
void detectRenames(Source& files, RenameCaches& caches, std::vector<Change>& changes, Renames mode);

}  // namespace taskdiff
