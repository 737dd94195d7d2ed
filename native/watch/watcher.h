// Directory watches. All watches of a process share one `FileEventQueue`. On a platform without file events, each
// directory counts as always changed.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "platform/files.h"

namespace taskdiff {

// The listeners that wait for the next event from a set of directories.
class ListenerList {
 public:
  ListenerList() = default;
  ListenerList(const ListenerList&) = delete;
  ListenerList& operator=(const ListenerList&) = delete;
  ~ListenerList() { notifyAll(); }

  // `listener` is called once, on any thread, unless it is freed first.
  void addListener(const std::shared_ptr<std::function<void()>>& listener);
  void notifyAll();

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<std::function<void()>>> listeners_;
};

// One watched directory. `parent` and `listeners` must outlive it.
class DirectoryWatch {
 public:
  DirectoryWatch(DirectoryWatch* parent, ListenerList& listeners) : parent_(parent), listeners_(listeners) {}
  DirectoryWatch(const DirectoryWatch&) = delete;
  DirectoryWatch& operator=(const DirectoryWatch&) = delete;
  ~DirectoryWatch();

  // Watches the open directory from now on. False at the watch limit, and on a file system that
  // does not report all changes.
  bool attach(const DirectoryHandle& directory, const FileStat& stat);
  [[nodiscard]] bool isAttachedTo(const FileStat& stat) const {
    return watchId_ >= 0 && stat.inode == inode_ && stat.device == device_;
  }
  void markChanged();

  // A scan clears each flag before it reads the directory, so that a concurrent change sets it again.
  std::atomic<bool> changed{true};
  std::atomic<bool> changedHereOrBelow{true};
  // A subdirectory was created, deleted or moved, or events were lost: the watches of descendants are unreliable.
  std::atomic<bool> subtreeIsStale{false};

 private:
  friend class Watcher;

  DirectoryWatch* const parent_;
  ListenerList& listeners_;
  std::atomic<int> watchId_{-1};
  uint64_t inode_ = 0;
  uint32_t device_ = 0;
};

// Watches one name in a directory, and the directory itself for being moved or deleted. Thousands can share a
// directory, since an event costs time only for the watches of its name.
class NameWatch {
 public:
  // A wildcard: no file can have this name.
  static constexpr const char* kAnyName = "/";

  // With an empty `name`, only the directory itself is watched. `listeners` must outlive this object.
  NameWatch(std::string name, ListenerList& listeners) : name_(std::move(name)), listeners_(listeners) {}
  NameWatch(const NameWatch&) = delete;
  NameWatch& operator=(const NameWatch&) = delete;
  ~NameWatch();

  // Must be called at most once. Returns false in the same cases as `DirectoryWatch::attach`.
  bool attach(const DirectoryHandle& directory);

 private:
  friend class Watcher;

  const std::string name_;
  ListenerList& listeners_;
  int watchId_ = -1;
};

// Returns once every change made so far shows in the flags.
void drainEvents();

}  // namespace taskdiff
