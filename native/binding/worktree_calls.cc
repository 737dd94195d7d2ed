#include "binding/worktree_calls.h"

#include "binding/checkout_calls.h"
#include "binding/diff_calls.h"
#include "binding/merge_calls.h"
#include "binding/worktree_jobs.h"
#include "jobs/baseline.h"
#include "jobs/commit.h"
#include "jobs/snapshot.h"

namespace taskdiff {
namespace {

Napi::Value handleOpenWorktree(const Napi::CallbackInfo& info) {
  auto* worktree =
      new std::shared_ptr<WorktreeCache>(std::make_shared<WorktreeCache>(readSettings(PropertyReader(info[0]))));
  return WorktreeHandle::New(info.Env(), worktree,
                             [](Napi::Env, std::shared_ptr<WorktreeCache>* owned) { delete owned; });
}

// Freeing a large cache takes milliseconds, so it runs on the thread pool.
Napi::Value handleCloseWorktree(const Napi::CallbackInfo& info) {
  std::shared_ptr<WorktreeCache> worktree = std::move(getWorktreeCache(info));
  const std::shared_ptr<Strand> strand = worktree->strand;
  return JobDispatcher::fromEnv(info.Env())
      .start(info.Env(), strand.get(), [worktree = std::move(worktree)](Job&) mutable -> Reply {
        worktree.reset();
        return [](Napi::Object&) {};
      });
}

Napi::Value handleFindPendingChanges(const Napi::CallbackInfo& info) {
  return startAfterScan(info,
                        [head = PropertyReader(info[1]).getOptionalId("head")](
                            WorktreeCache& worktree, FileReader& files, ScanResult& scan) -> Reply {
                          return [found = findPendingChanges(worktree, files, scan, head)](Napi::Object& out) {
                            out["any"] = found.any;
                            out["unmerged"] = found.unmerged;
                            out["unsavedSubmodules"] = toArray(out.Env(), found.unsavedSubmodules);
                            out["tracked"] = toBuffer(out.Env(), found.tracked);
                          };
                        });
}

Napi::Value handleStageAll(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  return startAfterScan(info,
                        [head = fields.getOptionalId("head"), path = fields.getString("indexPath")](
                            WorktreeCache& worktree, FileReader& files, ScanResult& scan) -> Reply {
                          return [tree = stageIntoIndexFile(worktree, files, scan, head, path)](Napi::Object& out) {
                            out["tree"] = tree.toHex();
                          };
                        });
}

Napi::Value handleTakeSnapshot(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  const SnapshotRequest request{
      .head = fields.getOptionalId("head"),
      .packDirectory = fields.getOptionalString("packDirectory"),
      .storesLoose = fields.getBoolean("storesLoose"),
      .umask = fields.has("umask") ? std::optional<uint32_t>(fields.getCount("umask")) : std::nullopt,
      .skipsNewFilesOver =
          fields.has("skipsNewFilesOver") ? std::optional(fields.getCount("skipsNewFilesOver")) : std::nullopt,
  };
  return startAfterScan(info, [request](WorktreeCache& worktree, FileReader& files, ScanResult& scan) -> Reply {
    return [snapshot = takeSnapshot(worktree, files, scan, request)](Napi::Object& out) {
      out["working"] = snapshot.working.toHex();
      out["staged"] = snapshot.staged.toHex();
      out["withDotGit"] = toArray(out.Env(), snapshot.withDotGit);
      out["submodules"] = toArray(out.Env(), snapshot.submodules);
      out["ignored"] = toBuffer(out.Env(), snapshot.ignored);
      out["skipped"] = toBuffer(out.Env(), snapshot.skipped);
      out["irregularFiles"] = toBuffer(out.Env(), snapshot.irregularFiles);
      out["looseBytes"] = static_cast<double>(snapshot.looseBytes);
    };
  });
}

Napi::Value handleCaptureBaseline(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  const BaselineRequest request{fields.getString("packDirectory"), fields.getString("statDataPath"),
                                fields.getString("commitTextAfterTree")};
  return startAfterScan(info, [request](WorktreeCache&, FileReader& files, ScanResult& scan) -> Reply {
    return [baseline = captureBaseline(files, scan, request)](Napi::Object& out) {
      out["commit"] = baseline.commit.toHex();
      out["statData"] = baseline.statData.toHex();
    };
  });
}

// Waits for an event in the worktree or in one of the request's `directories`.
Napi::Value handleWatchWorktree(const Napi::CallbackInfo& info) {
  struct Subscription {
    std::shared_ptr<std::function<void()>> listener;
    ListenerList listeners;
    std::deque<DirectoryWatch> watches;
  };
  ListenerList& treeListeners = getWorktreeCache(info)->tree.getListeners();
  const std::vector<std::string> paths = PropertyReader(info[1]).getStrings("directories");
  return JobDispatcher::fromEnv(info.Env()).startWaiting(info.Env(), [&](const JobDispatcher::CompleteJob& complete) {
    const auto completeWith = [complete](bool hasChanged) {
      complete([hasChanged](Napi::Object& out) { out["hasChanged"] = hasChanged; });
    };
    auto subscription = std::make_shared<Subscription>();
    subscription->listener = std::make_shared<std::function<void()>>([completeWith] { completeWith(true); });
    for (ListenerList* listeners : {&treeListeners, &subscription->listeners})
      listeners->addListener(subscription->listener);
    try {
      for (const std::string& path : paths) {
        const DirectoryHandle directory = openDirectory(kCurrentDirectory, path.c_str(), Links::Follow);
        if (directory && !subscription->watches.emplace_back(nullptr, subscription->listeners).attach(directory, {}))
          completeWith(false);
      }
    } catch (const std::exception&) {
      completeWith(false);
    }
    return subscription;
  });
}

Napi::Value handleCheckOutCommit(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  return startWithoutScan(
      info,
      [commit = fields.getId("commit"), reflinkSource = fields.getString("reflinkSource"),
       path = fields.getString("indexPath")](WorktreeCache& worktree, JobContext& context) -> Reply {
        checkOutWorktree(worktree, context, commit, reflinkSource, path);
        return [total = context.job.stepCount.load()](Napi::Object& out) { out["total"] = static_cast<double>(total); };
      });
}

}  // namespace

void exportWorktreeCalls(Napi::Env env, Napi::Object& exports) {
  exports["openWorktree"] = Napi::Function::New(env, handleOpenWorktree);
  exports["closeWorktree"] = Napi::Function::New(env, handleCloseWorktree);
  exports["findPendingChanges"] = Napi::Function::New(env, handleFindPendingChanges);
  exports["stageAll"] = Napi::Function::New(env, handleStageAll);
  exports["takeSnapshot"] = Napi::Function::New(env, handleTakeSnapshot);
  exports["captureBaseline"] = Napi::Function::New(env, handleCaptureBaseline);
  exports["watchWorktree"] = Napi::Function::New(env, handleWatchWorktree);
  exports["checkout"] = Napi::Function::New(env, handleCheckOutCommit);
  exportDiffCalls(env, exports);
  exportMergeCalls(env, exports);
  exportCheckoutCalls(env, exports);
}

}  // namespace taskdiff
