#pragma once

#include "platform/posix/native_types.h"

namespace taskdiff {

// Moves from directory to directory, for a caller that only stats their entries.
class StatCursor {
 public:
  using Callback = std::function<void(StatCursor&)>;

  // On Linux, if `usesOwnThread`, `callback` runs on a new thread that has a private working directory. The kernel then
  // opens nothing and counts no references to a descriptor, which saves a tenth of the time. `callback` must create no
  // file and no thread: both would inherit that thread's private state.
  static void runWithCursor(const DirectoryHandle& root, bool usesOwnThread, const Callback& callback);

  // Returns whether the directory at `prefix` has the stat `expected`. Symlinks are followed, so the directory need not
  // be at that path any more. `prefix` ends in a slash, and must stay valid until the next call.
  bool enterDirectory(const std::string& prefix, const FileStat& expected);

  // Whether `name` has the stat `expected`. It is inline because the CPU mispredicts each return that follows a system
  // call.
  [[nodiscard]] bool matchesStat(const char* name, const FileStat& expected) const {
    struct stat raw;  // NOLINT(cppcoreguidelines-pro-type-member-init): the hottest call in the addon.
    const int base = ownsWorkingDirectory_ ? AT_FDCWD : toDescriptor(directory_);
    return fstatat(base, name, &raw, AT_SYMLINK_NOFOLLOW) == 0 && toFileStat(raw) == expected;
  }

 private:
  StatCursor(const DirectoryHandle& root, bool ownsWorkingDirectory)
      : root_(root), ownsWorkingDirectory_(ownsWorkingDirectory) {}

  const DirectoryHandle& root_;
  const bool ownsWorkingDirectory_;
  DirectoryHandle directory_;
  std::string_view prefix_;  // Of the working directory; empty if that is unknown.
};

}  // namespace taskdiff
