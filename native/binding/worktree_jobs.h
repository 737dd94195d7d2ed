// Starts jobs on a `WorktreeCache`. Each call's first argument is the handle, and its second the request.
#pragma once

#include "binding/fields.h"
#include "binding/job_dispatcher.h"
#include "jobs/worktree_cache.h"
#include "scan/file_reader.h"

namespace taskdiff {

using WorktreeHandle = Napi::External<std::shared_ptr<WorktreeCache>>;
using ScanJobBody = std::function<Reply(WorktreeCache&, FileReader&, ScanResult&)>;

// `target` is a handle, or an object with a `handle` and the job's `snapshotObjectsPath`.
std::shared_ptr<WorktreeCache>& getWorktreeCache(const Napi::Value& target);
inline std::shared_ptr<WorktreeCache>& getWorktreeCache(const Napi::CallbackInfo& info) {
  return getWorktreeCache(info[0]);
}

// Scans, then runs `body` unless TypeScript must first describe a nested repository. The scan may skip the paths that
// `filter` rejects.
Napi::Value startAfterScan(const Napi::CallbackInfo& info, ScanJobBody body, PathFilter filter = {});
Napi::Value startWithoutScan(const Napi::CallbackInfo& info, std::function<Reply(WorktreeCache&, JobContext&)> body);

inline Napi::Buffer<char> toBuffer(Napi::Env env, std::string_view bytes) {
  return Napi::Buffer<char>::Copy(env, bytes.data(), bytes.size());
}

inline Napi::Float64Array toFloat64Array(Napi::Env env, const std::vector<double>& numbers) {
  Napi::Float64Array table = Napi::Float64Array::New(env, numbers.size());
  std::ranges::copy(numbers, table.Data());
  return table;
}

}  // namespace taskdiff
