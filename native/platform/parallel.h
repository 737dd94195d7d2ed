// Parallel loops on the addon's thread pool. The calling thread always participates and never waits for a helper that
// has not started, so loops may nest, and they finish even when the pool is busy.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "platform/thread_pool.h"
#include "util/job.h"

namespace taskdiff {

// Waits until `isSatisfied()`, and lets the pool run another thread meanwhile.
template <typename Condition>
void waitUntil(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, const Condition& isSatisfied) {
  if (isSatisfied()) return;
  const BlockedScope blocked;
  changed.wait(lock, isSatisfied);
}

// Runs `work` on this thread and on up to `threadCount - 1` others. Rethrows the first exception.
void runConcurrently(size_t threadCount, const std::function<void()>& work);

// Calls `body(i)` for each i below `count`. Indexes are claimed in ascending order.
template <typename Body>
void parallelFor(const Job& job, size_t count, const Body& body, size_t threadCount = getCoreCount()) {
  std::atomic<size_t> next{0};
  runConcurrently(std::min(threadCount, count), [&] {
    try {
      for (size_t i = next++; i < count; i = next++) {
        job.throwIfCancelled();
        body(i);
      }
    } catch (...) {
      next = count;
      throw;
    }
  });
}

template <typename First, typename Second>
void invokeInParallel(const Job& job, const First& first, const Second& second) {
  parallelFor(job, 2, [&](size_t i) { i == 0 ? first() : second(); });
}

// Calls `body` on chunks of up to `size` items. A single chunk runs on this thread.
template <typename Item, typename Body>
void parallelForChunks(const Job& job, std::span<Item> items, size_t size, const Body& body) {
  if (items.size() <= size) return body(items);
  parallelFor(job, (items.size() + size - 1) / size,
              [&](size_t i) { body(items.subspan(i * size, std::min(size, items.size() - i * size))); });
}

// Calls `visit(item, more)` on the first item, and on every item that a visit adds to `more`.
template <typename Item, typename Visit>
void parallelWalk(const Job& job, Item first, const Visit& visit, size_t threadCount = getCoreCount()) {
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Item> waiting;
  waiting.push_back(std::move(first));
  size_t visiting = 0;
  bool failed = false;

  runConcurrently(threadCount, [&] {
    std::vector<Item> more;
    std::unique_lock lock(mutex);
    for (;;) {
      waitUntil(changed, lock, [&] { return failed || !waiting.empty() || visiting == 0; });
      if (failed || waiting.empty()) return;
      Item item = std::move(waiting.back());
      waiting.pop_back();
      visiting++;
      lock.unlock();
      try {
        job.throwIfCancelled();
        visit(item, more);
      } catch (...) {
        lock.lock();
        failed = true;
        changed.notify_all();
        throw;
      }
      lock.lock();
      visiting--;
      for (Item& added : more) waiting.push_back(std::move(added));
      if (more.size() > 1 || visiting == 0) changed.notify_all();
      more.clear();
    }
  });
}

}  // namespace taskdiff
