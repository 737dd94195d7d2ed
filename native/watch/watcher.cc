#include "watch/watcher.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "platform/file_events.h"

namespace taskdiff {

void ListenerList::addListener(const std::shared_ptr<std::function<void()>>& listener) {
  const std::lock_guard lock(mutex_);
  std::erase_if(listeners_, [](const auto& other) { return other.expired(); });
  listeners_.push_back(listener);
}

void ListenerList::notifyAll() {
  const std::lock_guard lock(mutex_);
  for (const auto& listener : std::exchange(listeners_, {})) {
    if (const auto callback = listener.lock()) (*callback)();
  }
}

void DirectoryWatch::markChanged() {
  changed = true;
  for (DirectoryWatch* level = this; level != nullptr; level = level->parent_) level->changedHereOrBelow = true;
}

class Watcher {
 public:
  // Never destroyed: its thread runs until the process ends.
  static Watcher& getInstance() {
    static auto* const watcher = new Watcher;
    return *watcher;
  }

  bool attach(DirectoryWatch& watch, const DirectoryHandle& directory) {
    const std::lock_guard lock(mutex_);
    detachLocked(watch);
    watch.watchId_ = queue_.addWatch(directory, WatchScope::DirectoryAndEntries);
    if (watch.watchId_ >= 0) watches_[watch.watchId_].directoryWatches.insert(&watch);
    return watch.watchId_ >= 0;
  }

  bool attach(NameWatch& watch, const DirectoryHandle& directory) {
    const std::lock_guard lock(mutex_);
    watch.watchId_ =
        queue_.addWatch(directory, watch.name_.empty() ? WatchScope::DirectoryOnly : WatchScope::DirectoryAndEntries);
    if (watch.watchId_ >= 0) watches_[watch.watchId_].byName[watch.name_].insert(&watch);
    return watch.watchId_ >= 0;
  }

  void detach(NameWatch& watch) {
    const std::lock_guard lock(mutex_);
    const auto found = watches_.find(watch.watchId_);
    if (found == watches_.end()) return;
    auto& byName = found->second.byName;
    byName[watch.name_].erase(&watch);
    if (byName[watch.name_].empty()) byName.erase(watch.name_);
    removeIfUnused(found);
  }

  void detach(DirectoryWatch& watch) {
    const std::lock_guard lock(mutex_);
    detachLocked(watch);
  }

  void drainQueue() {
    const std::lock_guard lock(mutex_);
    queue_.readEvents([this](const FileEvent& event) { dispatchEvent(event); });
  }

 private:
  // All watches of one directory. The kernel gives them one id.
  struct Watches {
    std::unordered_set<DirectoryWatch*> directoryWatches;
    std::unordered_map<std::string, std::unordered_set<NameWatch*>> byName;
  };
  using WatchesById = std::unordered_map<int, Watches>;

  void detachLocked(DirectoryWatch& watch) {
    const auto found = watches_.find(watch.watchId_.exchange(-1));
    if (found == watches_.end()) return;
    found->second.directoryWatches.erase(&watch);
    removeIfUnused(found);
  }

  void removeIfUnused(WatchesById::iterator found) {
    if (!found->second.directoryWatches.empty() || !found->second.byName.empty()) return;
    queue_.removeWatch(found->first);
    watches_.erase(found);
  }

  void dispatchEvent(const FileEvent& event) {
    if (event.isOverflow) {
      for (const auto& [watchId, watches] : watches_) notifyWatches(watches, event);
    } else if (const auto found = watches_.find(event.watchId); found != watches_.end()) {
      notifyWatches(found->second, event);
      if (event.endsWatch) watches_.erase(found);
    }
  }

  static void notifyWatches(const Watches& watches, const FileEvent& event) {
    const bool eventsWereLost = event.isOverflow || event.endsWatch;
    for (DirectoryWatch* watch : watches.directoryWatches) {
      if (event.endsWatch) watch->watchId_ = -1;
      if (eventsWereLost || event.changesSubdirectories) watch->subtreeIsStale = true;
      watch->markChanged();
      watch->listeners_.notifyAll();
    }

    const auto notifyNameWatches = [](const auto& nameWatches) {
      for (NameWatch* watch : nameWatches.second) watch->listeners_.notifyAll();
    };
    if (eventsWereLost || event.removesDirectory) {
      std::ranges::for_each(watches.byName, notifyNameWatches);
    } else if (*event.name != '\0') {
      for (const char* requested : {event.name, NameWatch::kAnyName}) {
        if (const auto found = watches.byName.find(requested); found != watches.byName.end()) notifyNameWatches(*found);
      }
    }
  }

  std::mutex mutex_;
  FileEventQueue queue_{[this] { drainQueue(); }};
  WatchesById watches_;
};

bool DirectoryWatch::attach(const DirectoryHandle& directory, const FileStat& stat) {
  inode_ = stat.inode;
  device_ = stat.device;
  return Watcher::getInstance().attach(*this, directory);
}

DirectoryWatch::~DirectoryWatch() { Watcher::getInstance().detach(*this); }
bool NameWatch::attach(const DirectoryHandle& directory) { return Watcher::getInstance().attach(*this, directory); }
NameWatch::~NameWatch() { Watcher::getInstance().detach(*this); }
void drainEvents() { Watcher::getInstance().drainQueue(); }

}  // namespace taskdiff
