#include "platform/file_clock.h"

#include <unistd.h>
#ifdef __linux__
#include <sys/vfs.h>
#else
#include <sys/mount.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <mutex>
#include <unordered_map>

#include "platform/posix/linux_calls.h"
#include "platform/posix/native_types.h"

namespace taskdiff {
namespace {

// Another machine's clock moves in ticks too, of up to 16 ms.
constexpr int64_t kMaxClockTick = 20'000'000;

// The devices that are known to be local. Lock-free, since it is queried for each file read. If two devices map to one
// slot, the evicted one counts as not local, which is always safe.
class LocalDevices {
 public:
  static bool contains(uint32_t device) { return getSlot(device) == encodeDevice(device); }
  static void setLocal(uint32_t device, bool isLocal) {
    // The number of an unmounted device is reused.
    if (isLocal != contains(device)) getSlot(device) = isLocal ? encodeDevice(device) : 0;
  }

 private:
  static uint64_t encodeDevice(uint32_t device) { return uint64_t{device} + 1; }
  static std::atomic<uint64_t>& getSlot(uint32_t device) {
    static std::array<std::atomic<uint64_t>, 1021> slots{};
    return slots[device % slots.size()];
  }
};

// Estimates the clocks of non-local devices without writing to them. A device's clock had reached its newest ctime when
// that was first observed, and has advanced since by as much as the local clock.
class ObservedClocks {
 public:
  // Never destroyed: threads may still be running while the process exits.
  static ObservedClocks& getInstance() {
    static auto* const clocks = new ObservedClocks;
    return *clocks;
  }

  void recordCtime(const FileStat& stat) {
    const std::lock_guard lock(mutex_);
    Observation& newest = newest_[stat.device];
    if (stat.ctime > newest.ctime) newest = {stat.ctime, std::chrono::steady_clock::now()};
  }

  int64_t estimateTime(uint32_t device, int64_t now) {
    const std::lock_guard lock(mutex_);
    const auto newest = newest_.find(device);
    if (newest == newest_.end()) return 0;
    const std::chrono::nanoseconds sinceSeen = std::chrono::steady_clock::now() - newest->second.at;
    const int64_t sinceNow = std::max<int64_t>(0, readFileClock() - now);
    // One ctime in the future must not make all others look old, so the local clock is the upper bound.
    const int64_t whenSeen = std::min(newest->second.ctime, now + sinceNow);
    return std::min<int64_t>(now, whenSeen + sinceSeen.count() - sinceNow - kMaxClockTick);
  }

 private:
  struct Observation {
    int64_t ctime = 0;
    std::chrono::steady_clock::time_point at = std::chrono::steady_clock::now();
  };
  std::mutex mutex_;
  std::unordered_map<uint32_t, Observation> newest_;
};

int64_t readClock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return toNanoseconds(now);
}

#ifdef __linux__

// src/platform/file-clock.ts has the same list, for when the addon is not loaded.
bool isOnLocalFileSystem(const Handle& file) {
  // ext4, XFS, Btrfs, F2FS, tmpfs, overlayfs and ZFS. Not every system's headers name them all.
  constexpr auto kLocal =
      std::to_array<uint32_t>({0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x01021994, 0x794c7630, 0x2fc12fc1});
  struct statfs system {};
  return fstatfs(toDescriptor(file), &system) == 0 &&
         std::ranges::count(kLocal, static_cast<uint32_t>(system.f_type)) > 0;
}

#else

bool isOnLocalFileSystem(const Handle& file) {
  struct statfs system {};
  return fstatfs(toDescriptor(file), &system) == 0 && std::string_view(system.f_fstypename) == "apfs";
}

#endif

#ifdef TASKDIFF_LINUX_CALLS

// The kernel sets a new pipe's ctime as it would a new file's. Returns 0 if no descriptor is available.
int64_t readPipeCtime() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return 0;
  const auto readEnd = NativeHandle::wrapDescriptor<FileHandle>(ends[0]);
  const auto writeEnd = NativeHandle::wrapDescriptor<FileHandle>(ends[1]);
  return statHandle(readEnd).ctime;
}

// A preloaded library such as libfaketime gives the process another time than the kernel's.
bool processHasKernelTime() {
  const int64_t before = readClock(CLOCK_REALTIME_COARSE);
  const int64_t ctime = readPipeCtime();
  return ctime == 0 || (before <= ctime && ctime <= readClock(CLOCK_REALTIME));
}

#endif

}  // namespace

int64_t readFileClock() {
#ifdef TASKDIFF_LINUX_CALLS
  static const bool hasKernelTime = processHasKernelTime();
  return hasKernelTime ? readClock(CLOCK_REALTIME_COARSE) : readPipeCtime();
#else
  // A kernel may set timestamps to the time of its last tick, which no portable call returns.
  return readClock(CLOCK_REALTIME) - kMaxClockTick;
#endif
}

bool checkIsLocal(const Handle& file, const FileStat& stat) {
  const bool isLocal = isOnLocalFileSystem(file);
  LocalDevices::setLocal(stat.device, isLocal);
  if (!isLocal) ObservedClocks::getInstance().recordCtime(stat);
  return isLocal;
}

int64_t toDeviceTime(uint32_t device, int64_t now) {
  // git treats an index with timestamp 0 as having no timestamp, and then trusts every entry.
  return std::max(kNanosPerSecond,
                  LocalDevices::contains(device) ? now : ObservedClocks::getInstance().estimateTime(device, now));
}

bool FileStat::hasChangedBefore(int64_t time) const {
  // No call returns a file system's timestamp granularity, so it is inferred from a round ctime.
  constexpr int64_t kExfatStep = 10'000'000;
  int64_t step = 0;
  if (ctime % kExfatStep == 0) step = ctime % kNanosPerSecond == 0 ? 2 * kNanosPerSecond : kExfatStep;
  // Only ctime counts, since every change sets it and no program can set it back.
  return ctime < time - step;
}

bool FileStat::isStableAt(int64_t now) const {
  if (!exists()) return true;
  if (!LocalDevices::contains(device)) ObservedClocks::getInstance().recordCtime(*this);
  return hasChangedBefore(toDeviceTime(device, now));
}

}  // namespace taskdiff
