#pragma once

#include "jobs/worktree_cache.h"

namespace taskdiff {

// See `listIncluded` in src/repository/work-tree.ts. Paths are NUL-terminated, and those of one directory are adjacent.
std::string listIncluded(WorktreeCache& worktree, JobContext& context, std::string_view rules,
                         const std::string& target);

}  // namespace taskdiff
