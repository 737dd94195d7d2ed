#pragma once

#include <atomic>
#include <cstdint>

#include "util/failure.h"

namespace taskdiff {

// A process-wide logical clock: each call returns a greater number than all earlier ones.
inline uint64_t takeTick() {
  static std::atomic<uint64_t> clock{0};
  return ++clock;
}

// One call into the addon. Shared by all the threads that work on it.
struct Job {
  const uint64_t requestedAt = takeTick();
  std::atomic<bool> cancelled{false};
  // Whether each object that is read is verified against its id. Set before the first read.
  bool verifiesObjects = false;

  std::atomic<uint64_t> filesStatted{0};
  std::atomic<uint64_t> directoriesListed{0};
  std::atomic<uint64_t> filesRead{0};
  std::atomic<uint64_t> objectsRead{0};
  std::atomic<uint64_t> filesDiffed{0};

  // For progress reports.
  std::atomic<uint64_t> completedSteps{0};
  std::atomic<uint64_t> stepCount{0};

  void throwIfCancelled() const {
    if (cancelled.load(std::memory_order_relaxed)) throw Failure(Failure::Kind::Aborted, "aborted");
  }
};

}  // namespace taskdiff
