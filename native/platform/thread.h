// Threads with an explicit stack size. The default is 128 KiB with musl and 512 KiB on macOS, which a deep directory
// tree would overflow.
#pragma once

#include <functional>
#include <future>

namespace taskdiff {

// Starts a detached thread. Throws `std::system_error` at the thread limit. `work` must not throw.
void startThread(std::function<void()> work);

// Like `startThread`, but returns a future for the completion or exception of `work`. At the thread limit, the future
// is invalid.
std::future<void> tryStartThread(std::function<void()> work);

// The number of cores that this process may run on.
size_t countUsableCores();

}  // namespace taskdiff
