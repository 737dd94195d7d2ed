// What a grader needs of a scan beyond what git would report.
#pragma once

#include "jobs/ranges.h"

namespace taskdiff {

// Fails, naming the path, if `scan` has a file that a patch cannot represent.
void requireNoSkippedPaths(const ScanResult& scan);

// The ignored `.gitignore` and `.gitattributes` files under `scope`, in the root or in a directory that has a tracked
// file or one of `aboutToTrack`, which is in path order. With `includesUntracked`, also those in other directories that
// are not ignored, except within an untracked cache directory.
std::vector<Difference> findIgnoredRuleFiles(FileReader& files, const std::string& scope, bool includesUntracked,
                                             std::span<const Difference> aboutToTrack = {});

// Keeps the scan's differences in path order.
void addDifferences(ScanResult& scan, std::vector<Difference> more);

// Returns the paths of the ignored rule files. For a patch, it also calls `requireNoSkippedPaths`, and adds those files
// to `scan`, except the `known` ones.
std::vector<std::string> prepareForGrader(const WorktreeCache& worktree, FileReader& files, ScanResult& scan,
                                          const std::vector<std::string>& known, RangeRequest& request);

}  // namespace taskdiff
