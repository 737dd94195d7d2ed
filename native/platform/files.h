// Reading the file system. A missing path gives an empty result; other errors throw.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "platform/handle.h"

namespace taskdiff {

constexpr int64_t kNanosPerSecond = 1'000'000'000;

// The type bits of `FileStat::mode`, which have git's values on every platform.
constexpr uint32_t kModeTypeMask = 0170000;
constexpr uint32_t kModeTypeFile = 0100000;
constexpr uint32_t kModeTypeLink = 0120000;
constexpr uint32_t kModeTypeDirectory = 0040000;

// A mode of 0 means that the file does not exist.
struct FileStat {
  int64_t mtime = 0;  // Nanoseconds, like ctime.
  int64_t ctime = 0;
  uint64_t size = 0;
  uint64_t inode = 0;
  uint16_t mode = 0;
  bool hasHardLinks = false;  // Meaningful only for a file.
  uint32_t device = 0;
  uint32_t user = 0;
  uint32_t group = 0;

  bool operator==(const FileStat&) const = default;
  [[nodiscard]] bool exists() const { return mode != 0; }
  [[nodiscard]] bool isFile() const { return (mode & kModeTypeMask) == kModeTypeFile; }
  [[nodiscard]] bool isLink() const { return (mode & kModeTypeMask) == kModeTypeLink; }
  [[nodiscard]] bool isDirectory() const { return (mode & kModeTypeMask) == kModeTypeDirectory; }

  // Whether any change made after `now` must alter this stat, so that it is not racy. Take `now` from `readFileClock()`
  // before reading the file. file_clock.h describes how that time is converted to another machine's clock.
  [[nodiscard]] bool isStableAt(int64_t now) const;
  // Like `isStableAt`, for a `time` on the file system's own clock, such as another file's mtime.
  [[nodiscard]] bool hasChangedBefore(int64_t time) const;
};

// Reads the clock from which the kernel sets the timestamps of local files, in nanoseconds.
int64_t readFileClock();

enum class Links : uint8_t { Follow, NoFollow };

FileStat statAt(const DirectoryHandle& directory, const char* path, Links links = Links::NoFollow);
FileStat statHandle(const Handle& file);
DirectoryHandle openDirectory(const DirectoryHandle& directory, const char* path, Links links = Links::NoFollow);

// Cheaper than `openDirectory`. The handle can stat the directory and its entries, but cannot list them.
DirectoryHandle openDirectoryForStat(const DirectoryHandle& directory, const char* path);

// Never blocks on a FIFO. Returns an empty handle unless `path` is a regular file. Sets `stat`.
FileHandle openFile(const DirectoryHandle& directory, const char* path, FileStat& stat, Links links = Links::NoFollow);

// Fills the buffer from `offset`. Returns less only at the end of the file.
size_t readAt(const FileHandle& file, char* buffer, size_t size, uint64_t offset);
std::string readPrefix(const FileHandle& file, size_t size);
// Returns nullopt if the read would need disk I/O.
std::optional<std::string> readIfCached(const FileHandle& file, size_t size);

// The content of a small regular file, following links.
std::optional<std::string> readWholeFile(const std::string& path);
std::optional<std::string> readLink(const DirectoryHandle& directory, const char* path);

// Visits each entry except "." and "..". The name ends in a NUL.
void listDirectory(const DirectoryHandle& directory,
                   const std::function<void(std::string_view name, bool isDirectory)>& visit);

// Only for files that git never changes in place: truncating a mapped file kills the process.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view getBytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace taskdiff
