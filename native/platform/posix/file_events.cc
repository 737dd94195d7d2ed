#include "platform/file_events.h"

#include <cerrno>
#include <thread>

#include "platform/file_clock.h"
#include "platform/posix/linux_calls.h"
#include "platform/posix/native_types.h"
#include "platform/thread.h"

#ifdef TASKDIFF_LINUX_CALLS
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>
#endif

namespace taskdiff {

#ifdef TASKDIFF_LINUX_CALLS

namespace {

constexpr uint32_t kListingEvents = IN_CREATE | IN_DELETE | IN_MOVE;
constexpr uint32_t kSelfEvents = IN_DELETE_SELF | IN_MOVE_SELF;
constexpr uint32_t kAllEvents = kListingEvents | kSelfEvents | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE;

FileEvent toFileEvent(const inotify_event& event) {
  return {
      .watchId = event.wd,
      .name = event.len > 0 ? event.name : "",
      .isOverflow = (event.mask & IN_Q_OVERFLOW) != 0,
      .endsWatch = (event.mask & IN_IGNORED) != 0,
      .removesDirectory = (event.mask & kSelfEvents) != 0,
      .changesSubdirectories = (event.mask & IN_ISDIR) != 0 && (event.mask & kListingEvents) != 0,
  };
}

}  // namespace

bool FileEventQueue::ensureStarted() {
  if (instance_) return true;
  auto instance = NativeHandle::wrapDescriptor<FileHandle>(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!instance) return false;
  startThread([this, descriptor = toDescriptor(instance)] {
    for (pollfd request{descriptor, POLLIN, 0}; poll(&request, 1, -1) >= 0 || errno == EINTR;) {
      onReadable_();
      // Coalesces a burst of writes. A scan reads the queue itself, so this does not delay it.
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  });
  instance_ = std::move(instance);
  return true;
}

int FileEventQueue::addWatch(const DirectoryHandle& directory, WatchScope scope) {
  if (!checkIsLocal(directory, statHandle(directory)) || !ensureStarted()) return -1;
  // The path of the descriptor names the directory that the caller has open, even after a rename.
  const std::string path = "/proc/self/fd/" + std::to_string(toDescriptor(directory));
  const uint32_t events = scope == WatchScope::DirectoryOnly ? kSelfEvents : kAllEvents;
  return inotify_add_watch(toDescriptor(instance_), path.c_str(), events | IN_MASK_ADD | IN_ONLYDIR);
}

void FileEventQueue::removeWatch(int watchId) { inotify_rm_watch(toDescriptor(instance_), watchId); }

void FileEventQueue::readEvents(const std::function<void(const FileEvent&)>& visit) {
  // The queue is bounded, so this many reads empty it even while another process keeps filling it.
  constexpr int kMaxReads = 4096;
  for (int readCount = 0; instance_; readCount++) {
    const ssize_t filled = read(toDescriptor(instance_), buffer_.data(), buffer_.size());
    if (filled <= 0) return;
    for (ssize_t offset = 0; offset < filled;) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer_.data() + offset);
      visit(toFileEvent(*event));
      offset += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
    }
    if (readCount == kMaxReads) return visit({.isOverflow = true});
  }
}

#else

int FileEventQueue::addWatch(const DirectoryHandle&, WatchScope) { return -1; }
void FileEventQueue::removeWatch(int) {}
void FileEventQueue::readEvents(const std::function<void(const FileEvent&)>&) {}

#endif

}  // namespace taskdiff
