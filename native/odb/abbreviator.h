#pragma once

#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "odb/object_store.h"
#include "odb/pack_index.h"

namespace taskdiff {

struct MultiPackSummary {
  uint64_t objects = 0;
  std::vector<std::string_view> indexNames;
};
MultiPackSummary summarizeMultiPackIndex(std::string_view file);

// Abbreviates ids as git does: to a length derived from the number of packed objects, extended until it is unique. Not
// thread-safe.
class Abbreviator {
 public:
  explicit Abbreviator(std::shared_ptr<ObjectStore> store);

  [[nodiscard]] bool usesStore(const ObjectStore& store) const { return store_.get() == &store; }

  // `length` is the minimum number of digits, or 0 for the automatic length. Loose objects are listed once per job.
  // `unstored` has sorted, concatenated raw ids that count as if they were in the store.
  std::string abbreviateId(const Job& job, const ObjectId& id, size_t length, std::string_view unstored);

 private:
  struct LooseDirectory {
    uint64_t checkedFor = 0;
    FileStat stat;
    std::vector<ObjectId> ids;
  };

  const std::vector<ObjectId>& listLooseIdsWithPrefix(const Job& job, size_t directory, const ObjectId& id);

  std::shared_ptr<ObjectStore> store_;
  std::deque<MappedFile> mappings_;
  std::vector<std::string_view> packedIds_;
  size_t automaticLength_;
  std::vector<std::array<LooseDirectory, 256>> loose_;
};

}  // namespace taskdiff
