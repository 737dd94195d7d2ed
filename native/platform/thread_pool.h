// The addon's thread pool. Threads start on demand and end when idle; none keeps the process alive.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace taskdiff {

using Task = std::function<void()>;

size_t getCoreCount();

// Runs a task, which must not throw, as soon as one of the few job slots is free.
void startJob(Task task);

// Runs `task` once fewer than `threadCount` threads are busy, since more threads do not help a saturated machine.
// `owner` must call `cancelHelperTasks` when it is done.
void queueHelperTask(const void* owner, Task task, size_t threadCount);
void cancelHelperTasks(const void* owner);

// During its lifetime, the current pool thread is waiting for others, and does not count as busy.
class BlockedScope {
 public:
  BlockedScope();
  BlockedScope(const BlockedScope&) = delete;
  BlockedScope& operator=(const BlockedScope&) = delete;
  ~BlockedScope();
};

// Runs its jobs one at a time, in order, without holding a thread while they wait.
class Strand : public std::enable_shared_from_this<Strand> {
 public:
  void postTask(Task task);
  // Runs `task`, which must not throw, on this thread. Does nothing if the strand is busy.
  void runIfIdle(const Task& task);

 private:
  void runNext();
  void scheduleNext();

  std::mutex mutex_;
  std::deque<Task> waiting_;
  bool running_ = false;
};

}  // namespace taskdiff
