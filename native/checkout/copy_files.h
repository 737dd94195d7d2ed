#pragma once

#include <string>
#include <string_view>

#include "util/job.h"

namespace taskdiff {

struct CopyRequest {
  std::string from;
  std::string to;
  // NUL-terminated paths of files and symlinks. Those of one directory should be adjacent.
  std::string paths;
  // If true, creates hard links where possible. Only for immutable files.
  bool sharesInodes = false;
};

// See `copyFiles` in src/backends/copy-files.ts. Returns the NUL-terminated paths of the symlinks.
std::string copyFiles(Job& job, const CopyRequest& request);

}  // namespace taskdiff
