// The per-byte work of a checkout from one commit to another. src/backends/common/checkout-plan.ts decides which paths
// may be modified, and checkout-files.ts renames the temporary files into place.
#pragma once

#include "jobs/worktree_cache.h"

namespace taskdiff {

// Returns, for each of `paths`, the space-separated hex ids of the blobs that match the file. An id that matches only
// after line-ending conversion, in a file that git reports as modified, comes last and follows a tab.
std::vector<std::string> identifyFiles(WorktreeCache& worktree, JobContext& context,
                                       const std::vector<std::string>& paths);

// Writes each of `entries` into `directoryPath`, named by its index, as a checkout would write it once the attributes
// files in `changedAttributes` are in place.
void writeTemporaryFiles(WorktreeCache& worktree, JobContext& context, const std::vector<PathVersion>& entries,
                         const std::vector<PathVersion>& changedAttributes, const std::string& directoryPath);

// Writes to `indexPath` the index with `edits` applied, whose files are on disk already. `edits` are in path order, and
// an absent version removes an entry. `commit` has most of the trees that the result needs.
void writeEditedIndex(WorktreeCache& worktree, JobContext& context, const std::vector<PathVersion>& edits,
                      const ObjectId& commit, const std::string& indexPath);

}  // namespace taskdiff
