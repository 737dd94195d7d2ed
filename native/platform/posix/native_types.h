// Conversions between the types of the platform layer and those of POSIX.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "platform/files.h"

namespace taskdiff {

static_assert(kModeTypeMask == S_IFMT && kModeTypeFile == S_IFREG && kModeTypeLink == S_IFLNK &&
              kModeTypeDirectory == S_IFDIR);

struct NativeHandle {
  // Takes ownership of `descriptor`. A negative one gives an empty handle.
  template <typename HandleType>
  static HandleType wrapDescriptor(int descriptor) {
    HandleType handle;
    handle.value_ = descriptor;
    return handle;
  }
  static int getDescriptor(const Handle& handle) { return handle.value_; }
  static int releaseDescriptor(Handle& handle) { return std::exchange(handle.value_, Handle::kEmpty); }
};

inline int toDescriptor(const Handle& handle) { return NativeHandle::getDescriptor(handle); }

// Formats `action`, `path` and errno as an error message.
std::string describeSystemError(std::string_view action, std::string_view path);
// Throws an `Unreadable` failure, since git has its own rule for each kind of read error.
[[noreturn]] void throwReadError(std::string_view action, std::string_view path);
// Throws a `Failed` failure, since git would fail in the same way.
[[noreturn]] void throwWriteError(std::string_view action, std::string_view path);

// Times that do not fit wrap around, which keeps different times different.
inline int64_t toNanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kNanosPerSecond + time.tv_nsec);
}

inline FileStat toFileStat(const struct stat& raw) {
  return {
#ifdef __APPLE__
      .mtime = toNanoseconds(raw.st_mtimespec),
      .ctime = toNanoseconds(raw.st_ctimespec),
#else
      .mtime = toNanoseconds(raw.st_mtim),
      .ctime = toNanoseconds(raw.st_ctim),
#endif
      .size = static_cast<uint64_t>(raw.st_size),
      .inode = raw.st_ino,
      .mode = static_cast<uint16_t>(raw.st_mode),
      .hasHardLinks = raw.st_nlink > 1,
      .device = static_cast<uint32_t>(raw.st_dev),
      .user = raw.st_uid,
      .group = raw.st_gid,
  };
}

}  // namespace taskdiff
