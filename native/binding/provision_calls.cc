#include "binding/provision_calls.h"

#include "binding/worktree_jobs.h"
#include "checkout/copy_files.h"
#include "jobs/included_files.h"

namespace taskdiff {
namespace {

Napi::Value handleCopyFiles(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[0]);
  CopyRequest request{fields.getString("from"), fields.getString("to"), fields.getByteString("paths"),
                      fields.getBoolean("sharesInodes")};
  return JobDispatcher::fromEnv(info.Env())
      .start(info.Env(), nullptr, [request = std::move(request)](Job& job) -> Reply {
        return [links = copyFiles(job, request)](Napi::Object& out) { out["links"] = toBuffer(out.Env(), links); };
      });
}

Napi::Value handleListIncluded(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  return startWithoutScan(info,
                          [rules = fields.getByteString("rules"), target = fields.getString("target")](
                              WorktreeCache& worktree, JobContext& context) -> Reply {
                            return [paths = listIncluded(worktree, context, rules, target)](Napi::Object& out) {
                              out["paths"] = toBuffer(out.Env(), paths);
                            };
                          });
}

Napi::Value handleListGitlinks(const Napi::CallbackInfo& info) {
  return startWithoutScan(info, [](WorktreeCache& worktree, JobContext& context) -> Reply {
    std::vector<Change> changes;
    for (const IndexEntry& entry : worktree.refreshIndex(context)->getEntries()) {
      if (entry.version.mode == kGitlinkMode) addChange(changes, {}, {std::string(entry.path), entry.version});
    }
    return [listing = formatRawListing(changes)](Napi::Object& out) { out["listing"] = toBuffer(out.Env(), listing); };
  });
}

// Hashes all names, and the stat of each file that is not ignored.
Napi::Value handleComputeFingerprint(const Napi::CallbackInfo& info) {
  return startAfterScan(info, [](WorktreeCache&, FileReader& files, ScanResult&) -> Reply {
    Sha1 hash;
    files.tree.getRoot().forEachScanned([&](const Directory& directory) {
      std::string listing = directory.prefix;
      for (const DiskEntry& entry : directory.entries) {
        const FileStat& stat = entry.stat;
        const std::array<uint64_t, 2> numbers{stat.size, static_cast<uint64_t>(stat.ctime)};
        append(listing, entry.name, '\0', std::string_view(reinterpret_cast<const char*>(&numbers), sizeof numbers));
      }
      hash.add(listing);
    });
    return [id = hash.finish()](Napi::Object& out) { out["fingerprint"] = id.toHex(); };
  });
}

Napi::Value handleMoveWorktree(const Napi::CallbackInfo& info) {
  const std::shared_ptr<WorktreeCache> worktree = getWorktreeCache(info);
  const PropertyReader fields(info[1]);
  return JobDispatcher::fromEnv(info.Env())
      .start(info.Env(), worktree->strand.get(),
             [worktree, root = fields.getString("root"), indexPath = fields.getString("indexPath")](Job&) -> Reply {
               worktree->settings.root = root;
               worktree->settings.indexPath = indexPath;
               return [](Napi::Object&) {};
             });
}

}  // namespace

void exportProvisionCalls(Napi::Env env, Napi::Object& exports) {
  exports["copyFiles"] = Napi::Function::New(env, handleCopyFiles);
  exports["listIncluded"] = Napi::Function::New(env, handleListIncluded);
  exports["listGitlinks"] = Napi::Function::New(env, handleListGitlinks);
  exports["computeFingerprint"] = Napi::Function::New(env, handleComputeFingerprint);
  exports["moveWorktree"] = Napi::Function::New(env, handleMoveWorktree);
}

}  // namespace taskdiff
