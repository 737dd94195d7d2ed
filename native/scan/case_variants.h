// The behaviour of `git add` under core.ignoreCase for a path that has another case in the index.
#pragma once

#include "scan/job_context.h"
#include "scan/scan_result.h"

namespace taskdiff {

// Gives each new path the case that its directories have in the index. Throws `Unsupported` if the path would then name
// another file or none, which happens only on a case-sensitive file system.
void normalizeNewPathCase(JobContext& context, const Index& index, const Directory& root,
                          std::vector<Difference>& differences);

// Whether `git add` leaves this entry unchanged, because it stages the file under a later entry whose path differs only
// in case. Throws `Unsupported` if that entry refers to another file.
bool isStagedUnderOtherName(JobContext& context, const Index& index, const Directory& root,
                            const Difference& difference);

// Throws `Unsupported` if git skips a file because of a case collision, and no tracked path resolves to that file.
void requireNoHiddenFiles(JobContext& context, const Index& index, Directory& root);

}  // namespace taskdiff
