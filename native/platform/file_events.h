// File system events from the kernel. Only Linux has an implementation, which uses inotify.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "platform/handle.h"

namespace taskdiff {

struct FileEvent {
  int watchId = -1;
  // The entry that changed. Empty for an event of the watched directory itself.
  const char* name = "";
  // The queue overflowed, so events of every watch were lost. `watchId` is not set.
  bool isOverflow = false;
  // The kernel has removed the watch.
  bool endsWatch = false;
  // The watched directory was moved or deleted.
  bool removesDirectory = false;
  // A subdirectory was created, deleted or moved.
  bool changesSubdirectories = false;
};

enum class WatchScope : uint8_t { DirectoryOnly, DirectoryAndEntries };

// Not thread-safe. It must never be destroyed, because its thread runs until the process exits.
class FileEventQueue {
 public:
  // `onReadable` is called on a background thread while events are queued.
  explicit FileEventQueue(std::function<void()> onReadable) : onReadable_(std::move(onReadable)) {}

  // Returns the watch's id, which all watches of one directory share. Returns -1 at the watch limit, and on a file
  // system or a platform that does not report every change.
  int addWatch(const DirectoryHandle& directory, WatchScope scope);
  void removeWatch(int watchId);
  // Calls `visit` for each queued event, without blocking.
  void readEvents(const std::function<void(const FileEvent&)>& visit);

 private:
  bool ensureStarted();

  const std::function<void()> onReadable_;
  FileHandle instance_;
  alignas(std::max_align_t) std::array<char, 65536> buffer_{};
};

}  // namespace taskdiff
