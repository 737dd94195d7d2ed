#include "binding/checkout_calls.h"

#include "binding/worktree_jobs.h"
#include "jobs/checkout_transition.h"

namespace taskdiff {
namespace {

Napi::Value handlePrepareCheckout(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  std::vector<std::string> onDisk;
  for (const Napi::Value& file : fields.getArray("onDisk"))
    onDisk.push_back(PropertyReader(file).getByteString("path"));
  return startWithoutScan(
      info,
      [onDisk = std::move(onDisk), toWrite = readEntries(fields, "toWrite"),
       attributes = readEntries(fields, "changedAttributes"),
       directory = fields.getString("directory")](WorktreeCache& worktree, JobContext& context) -> Reply {
        if (!toWrite.empty()) writeTemporaryFiles(worktree, context, toWrite, attributes, directory);
        return [ids = identifyFiles(worktree, context, onDisk)](Napi::Object& out) {
          out["ids"] = toArray(out.Env(), ids);
        };
      });
}

Napi::Value handleEditIndex(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  return startWithoutScan(
      info,
      [edits = readEntries(fields, "edits"), commit = fields.getId("commit"), path = fields.getString("indexPath")](
          WorktreeCache& worktree, JobContext& context) -> Reply {
        writeEditedIndex(worktree, context, edits, commit, path);
        return [](Napi::Object&) {};
      });
}

}  // namespace

void exportCheckoutCalls(Napi::Env env, Napi::Object& exports) {
  exports["editIndex"] = Napi::Function::New(env, handleEditIndex);
  exports["prepareCheckout"] = Napi::Function::New(env, handlePrepareCheckout);
}

}  // namespace taskdiff
