#pragma once

#include <git2/types.h>

#include <mutex>
#include <string>
#include <unordered_map>

#include "odb/object_id.h"

namespace taskdiff {

// Caches the headers of the commits that one repository's revision walks have read recently. One call walks the same
// commits several times, and inflating them is most of the work. Thread-safe.
class CommitCache {
 public:
  // Afterwards `handle` is valid only for revision walks, and must not outlive this cache. Returns a libgit2 status.
  int installBackend(git_odb* handle);

 private:
  struct Backend;

  // Returns an empty string if the commit is not cached.
  std::string findHeader(const ObjectId& id);
  void storeHeader(const ObjectId& id, std::string_view commit);

  std::mutex mutex_;
  std::unordered_map<ObjectId, std::string, ObjectIdHash> headers_;
};

}  // namespace taskdiff
