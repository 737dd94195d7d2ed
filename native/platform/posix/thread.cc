#include "platform/thread.h"

#include <pthread.h>
#include <sched.h>

#include <memory>
#include <system_error>
#include <thread>

#include "platform/posix/linux_calls.h"

namespace taskdiff {
namespace {

// glibc's default. Only the pages that are used take memory.
constexpr size_t kStackSize = size_t{8} << 20;

void* runAndDeleteTask(void* work) {
  const std::unique_ptr<std::function<void()>> owned(static_cast<std::function<void()>*>(work));
  (*owned)();
  return nullptr;
}

}  // namespace

void startThread(std::function<void()> work) {
  auto* ownedTask = new std::function<void()>(std::move(work));
  pthread_attr_t attributes{};
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, runAndDeleteTask, ownedTask);
  pthread_attr_destroy(&attributes);
  if (error == 0) return;
  delete ownedTask;
  throw std::system_error(error, std::generic_category());
}

std::future<void> tryStartThread(std::function<void()> work) try {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(work));
  std::future<void> end = task->get_future();
  startThread([task] { (*task)(); });
  return end;
} catch (const std::system_error&) {
  return {};
}

size_t countUsableCores() {
#ifdef TASKDIFF_LINUX_CALLS
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::thread::hardware_concurrency();
}

}  // namespace taskdiff
