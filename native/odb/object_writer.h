#pragma once

#include <atomic>
#include <deque>

#include "odb/object_store.h"

namespace taskdiff {

// Stores objects so that a concurrent `git gc` keeps them. gc keeps an unreachable object only while its mtime is
// recent, so an existing copy counts only once it has been freshened. Thread-safe. A write error throws `Unsupported`,
// and git then reports the cause.
class ObjectWriter {
 public:
  // With `ownsCopies`, an object counts as stored only if the store's own directory has it, and not an alternate.
  explicit ObjectWriter(const ObjectStore& store, bool ownsCopies = false);

  // Returns whether the object is stored.
  [[nodiscard]] bool freshenObject(const ObjectId& id) const;
  // The disk space of the objects that `write` has stored.
  [[nodiscard]] uint64_t getWrittenBytes() const { return writtenBytes_; }

  // Hashes with collision detection.
  ObjectId write(git_object_t type, std::string_view content) const;  // NOLINT(modernize-use-nodiscard)

 private:
  struct Pack {
    std::string path;
    std::string_view sortedIds;
  };

  // The store's own first, then its alternates.
  std::vector<std::string> directories_;
  std::deque<MappedFile> packIndexes_;
  std::vector<Pack> packs_;
  mutable std::atomic<uint64_t> writtenBytes_{0};
};

}  // namespace taskdiff
