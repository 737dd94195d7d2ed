#pragma once

#include <napi.h>

#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "platform/thread_pool.h"
#include "util/job.h"

namespace taskdiff {

// Fills in the object that JavaScript receives. Runs on the JavaScript thread.
using Reply = std::function<void(Napi::Object& out)>;
// Runs on the thread pool, and must not call into JavaScript.
using JobBody = std::function<Reply(Job&)>;

// Delivers job results from the thread pool to one JavaScript environment, which may be a worker that is terminated at
// any moment.
class JobDispatcher : public std::enable_shared_from_this<JobDispatcher> {
 public:
  // `onResult(id, result)` is called once for each job.
  static void connect(const Napi::Function& onResult);
  static JobDispatcher& fromEnv(Napi::Env env);

  // Returns the job's id. If `strand` is null, the job may run concurrently with any other.
  Napi::Value start(Napi::Env env, Strand* strand, JobBody body);
  // Starts a job that waits without a thread. `wait` receives the function that completes the job, which any thread may
  // call any number of times, and returns the state that must live until then.
  using CompleteJob = std::function<void(Reply)>;
  Napi::Value startWaiting(Napi::Env env, const std::function<std::shared_ptr<void>(CompleteJob)>& wait);
  void cancel(const Napi::Value& id);
  // Lets the process exit without waiting for the job `id`.
  void unref(napi_env env, uint64_t id);
  // Returns null once the job has completed.
  Job* findJob(const Napi::Value& id);

 private:
  struct Completion;
  static void deliverCompletion(napi_env env, napi_value callback, void* dispatcher, void* completion);
  void postCompletion(std::unique_ptr<Completion> completion);
  Napi::Value registerJob(Napi::Env env, const std::shared_ptr<Job>& job);
  void close();

  // For the JavaScript thread only.
  std::unordered_map<uint64_t, std::shared_ptr<Job>> running_;
  std::unordered_set<uint64_t> awaited_;
  std::unordered_map<uint64_t, std::pair<CompleteJob, std::shared_ptr<void>>> waiting_;

  std::mutex mutex_;
  napi_threadsafe_function channel_ = nullptr;
};

}  // namespace taskdiff
