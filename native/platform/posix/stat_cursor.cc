#include "platform/stat_cursor.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "platform/posix/linux_calls.h"
#include "platform/thread.h"

#ifdef TASKDIFF_LINUX_CALLS
#include <sys/prctl.h>
#endif

namespace taskdiff {
namespace {

// The next directory is usually a child or a sibling, so a relative path saves the kernel most of the lookup.
std::string getRelativePath(std::string_view from, std::string_view to) {
  const size_t matching = std::ranges::mismatch(from, to).in1 - from.begin();
  const size_t shared = from.substr(0, matching).rfind('/') + 1;
  std::string path;
  for (const char byte : from.substr(shared)) {
    if (byte == '/') path += "../";
  }
  return path += to.substr(shared);
}

}  // namespace

void StatCursor::runWithCursor(const DirectoryHandle& root, [[maybe_unused]] bool usesOwnThread,
                               const Callback& callback) {
  const auto run = [&](bool ownsWorkingDirectory) {
    StatCursor cursor(root, ownsWorkingDirectory);
    callback(cursor);
  };
#ifdef TASKDIFF_LINUX_CALLS
  // A seccomp filter may kill the process on `unshare`. Docker's filter rejects the call.
  if (usesOwnThread && prctl(PR_GET_SECCOMP) == 0) {
    std::future<void> end = tryStartThread([&] { run(unshare(CLONE_FS) == 0); });
    if (end.valid()) return end.get();
  }
#endif
  run(false);
}

bool StatCursor::enterDirectory(const std::string& prefix, const FileStat& expected) {
  if (!ownsWorkingDirectory_) {
    directory_ = openDirectoryForStat(root_, prefix.c_str());
    return directory_ && statHandle(directory_) == expected;
  }
  const std::string_view from = std::exchange(prefix_, {});
  if (from.empty() && fchdir(toDescriptor(root_)) != 0) return false;
  if (chdir(getRelativePath(from, prefix).c_str()) != 0 || !matchesStat(".", expected)) return false;
  prefix_ = prefix;
  return true;
}

}  // namespace taskdiff
