#include "binding/nodegit_guards.h"

#include <system_error>
#include <thread>
#include <vector>

#include "binding/job_dispatcher.h"
#include "odb/loose_check.h"

namespace taskdiff {
namespace {

Napi::Value handleFindTruncatedCommit(const Napi::CallbackInfo& info) {
  return JobDispatcher::fromEnv(info.Env())
      .start(info.Env(), nullptr, [objects = info[0].As<Napi::String>().Utf8Value()](Job& job) -> Reply {
        return [path = findTruncatedCommit(job, objects)](Napi::Object& out) { out["path"] = path; };
      });
}

// The thread limit may come from `ulimit`, a control group or memory, so the only reliable test is to start them.
Napi::Value handleCanStartThreads(const Napi::CallbackInfo& info) {
  const size_t count = info[0].As<Napi::Number>().Uint32Value();
  std::mutex gate;
  std::unique_lock closed(gate);
  std::vector<std::thread> threads;
  threads.reserve(count);
  try {
    while (threads.size() < count) threads.emplace_back([&gate] { const std::lock_guard passed(gate); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the count tells.
  }
  closed.unlock();
  for (std::thread& thread : threads) thread.join();
  return Napi::Boolean::New(info.Env(), threads.size() == count);
}

}  // namespace

void exportNodegitGuards(Napi::Env env, Napi::Object& exports) {
  exports["findTruncatedCommit"] = Napi::Function::New(env, handleFindTruncatedCommit);
  exports["canStartThreads"] = Napi::Function::New(env, handleCanStartThreads);
}

}  // namespace taskdiff
