#pragma once

#include "index/index.h"
#include "scan/job_context.h"

namespace taskdiff {

struct CheckoutResult {
  std::shared_ptr<Index> index;
  // For each index position: whether staging the written file is guaranteed to reproduce its blob.
  std::vector<uint8_t> roundTrips;
};

// Writes the files of `commit` into the root, which contains only `.git`. Returns once any later change must alter a
// file's stat. `reflinkSource` is another checkout, whose files are copied where their hash matches, which is faster
// than inflating them.
CheckoutResult checkOut(JobContext& context, const ObjectId& commit, const std::string& reflinkSource);

}  // namespace taskdiff
