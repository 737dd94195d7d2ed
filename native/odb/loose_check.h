#pragma once

#include <string>

#include "util/job.h"

namespace taskdiff {

// Returns the path of a loose commit or tag that does not inflate completely, in `objectsPath` or its alternates, or an
// empty string. Valid objects are cached.
std::string findTruncatedCommit(Job& job, const std::string& objectsPath);

}  // namespace taskdiff
