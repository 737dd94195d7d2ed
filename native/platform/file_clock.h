// File system clocks. A stat can replace reading a file only if the next change must alter it, and that depends on the
// clock that sets the file's timestamps.
//
// A local file system gets its timestamps from this kernel, alters a directory's stat whenever its listing changes, and
// reports each change to inotify. A network or FUSE file system guarantees none of that.
#pragma once

#include "platform/files.h"

namespace taskdiff {

// Queries the kernel, and caches the result for `stat.device`. Until then, `FileStat::isStableAt` treats the device as
// not local.
bool checkIsLocal(const Handle& file, const FileStat& stat);

// Returns a lower bound for the time on the clock of `device` at the moment when `readFileClock()` returned `now`.
int64_t toDeviceTime(uint32_t device, int64_t now);

}  // namespace taskdiff
