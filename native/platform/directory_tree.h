// Recursive operations on a directory, independent of git's ignore rules. They follow no symlink.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "platform/handle.h"
#include "util/job.h"

namespace taskdiff {

// Returns the bytes that `du` counts: allocated blocks, with each hard-linked file counted once.
uint64_t measureDiskUsage(Job& job, const std::string& path);

// Selects the entries of one directory that `removeTree` deletes. Thread-safe.
class DeletionFilter {
 public:
  DeletionFilter() = default;
  DeletionFilter(const DeletionFilter&) = delete;
  DeletionFilter& operator=(const DeletionFilter&) = delete;
  virtual ~DeletionFilter() = default;

  // Returns the filter of the subdirectory `name`, or null to keep that subdirectory.
  [[nodiscard]] virtual std::unique_ptr<DeletionFilter> enterDirectory(std::string_view name) const = 0;
  [[nodiscard]] virtual bool selectsFile(const DirectoryHandle& directory, const std::string& name) const = 0;
};

// Stays on one file system, and handles directories without write permission. Keeps each file or directory whose ctime
// is `keepNewerThan` or later, with all its contents, and each entry that `filter` does not select.
void removeTree(Job& job, const std::string& path, std::optional<int64_t> keepNewerThan,
                std::unique_ptr<DeletionFilter> filter = nullptr);

}  // namespace taskdiff
