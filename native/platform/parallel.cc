#include "platform/parallel.h"

#include <exception>
#include <memory>

namespace taskdiff {
namespace {

// Outlives `runConcurrently`, because a helper task may get a thread only after the work has finished.
struct WorkerGroup {
  std::mutex mutex;
  std::condition_variable workerFinished;
  const std::function<void()>* work = nullptr;
  size_t activeCount = 0;
  std::exception_ptr error;

  void runTask() {
    std::unique_lock lock(mutex);
    const std::function<void()>* current = work;
    if (current == nullptr) return;
    activeCount++;
    lock.unlock();
    std::exception_ptr thrown;
    try {
      (*current)();
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
    if (!error) error = std::move(thrown);
    thrown = nullptr;
    activeCount--;
    workerFinished.notify_all();
  }
};

}  // namespace

void runConcurrently(size_t threadCount, const std::function<void()>& work) {
  if (threadCount <= 1) {
    work();
    return;
  }
  const auto group = std::make_shared<WorkerGroup>();
  group->work = &work;
  for (size_t i = 1; i < threadCount; i++)
    queueHelperTask(
        group.get(), [group] { group->runTask(); }, threadCount);
  group->runTask();

  cancelHelperTasks(group.get());

  std::unique_lock lock(group->mutex);
  group->work = nullptr;
  waitUntil(group->workerFinished, lock, [&] { return group->activeCount == 0; });
  if (group->error) std::rethrow_exception(std::move(group->error));
}

}  // namespace taskdiff
