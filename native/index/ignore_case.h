// Index lookups under core.ignoreCase, which folds only ASCII letters.
#pragma once

#include <algorithm>

#include "index/index.h"
#include "util/text.h"

namespace taskdiff {

// Returns the entries whose paths start with `prefix`, as one range for each case variant, in index order.
std::vector<IndexRange> findPrefixIgnoreCase(const Index& index, std::string_view prefix);

// Returns the entry that git matches with `path`: the last one, if there are several.
const IndexEntry* findPathIgnoreCase(const Index& index, std::string_view path);

// Whether the file system is case-insensitive in `root`, the root directory of a worktree.
bool detectCaseFolding(const DirectoryHandle& root);

}  // namespace taskdiff
