#include <napi.h>

#include "binding/job_dispatcher.h"
#include "binding/name_watch_calls.h"
#include "binding/nodegit_guards.h"
#include "binding/object_calls.h"
#include "binding/provision_calls.h"
#include "binding/rescan_calls.h"
#include "binding/worktree_calls.h"
#include "filter/pattern.h"
#include "platform/directory_tree.h"

namespace taskdiff {
namespace {

void handleConnect(const Napi::CallbackInfo& info) { JobDispatcher::connect(info[0].As<Napi::Function>()); }

void handleCancel(const Napi::CallbackInfo& info) { JobDispatcher::fromEnv(info.Env()).cancel(info[0]); }

void handleUnref(const Napi::CallbackInfo& info) {
  JobDispatcher::fromEnv(info.Env()).unref(info.Env(), info[0].As<Napi::Number>().Int64Value());
}

Napi::Value handleGetProgress(const Napi::CallbackInfo& info) {
  const Job* job = JobDispatcher::fromEnv(info.Env()).findJob(info[0]);
  if (job == nullptr || job->stepCount == 0) return info.Env().Undefined();
  Napi::Object out = Napi::Object::New(info.Env());
  out["completed"] = static_cast<double>(job->completedSteps);
  out["total"] = static_cast<double>(job->stepCount);
  return out;
}

Napi::Value handleMeasureDiskUsage(const Napi::CallbackInfo& info) {
  return JobDispatcher::fromEnv(info.Env())
      .start(info.Env(), nullptr, [path = info[0].As<Napi::String>().Utf8Value()](Job& job) -> Reply {
        return [bytes = measureDiskUsage(job, path)](Napi::Object& out) { out["bytes"] = static_cast<double>(bytes); };
      });
}

Napi::Value handleRemoveTree(const Napi::CallbackInfo& info) {
  constexpr int64_t kNanosPerMilli = 1'000'000;
  std::optional<int64_t> keepNewerThan;
  if (info[1].IsNumber()) keepNewerThan = info[1].As<Napi::Number>().Int64Value() * kNanosPerMilli;
  return JobDispatcher::fromEnv(info.Env())
      .start(info.Env(), nullptr, [path = info[0].As<Napi::String>().Utf8Value(), keepNewerThan](Job& job) -> Reply {
        removeTree(job, path, keepNewerThan);
        return [](Napi::Object&) {};
      });
}

// Matches the condition of a config include. Returns undefined if the pattern is unsupported.
Napi::Value handleMatchGlob(const Napi::CallbackInfo& info) try {
  const std::string glob = info[0].As<Napi::String>();
  const std::string path = info[1].As<Napi::String>();
  return Napi::Boolean::New(info.Env(), matchesGlob(glob, path.c_str(), true));
} catch (const Failure&) {
  return info.Env().Undefined();
}

Napi::Object exportAll(Napi::Env env, Napi::Object exports) {
  exports["connect"] = Napi::Function::New(env, handleConnect);
  exports["cancel"] = Napi::Function::New(env, handleCancel);
  exports["unref"] = Napi::Function::New(env, handleUnref);
  exports["getProgress"] = Napi::Function::New(env, handleGetProgress);
  exports["measureDiskUsage"] = Napi::Function::New(env, handleMeasureDiskUsage);
  exports["removeTree"] = Napi::Function::New(env, handleRemoveTree);
  exports["matchGlob"] = Napi::Function::New(env, handleMatchGlob);
  exportNameWatchCalls(env, exports);
  exportNodegitGuards(env, exports);
  exportObjectCalls(env, exports);
  exportRescanCalls(env, exports);
  exportProvisionCalls(env, exports);
  exportWorktreeCalls(env, exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(taskdiff, exportAll)

}  // namespace taskdiff
