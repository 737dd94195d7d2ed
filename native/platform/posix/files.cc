#include "platform/files.h"

#include <dirent.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <memory>
#include <system_error>

#include "platform/posix/linux_calls.h"
#include "platform/posix/native_types.h"
#include "util/failure.h"
#include "util/text.h"

#ifdef TASKDIFF_LINUX_CALLS
#include <sys/syscall.h>
#include <sys/uio.h>
#endif

namespace taskdiff {
namespace {

bool isMissingError() { return errno == ENOENT || errno == ENOTDIR || errno == ELOOP; }

template <typename HandleType>
HandleType openAt(const DirectoryHandle& directory, const char* path, int flags, Links links) {
  const int noFollow = links == Links::NoFollow ? O_NOFOLLOW : 0;
  auto file = NativeHandle::wrapDescriptor<HandleType>(
      openat(toDescriptor(directory), path, O_RDONLY | O_CLOEXEC | noFollow | flags));
  // ENXIO is what opening a socket gives.
  if (!file && !isMissingError() && errno != ENXIO) throwReadError("open", path);
  return file;
}

}  // namespace

std::string describeSystemError(std::string_view action, std::string_view path) {
  const std::string cause = std::generic_category().message(errno);
  return concat("cannot ", action, " ", path, ": ", cause);
}

void throwReadError(std::string_view action, std::string_view path) {
  throw Failure(Failure::Kind::Unreadable, describeSystemError(action, path));
}

Handle::~Handle() {
  if (value_ >= 0) close(value_);
}

const DirectoryHandle kCurrentDirectory = NativeHandle::wrapDescriptor<DirectoryHandle>(AT_FDCWD);

FileStat statAt(const DirectoryHandle& directory, const char* path, Links links) {
  struct stat raw;  // NOLINT(cppcoreguidelines-pro-type-member-init): a hot call.
  if (fstatat(toDescriptor(directory), path, &raw, links == Links::NoFollow ? AT_SYMLINK_NOFOLLOW : 0) == 0)
    return toFileStat(raw);
  if (!isMissingError()) throwReadError("stat", path);
  return {};
}

FileStat statHandle(const Handle& file) {
  struct stat raw {};
  if (fstat(toDescriptor(file), &raw) != 0) throwReadError("stat", "an open file");
  return toFileStat(raw);
}

DirectoryHandle openDirectory(const DirectoryHandle& directory, const char* path, Links links) {
  return openAt<DirectoryHandle>(directory, path, O_DIRECTORY, links);
}

DirectoryHandle openDirectoryForStat(const DirectoryHandle& directory, const char* path) {
#ifdef TASKDIFF_LINUX_CALLS
  return openAt<DirectoryHandle>(directory, path, O_DIRECTORY | O_PATH, Links::NoFollow);
#else
  return openDirectory(directory, path);
#endif
}

FileHandle openFile(const DirectoryHandle& directory, const char* path, FileStat& stat, Links links) {
  auto file = openAt<FileHandle>(directory, path, O_NONBLOCK | O_NOCTTY, links);
  stat = file ? statHandle(file) : FileStat{};
  return stat.isFile() ? std::move(file) : FileHandle{};
}

size_t readAt(const FileHandle& file, char* buffer, size_t size, uint64_t offset) {
  size_t filled = 0;
  while (filled < size) {
    const ssize_t count =
        pread(toDescriptor(file), buffer + filled, size - filled, static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count > 0) filled += count;
    if (count < 0 && errno != EINTR) throwReadError("read", "an open file");
  }
  return filled;
}

std::string readPrefix(const FileHandle& file, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(readAt(file, bytes.data(), size, 0));
  return bytes;
}

std::optional<std::string> readIfCached(const FileHandle& file, size_t size) {
#if defined(TASKDIFF_LINUX_CALLS) && defined(RWF_NOWAIT)
  std::string bytes(size, '\0');
  const iovec buffer{bytes.data(), size};
  const ssize_t count = preadv2(toDescriptor(file), &buffer, 1, 0, RWF_NOWAIT);
  if (count == static_cast<ssize_t>(size)) return bytes;
  if (count >= 0 || errno == EAGAIN) return std::nullopt;
#endif
  return readPrefix(file, size);
}

std::optional<std::string> readWholeFile(const std::string& path) {
  FileStat stat;
  const FileHandle file = openFile(kCurrentDirectory, path.c_str(), stat, Links::Follow);
  if (!file) return std::nullopt;
  return readPrefix(file, stat.size);
}

std::optional<std::string> readLink(const DirectoryHandle& directory, const char* path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlinkat(toDescriptor(directory), path, target.data(), target.size());
  if (length >= 0) return std::string(target.data(), length);
  if (!isMissingError() && errno != EINVAL) throwReadError("read", path);
  return std::nullopt;
}

void listDirectory(const DirectoryHandle& directory, const std::function<void(std::string_view, bool)>& visit) {
  const auto visitEntry = [&](const char* name, unsigned char type) {
    const std::string_view view = name;
    if (view == "." || view == "..") return;
    visit(view, type == DT_UNKNOWN ? statAt(directory, name).isDirectory() : type == DT_DIR);
  };
#ifdef TASKDIFF_LINUX_CALLS
#ifdef __GLIBC__
  using KernelEntry = dirent64;
#else
  using KernelEntry = dirent;
#endif
  // The raw system call avoids the four others that a DIR stream makes for each directory.
  alignas(KernelEntry) std::array<char, 32768> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (;;) {
    const long filled = syscall(SYS_getdents64, toDescriptor(directory), buffer.data(), buffer.size());
    if (filled < 0 && !isMissingError()) throwReadError("list", "a directory");
    if (filled <= 0) return;
    for (long offset = 0; offset < filled;) {
      const auto* entry = reinterpret_cast<const KernelEntry*>(buffer.data() + offset);
      visitEntry(entry->d_name, entry->d_type);
      offset += entry->d_reclen;
    }
  }
#else
  auto copy = NativeHandle::wrapDescriptor<DirectoryHandle>(fcntl(toDescriptor(directory), F_DUPFD_CLOEXEC, 0));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(copy ? fdopendir(toDescriptor(copy)) : nullptr, closedir);
  if (stream) NativeHandle::releaseDescriptor(copy);
  // Only errno distinguishes an error from the end, and a partial listing would look like deleted files.
  while (stream) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    visitEntry(entry->d_name, entry->d_type);
  }
  if (errno != 0 && !isMissingError()) throwReadError("list", "a directory");
#endif
}

MappedFile::MappedFile(const std::string& path) {
  FileStat stat;
  const FileHandle file = openFile(kCurrentDirectory, path.c_str(), stat, Links::Follow);
  if (!file || stat.size == 0) return;
  void* address = mmap(nullptr, stat.size, PROT_READ, MAP_PRIVATE, toDescriptor(file), 0);
  if (address == MAP_FAILED) throwReadError("map", path);
  address_ = address;
  size_ = stat.size;
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) munmap(address_, size_);
}

}  // namespace taskdiff
