// Ancestry queries, using libgit2's revision walks.
#pragma once

#include <vector>

#include "odb/object_store.h"

namespace taskdiff {

// Returns all merge bases, though not in git's order.
std::vector<ObjectId> findMergeBases(ObjectStore& store, const ObjectId& one, const ObjectId& other);

// Returns up to `maxCount` commits that are reachable from `starts` and not from `hidden`, newest first.
std::vector<ObjectId> listCommitsExcluding(Job& job, ObjectStore& store, const std::vector<ObjectId>& starts,
                                           const std::vector<ObjectId>& hidden, uint64_t maxCount);

}  // namespace taskdiff
