#include "platform/file_writing.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <thread>

#include "platform/posix/linux_calls.h"
#include "platform/posix/native_types.h"
#include "platform/thread.h"
#include "util/failure.h"

#ifdef TASKDIFF_LINUX_CALLS
#include <linux/fs.h>
#include <sys/ioctl.h>
#endif

namespace taskdiff {

void throwWriteError(std::string_view action, std::string_view path) { throwFailed(describeSystemError(action, path)); }

NewFile::NewFile(const DirectoryHandle& directory, std::string path, uint32_t permissions)
    : path_(std::move(path)),
      file_(NativeHandle::wrapDescriptor<FileHandle>(
          openat(toDescriptor(directory), path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, permissions))) {
  if (!file_) throwWriteError("create", path_);
}

void NewFile::writeAt(std::string_view bytes, uint64_t offset) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(toDescriptor(file_), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throwWriteError("write", path_);
    bytes.remove_prefix(count);
    offset += count;
  }
}

bool NewFile::tryClone([[maybe_unused]] const FileHandle& source) const {
#ifdef TASKDIFF_LINUX_CALLS
  return ioctl(toDescriptor(file_), FICLONE, toDescriptor(source)) == 0;
#else
  return false;
#endif
}

void NewFile::setPermissions(uint32_t permissions) const {
  // Some file systems have no modes to set.
  if (fchmod(toDescriptor(file_), permissions) != 0 && errno != EPERM && errno != ENOTSUP && errno != ENOSYS)
    throwWriteError("set the mode of", path_);
}

void NewFile::setModificationTime(int64_t time) const {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {time / kNanosPerSecond, time % kNanosPerSecond}}};
  if (futimens(toDescriptor(file_), times.data()) != 0) throwWriteError("set the time of", path_);
}

FileStat NewFile::close() {
  const FileStat stat = statHandle(file_);
  if (::close(NativeHandle::releaseDescriptor(file_)) != 0 && errno != EINTR) throwWriteError("write", path_);
  return stat;
}

void WriteBehind::flushUpTo([[maybe_unused]] const FileHandle& file, [[maybe_unused]] uint64_t written) {
#ifdef TASKDIFF_LINUX_CALLS
  constexpr uint64_t kStep = uint64_t{16} << 20;
  const bool isBusy = sending_.valid() && sending_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
  if (isBusy || written < sent_ + kStep) return;
  sent_ += kStep;
  // Starts writing the dirty pages, which blocks on a busy disk, and drops those of earlier steps.
  sending_ = tryStartThread([number = toDescriptor(file), end = static_cast<off_t>(sent_)] {
    posix_fadvise(number, 0, end, POSIX_FADV_DONTNEED);
  });
#endif
}

void WriteBehind::stop() {
  if (sending_.valid()) sending_.wait();
}

void createDirectory(const DirectoryHandle& directory, const std::string& path) {
  if (mkdirat(toDescriptor(directory), path.c_str(), 0777) != 0) throwWriteError("create", path);
}

void createSymlink(const DirectoryHandle& directory, const std::string& path, const std::string& target) {
  if (symlinkat(target.c_str(), toDescriptor(directory), path.c_str()) != 0) throwWriteError("create", path);
}

void renameFile(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) throwWriteError("create", to);
}

bool createDirectoryIfAbsent(const DirectoryHandle& directory, const std::string& path, uint32_t permissions) {
  if (mkdirat(toDescriptor(directory), path.c_str(), permissions) == 0) return true;
  if (errno != EEXIST) throwWriteError("create", path);
  return false;
}

bool tryCreateHardLink(const DirectoryHandle& fromDirectory, const std::string& from,
                       const DirectoryHandle& toDirectory, const std::string& to) {
  return linkat(toDescriptor(fromDirectory), from.c_str(), toDescriptor(toDirectory), to.c_str(), 0) == 0 ||
         errno == EEXIST;
}

RemoveResult tryRemoveFile(const DirectoryHandle& directory, const std::string& path) {
  if (unlinkat(toDescriptor(directory), path.c_str(), 0) == 0) return RemoveResult::Removed;
  return errno == ENOENT ? RemoveResult::Missing : RemoveResult::Failed;
}

bool tryTouchFile(const std::string& path) { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; }

uint32_t adoptGroup(const Handle& copy, const FileStat& source) {
  const mode_t mode = source.mode & kPermissionMask;
  const bool hasGroupOnlyAccess = ((mode >> 3U) & ~mode & (S_IROTH | S_IXOTH)) != 0;
  if (!hasGroupOnlyAccess || statHandle(copy).group == source.group) return mode;
  if (fchown(toDescriptor(copy), static_cast<uid_t>(-1), source.group) == 0) return mode;
  return (mode & ~mode_t{S_IRWXG}) | (mode & (mode << 3U) & S_IRWXG);
}

void trySetPermissions(const DirectoryHandle& directory, uint32_t permissions) {
  fchmod(toDescriptor(directory), permissions);
}

void waitUntilStable(const FileStat& stat) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  while (!stat.isStableAt(readFileClock()) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(250));
  }
}

}  // namespace taskdiff
