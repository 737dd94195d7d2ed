#include "binding/worktree_jobs.h"

namespace taskdiff {
namespace {

std::string readSnapshotObjectsPath(const Napi::Value& target) {
  return target.IsExternal() ? "" : PropertyReader(target).getString("snapshotObjectsPath");
}

}  // namespace

std::shared_ptr<WorktreeCache>& getWorktreeCache(const Napi::Value& target) {
  const Napi::Value handle = target.IsExternal() ? target : target.As<Napi::Object>().Get("handle");
  std::shared_ptr<WorktreeCache>& worktree = *handle.As<WorktreeHandle>().Data();
  if (!worktree) throw Napi::Error::New(handle.Env(), "the worktree is closed");
  return worktree;
}

Napi::Value startAfterScan(const Napi::CallbackInfo& info, ScanJobBody body, PathFilter filter) {
  const std::shared_ptr<WorktreeCache> worktree = getWorktreeCache(info);
  const PropertyReader fields(info[1]);
  ScanRequest request{
      .nested = readNested(fields),
      .scope = fields.getOptionalString("scope"),
      .notBefore = fields.has("reusedScan") ? fields.getCount("reusedScan") : takeTick(),
      .watch = fields.getBoolean("watch"),
      .usesEvents = fields.getBoolean("usesEvents"),
  };
  const Tracking tracking{fields.getOptionalId("baseline"), fields.getBoolean("pathsOnly")};
  JobBody scanAndRun = [worktree, objectsPath = readSnapshotObjectsPath(info[0]), request = std::move(request),
                        tracking, body = std::move(body), filter = std::move(filter)](Job& job) -> Reply {
    JobContext context(job, worktree->settings, objectsPath);
    const bool isPartial =
        !filter.getPaths().empty() && PathScanner::isCheaperThanFullScan(filter, *worktree->refreshIndex(context));
    WorkingTree& tree = isPartial ? worktree->pathScanner.tree : worktree->tree;
    ScanResult scan = isPartial
                          ? worktree->pathScanner.scan(context, worktree->refreshIndex(context), request.nested, filter)
                          : worktree->scan(context, request, tracking);
    FileReader files(context, tree);
    Reply reply = scan.nestedAreKnown ? body(*worktree, files, scan) : nullptr;
    return [reply = std::move(reply), nestedPaths = std::move(scan.nested), rejected = std::move(scan.rejected),
            isPartial, notBefore = request.notBefore, inFull = tree.wasScannedInFull() && request.scope.empty(),
            watched = tree.isFullyWatched(), tracked = tree.getIndex().getEntries().size(),
            lastChange = tree.getLastChangeTick(), bytes = worktree->finishJob(context)](Napi::Object& out) {
      out["nested"] = toArray(out.Env(), nestedPaths);
      out["isPartial"] = isPartial;
      out["refused"] = toArray(out.Env(), rejected);
      out["scannedInFull"] = inFull;
      out["fullyWatched"] = watched;
      out["trackedFiles"] = static_cast<double>(tracked);
      out["changeGeneration"] = static_cast<double>(lastChange);
      out["scan"] = static_cast<double>(notBefore);
      out["cacheBytes"] = static_cast<double>(bytes);
      out["done"] = static_cast<bool>(reply);
      if (reply) reply(out);
    };
  };
  return JobDispatcher::fromEnv(info.Env()).start(info.Env(), worktree->strand.get(), std::move(scanAndRun));
}

Napi::Value startWithoutScan(const Napi::CallbackInfo& info, std::function<Reply(WorktreeCache&, JobContext&)> body) {
  const std::shared_ptr<WorktreeCache> worktree = getWorktreeCache(info);
  JobBody runWithoutScan = [worktree, objectsPath = readSnapshotObjectsPath(info[0]),
                            body = std::move(body)](Job& job) -> Reply {
    JobContext context(job, worktree->settings, objectsPath);
    Reply reply = body(*worktree, context);
    return [reply = std::move(reply), bytes = worktree->finishJob(context)](Napi::Object& out) {
      out["cacheBytes"] = static_cast<double>(bytes);
      reply(out);
    };
  };
  return JobDispatcher::fromEnv(info.Env()).start(info.Env(), worktree->strand.get(), std::move(runWithoutScan));
}

}  // namespace taskdiff
