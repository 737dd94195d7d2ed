#include "platform/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <system_error>
#include <utility>

#include "platform/thread.h"

namespace taskdiff {
namespace {

constexpr size_t kMaxThreadCount = 16;
constexpr auto kIdleTimeout = std::chrono::seconds(10);

class Pool {
 public:
  // Never destroyed: threads may still be running while the process exits.
  static Pool& getInstance() {
    static Pool* const pool = new Pool;
    return *pool;
  }

  void startJob(Task task) {
    std::unique_lock lock(mutex_);
    jobs_.push_back(std::move(task));
    if (runningJobs_ < getJobSlotCount()) wakeWorker(lock);
  }

  void queueHelperTask(const void* owner, Task task, size_t threadCount) {
    std::unique_lock lock(mutex_);
    helpers_.push_back({owner, std::move(task), threadCount});
    if (countStartableHelpers() > 0) wakeWorker(lock);
  }

  void cancelHelperTasks(const void* owner) {
    const std::lock_guard lock(mutex_);
    std::erase_if(helpers_, [owner](const HelperTask& helper) { return helper.owner == owner; });
  }

  void enterBlocked() {
    std::unique_lock lock(mutex_);
    blockedCount_++;
    if (countStartableHelpers() > 0) wakeWorker(lock);
  }

  void leaveBlocked() {
    const std::lock_guard lock(mutex_);
    blockedCount_--;
  }

 private:
  struct HelperTask {
    const void* owner;
    Task task;
    size_t threadCount;
  };

  // Two more than the cores, so that long jobs do not starve short ones.
  static size_t getJobSlotCount() { return getCoreCount() + 2; }

  [[nodiscard]] size_t countStartableHelpers() const {
    size_t count = 0;
    for (const HelperTask& helper : helpers_) count += busy_ + count < helper.threadCount + blockedCount_ ? 1 : 0;
    return count;
  }

  [[nodiscard]] size_t countRunnableTasks() const {
    return countStartableHelpers() + std::min(jobs_.size(), getJobSlotCount() - runningJobs_);
  }

  void wakeWorker(std::unique_lock<std::mutex>& lock) {
    if (threads_ - busy_ >= countRunnableTasks()) {
      lock.unlock();
      wake_.notify_one();
      return;
    }
    try {
      startThread([this] { runWorkerLoop(); });
      threads_++;
    } catch (const std::system_error&) {
      // At the thread limit, an existing thread will run the task.
      if (threads_ > 0) return;
      jobs_.pop_back();
      throw;
    }
  }

  void runWorkerLoop() {
    std::unique_lock lock(mutex_);
    while (wake_.wait_for(lock, kIdleTimeout, [this] { return countRunnableTasks() > 0; })) {
      const auto helper = std::ranges::find_if(
          helpers_, [this](const HelperTask& it) { return busy_ < it.threadCount + blockedCount_; });
      const bool isJob = helper == helpers_.end();
      Task task = std::move(isJob ? jobs_.front() : helper->task);
      isJob ? jobs_.pop_front() : void(helpers_.erase(helper));
      busy_++;
      if (isJob) runningJobs_++;
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      busy_--;
      if (isJob) runningJobs_--;
    }
    threads_--;
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Task> jobs_;
  std::deque<HelperTask> helpers_;
  size_t threads_ = 0;
  size_t busy_ = 0;
  size_t blockedCount_ = 0;
  size_t runningJobs_ = 0;
};

}  // namespace

size_t getCoreCount() {
  static const size_t count = std::clamp<size_t>(countUsableCores(), 1, kMaxThreadCount);
  return count;
}

void startJob(Task task) { Pool::getInstance().startJob(std::move(task)); }
void queueHelperTask(const void* owner, Task task, size_t threadCount) {
  Pool::getInstance().queueHelperTask(owner, std::move(task), threadCount);
}

void cancelHelperTasks(const void* owner) { Pool::getInstance().cancelHelperTasks(owner); }

BlockedScope::BlockedScope() { Pool::getInstance().enterBlocked(); }

BlockedScope::~BlockedScope() { Pool::getInstance().leaveBlocked(); }

void Strand::postTask(Task task) {
  const std::lock_guard lock(mutex_);
  if (!running_) startJob([self = shared_from_this()] { self->runNext(); });
  running_ = true;
  waiting_.push_back(std::move(task));
}

void Strand::runIfIdle(const Task& task) {
  std::unique_lock lock(mutex_);
  if (std::exchange(running_, true)) return;
  lock.unlock();
  task();
  scheduleNext();
}

void Strand::runNext() {
  std::unique_lock lock(mutex_);
  Task task = std::move(waiting_.front());
  waiting_.pop_front();
  lock.unlock();
  task();
  task = nullptr;
  scheduleNext();
}

void Strand::scheduleNext() {
  const std::lock_guard lock(mutex_);
  running_ = !waiting_.empty();
  // Going to the back of the queue keeps one busy worktree from starving the others.
  if (running_) startJob([self = shared_from_this()] { self->runNext(); });
}

}  // namespace taskdiff
