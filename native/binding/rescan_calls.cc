#include "binding/rescan_calls.h"

#include "binding/worktree_jobs.h"

namespace taskdiff {
namespace {

constexpr double kNotScanned = -1;

// `worktree` is a weak reference, so that closing it frees its watches immediately.
struct RescanTarget {
  std::weak_ptr<WorktreeCache> worktree;
  std::shared_ptr<Strand> strand;
};

// Returns the tick of the last change. Errors are ignored, because the worktree's watch then scans and reports them.
double rescanWorktree(Job& job, WorktreeCache& worktree) try {
  JobContext context(job, worktree.settings);
  worktree.scan(context, {.notBefore = takeTick(), .watch = true}, {});
  return static_cast<double>(worktree.tree.getLastChangeTick());
} catch (const std::exception&) {
  return kNotScanned;
}

// Scans all worktrees in one job, which saves a thread round trip for each.
Napi::Value handleRescanWorktrees(const Napi::CallbackInfo& info) {
  std::vector<RescanTarget> targets;
  for (const Napi::Value& handle : PropertyReader(info[0]).getArray("handles")) {
    const std::shared_ptr<WorktreeCache>& worktree = getWorktreeCache(handle);
    targets.push_back({worktree, worktree->strand});
  }
  return JobDispatcher::fromEnv(info.Env())
      .start(info.Env(), nullptr, [targets = std::move(targets)](Job& job) -> Reply {
        std::vector<double> changeTicks(targets.size(), kNotScanned);
        for (size_t i = 0; i < targets.size(); i++) {
          targets[i].strand->runIfIdle([&] {
            if (const auto worktree = targets[i].worktree.lock()) changeTicks[i] = rescanWorktree(job, *worktree);
          });
        }
        return [changeTicks = std::move(changeTicks)](Napi::Object& out) {
          out["changeGenerations"] = toFloat64Array(out.Env(), changeTicks);
        };
      });
}

}  // namespace

void exportRescanCalls(Napi::Env env, Napi::Object& exports) {
  exports["rescanWorktrees"] = Napi::Function::New(env, handleRescanWorktrees);
}

}  // namespace taskdiff
