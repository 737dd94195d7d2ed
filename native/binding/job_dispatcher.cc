#include "binding/job_dispatcher.h"

#include <array>

namespace taskdiff {
namespace {

Reply createFailureReply(Failure::Kind kind, std::string message) {
  return [kind, message = std::move(message)](Napi::Object& out) {
    constexpr auto kKinds = std::to_array({"declined", "unreadable", "failed", "aborted", "too_large"});
    out["failure"] = kKinds.at(static_cast<size_t>(kind));
    out["message"] = message;
  };
}

Reply runJobBody(const JobBody& body, Job& job) {
  try {
    return body(job);
  } catch (const Failure& failure) {
    return createFailureReply(failure.getKind(), failure.what());
  } catch (const std::exception& error) {
    return createFailureReply(Failure::Kind::Failed, error.what());
  }
}

}  // namespace

struct JobDispatcher::Completion {
  std::shared_ptr<Job> job;
  Reply reply;
};

void JobDispatcher::connect(const Napi::Function& onResult) {
  Napi::Env env = onResult.Env();
  auto dispatcher = std::make_shared<JobDispatcher>();
  const napi_status status =
      napi_create_threadsafe_function(env, onResult, nullptr, Napi::String::New(env, "taskdiff"), 0, 1, nullptr,
                                      nullptr, dispatcher.get(), deliverCompletion, &dispatcher->channel_);
  if (status != napi_ok) throw Napi::Error::New(env);
  napi_unref_threadsafe_function(env, dispatcher->channel_);
  // Cleanup hooks run in reverse order, so this one runs before Node frees the thread-safe function.
  env.AddCleanupHook([dispatcher] { dispatcher->close(); });
  env.SetInstanceData(new std::shared_ptr<JobDispatcher>(std::move(dispatcher)));
}

JobDispatcher& JobDispatcher::fromEnv(Napi::Env env) {
  auto* dispatcher = env.GetInstanceData<std::shared_ptr<JobDispatcher>>();
  if (dispatcher == nullptr) throw Napi::Error::New(env, "the addon is not connected");
  return **dispatcher;
}

Napi::Value JobDispatcher::start(Napi::Env env, Strand* strand, JobBody body) {
  auto job = std::make_shared<Job>();
  Task task = [self = shared_from_this(), job, body = std::move(body)] {
    self->postCompletion(std::make_unique<Completion>(Completion{job, runJobBody(body, *job)}));
  };
  try {
    strand != nullptr ? strand->postTask(std::move(task)) : startJob(std::move(task));
  } catch (const std::system_error& error) {
    throw Napi::Error::New(env, std::string("cannot start a thread: ") + error.what());
  }
  return registerJob(env, job);
}

Napi::Value JobDispatcher::startWaiting(Napi::Env env, const std::function<std::shared_ptr<void>(CompleteJob)>& wait) {
  auto job = std::make_shared<Job>();
  // Only the first call posts a completion.
  const CompleteJob complete = [self = shared_from_this(), job](Reply reply) {
    if (!job->cancelled.exchange(true))
      self->postCompletion(std::make_unique<Completion>(Completion{job, std::move(reply)}));
  };
  waiting_[job->requestedAt] = {complete, wait(complete)};
  return registerJob(env, job);
}

void JobDispatcher::cancel(const Napi::Value& id) {
  Job* job = findJob(id);
  if (job == nullptr) return;
  if (const auto found = waiting_.find(job->requestedAt); found != waiting_.end()) {
    found->second.first(createFailureReply(Failure::Kind::Aborted, "aborted"));
  }
  job->cancelled = true;
}

Napi::Value JobDispatcher::registerJob(Napi::Env env, const std::shared_ptr<Job>& job) {
  // The event loop stays referenced only while a result is awaited.
  if (awaited_.empty()) napi_ref_threadsafe_function(env, channel_);
  awaited_.insert(job->requestedAt);
  running_.emplace(job->requestedAt, job);
  return Napi::Number::New(env, static_cast<double>(job->requestedAt));
}

void JobDispatcher::unref(napi_env env, uint64_t id) {
  if (awaited_.erase(id) > 0 && awaited_.empty() && channel_ != nullptr) napi_unref_threadsafe_function(env, channel_);
}

Job* JobDispatcher::findJob(const Napi::Value& id) {
  const auto found = running_.find(id.As<Napi::Number>().Int64Value());
  return found != running_.end() ? found->second.get() : nullptr;
}

void JobDispatcher::postCompletion(std::unique_ptr<Completion> completion) {
  const std::lock_guard lock(mutex_);
  if (channel_ == nullptr) return;
  Completion* sent = completion.release();
  if (napi_call_threadsafe_function(channel_, sent, napi_tsfn_nonblocking) != napi_ok) completion.reset(sent);
}

void JobDispatcher::close() {
  for (const auto& [id, job] : running_) job->cancelled = true;
  waiting_.clear();
  const std::lock_guard lock(mutex_);
  channel_ = nullptr;
}

void JobDispatcher::deliverCompletion(napi_env env, napi_value callback, void* dispatcher, void* sent) {
  const std::unique_ptr<Completion> completion(static_cast<Completion*>(sent));
  if (env == nullptr) return;
  auto& self = *static_cast<JobDispatcher*>(dispatcher);
  const Job& job = *completion->job;
  self.running_.erase(job.requestedAt);
  self.waiting_.erase(job.requestedAt);
  self.unref(env, job.requestedAt);
  try {
    Napi::Object out = Napi::Object::New(env);
    out["filesStatted"] = static_cast<double>(job.filesStatted);
    out["directoriesListed"] = static_cast<double>(job.directoriesListed);
    out["filesRead"] = static_cast<double>(job.filesRead);
    out["objectsRead"] = static_cast<double>(job.objectsRead);
    out["filesDiffed"] = static_cast<double>(job.filesDiffed);
    completion->reply(out);
    Napi::Function(env, callback).Call({Napi::Number::New(env, static_cast<double>(job.requestedAt)), out});
  } catch (const Napi::Error&) {  // NOLINT(bugprone-empty-catch): the worker is being terminated.
  }
}

}  // namespace taskdiff
