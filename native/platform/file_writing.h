// Writing to the file system. No function follows a symlink, and only `renameFile` replaces an existing file.
#pragma once

#include <future>

#include "platform/files.h"

namespace taskdiff {

class NewFile {
 public:
  NewFile(const DirectoryHandle& directory, std::string path, uint32_t permissions);

  // Thread-safe.
  void writeAt(std::string_view bytes, uint64_t offset) const;
  // Makes this file a reflink of `source`. Returns false if the file system does not support it.
  [[nodiscard]] bool tryClone(const FileHandle& source) const;
  void setPermissions(uint32_t permissions) const;
  void setModificationTime(int64_t time) const;
  [[nodiscard]] const FileHandle& getHandle() const { return file_; }
  // Some file systems report a full disk only here.
  FileStat close();

 private:
  std::string path_;
  FileHandle file_;
};

// Flushes a large file to disk, and drops it from the page cache, while it is written. The kernel then recycles a few
// pages, whereas allocating a gigabyte of new ones can take seconds in a virtual machine.
class WriteBehind {
 public:
  WriteBehind() = default;
  WriteBehind(const WriteBehind&) = delete;
  WriteBehind& operator=(const WriteBehind&) = delete;
  ~WriteBehind() { stop(); }

  // Never blocks: on a slow disk the flush lags behind. `file` must stay open until `stop` or the destructor.
  void flushUpTo(const FileHandle& file, uint64_t written);
  void stop();

 private:
  uint64_t sent_ = 0;
  std::future<void> sending_;
};

void createDirectory(const DirectoryHandle& directory, const std::string& path);
void createSymlink(const DirectoryHandle& directory, const std::string& path, const std::string& target);

void renameFile(const std::string& from, const std::string& to);

// Returns false if `path` exists already.
bool createDirectoryIfAbsent(const DirectoryHandle& directory, const std::string& path, uint32_t permissions);
// Returns whether `to` exists afterwards. False where the file system has no hard links.
bool tryCreateHardLink(const DirectoryHandle& fromDirectory, const std::string& from,
                       const DirectoryHandle& toDirectory, const std::string& to);

enum class RemoveResult : uint8_t { Removed, Missing, Failed };
RemoveResult tryRemoveFile(const DirectoryHandle& directory, const std::string& path);

// Sets the file's times to the present. The file system supplies the time, so this process's clock does not matter.
bool tryTouchFile(const std::string& path);

constexpr uint32_t kPermissionMask = 07777;
constexpr uint32_t kOwnerPermissions = 0700;

// Returns the permissions for a copy of `source`. Access that only the source's group has must not pass to another
// group, so `copy` is given that group, or else its group gets the permissions of other users.
uint32_t adoptGroup(const Handle& copy, const FileStat& source);
void trySetPermissions(const DirectoryHandle& directory, uint32_t permissions);

// Sleeps until `stat.isStableAt(readFileClock())`, or for at most three seconds if the ctime is in the future.
void waitUntilStable(const FileStat& stat);

}  // namespace taskdiff
