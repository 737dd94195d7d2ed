#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "odb/object_id.h"

namespace taskdiff {

// Caches results under a hash of all their inputs. Thread-safe.
template <typename Value>
class ResultCache {
 public:
  std::shared_ptr<const Value> find(const ObjectId& key) {
    const std::lock_guard lock(mutex_);
    const auto found = slots_.find(key);
    if (found == slots_.end()) return nullptr;
    found->second.usedAt = ++clock_;
    return found->second.value;
  }

  // Returns `value`, even if the cache was too full to store it.
  std::shared_ptr<const Value> insert(const ObjectId& key, Value value) {
    const size_t bytes = value.getMemoryUsage() + kSlotBytes;
    auto shared = std::make_shared<const Value>(std::move(value));
    const std::lock_guard lock(mutex_);
    if (bytes_ + bytes > kMaxBytes) return shared;
    Slot& slot = slots_[key];
    bytes_ += bytes - slot.bytes;
    slot = {shared, ++clock_, bytes};
    return shared;
  }

  // Called after each job. Evicts the least recently used entries, so that the size stays proportional to the recent
  // `changeCount` however many versions of the files are written.
  void trim(size_t changeCount) {
    workingSet_ = std::max(changeCount, workingSet_ - (workingSet_ + 7) / 8);
    const size_t targetSize = workingSet_ + workingSet_ / 2 + 16;
    const bool isNearlyFull = bytes_ > kMaxBytes - kMaxBytes / 8 && slots_.size() > workingSet_;
    if (slots_.size() <= targetSize + targetSize / 2 && !isNearlyFull) return;

    std::vector<uint64_t> uses;
    uses.reserve(slots_.size());
    for (const auto& [key, slot] : slots_) uses.push_back(slot.usedAt);
    const auto newestDropped = uses.end() - static_cast<ptrdiff_t>(isNearlyFull ? workingSet_ : targetSize) - 1;
    std::ranges::nth_element(uses, newestDropped);
    std::erase_if(slots_, [&](const auto& entry) {
      if (entry.second.usedAt > *newestDropped) return false;
      bytes_ -= entry.second.bytes;
      return true;
    });
  }

  [[nodiscard]] size_t getMemoryUsage() const { return bytes_; }

 private:
  static constexpr size_t kMaxBytes = size_t{32} << 20;
  static constexpr size_t kSlotBytes = 112;

  struct Slot {
    std::shared_ptr<const Value> value;
    uint64_t usedAt = 0;
    size_t bytes = 0;
  };

  std::mutex mutex_;
  std::unordered_map<ObjectId, Slot, ObjectIdHash> slots_;
  uint64_t clock_ = 0;
  size_t bytes_ = 0;
  size_t workingSet_ = 0;
};

// Adds `value`, which must have no padding, to a cache key.
template <typename Plain>
void addToKey(Sha1& key, const Plain& value) {
  static_assert(std::has_unique_object_representations_v<Plain>);
  key.add({reinterpret_cast<const char*>(&value), sizeof value});
}

}  // namespace taskdiff
