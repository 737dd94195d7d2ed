#include "binding/merge_calls.h"

#include "binding/worktree_jobs.h"
#include "jobs/merge.h"
#include "platform/parallel.h"

namespace taskdiff {
namespace {

Reply replyWithListing(const std::vector<Change>& changes) {
  return [listing = formatRawListing(changes)](Napi::Object& out) { out["listing"] = toBuffer(out.Env(), listing); };
}

Napi::Value handleListCommitted(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  std::vector<std::pair<ObjectId, ObjectId>> ranges;
  for (const Napi::Value& range : fields.getArray("ranges"))
    ranges.emplace_back(PropertyReader(range).getId("from"), PropertyReader(range).getId("to"));
  return startWithoutScan(info,
                          [ranges = std::move(ranges), filter = PathFilter(fields.getStrings("paths"))](
                              WorktreeCache&, JobContext& context) -> Reply {
                            std::vector<std::string> listings(ranges.size());
                            parallelFor(context.job, ranges.size(), [&](size_t i) {
                              listings[i] =
                                  formatRawListing(diffCommits(context, ranges[i].first, ranges[i].second, filter));
                            });
                            return [listings = std::move(listings)](Napi::Object& out) {
                              Napi::Array array = Napi::Array::New(out.Env(), listings.size());
                              for (uint32_t i = 0; i < listings.size(); i++)
                                array[i] = toBuffer(out.Env(), listings[i]);
                              out["listings"] = array;
                            };
                          });
}

Napi::Value handleListStaged(const Napi::CallbackInfo& info) {
  return startWithoutScan(
      info, [commit = PropertyReader(info[1]).getId("commit")](WorktreeCache& worktree, JobContext& context) {
        const Index& index = *worktree.refreshIndex(context);
        return replyWithListing(diffCommitToIndex(worktree.getStagedChanges(context, commit), index, {}));
      });
}

Napi::Value handleListUncommitted(const Napi::CallbackInfo& info) {
  return startAfterScan(info, [commit = PropertyReader(info[1]).getId("commit")](WorktreeCache& worktree,
                                                                                 FileReader& files, ScanResult& scan) {
    return replyWithListing(listUncommittedChanges(worktree, files, scan, commit));
  });
}

Napi::Value handleCountFiles(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  return startWithoutScan(info,
                          [commit = fields.getId("commit"), directory = fields.getByteString("directory"),
                           maxCount = fields.getCount("maxCount")](WorktreeCache&, JobContext& context) -> Reply {
                            return [files = countFiles(context, commit, directory, maxCount)](Napi::Object& out) {
                              out["files"] = static_cast<double>(files);
                            };
                          });
}

Napi::Value handleMergeFiles(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  const auto readInput = [](const PropertyReader& input) {
    return MergeInput{input.getId("id"), input.getByteString("file")};
  };
  std::vector<FileMerge> merges;
  for (const Napi::Value& value : fields.getArray("merges")) {
    const PropertyReader each(value);
    merges.push_back({each.getByteString("path"), each.getOptionalId("ancestor"), readInput(each.getObject("onto")),
                      readInput(each.getObject("incoming"))});
  }
  const LineMergeOptions options{
      fields.getEnum<ConflictStyle>("style", {"merge", "diff3"}),
      fields.getEnum<DiffAlgorithm>("algorithm", {"myers", "minimal", "patience", "histogram"})};
  return startWithoutScan(
      info,
      [merges = std::move(merges), options, attributeSource = fields.getOptionalId("attributeSource"),
       stores = fields.getBoolean("stores")](WorktreeCache& worktree, JobContext& context) -> Reply {
        std::vector<std::string> ids;
        for (const auto& id : mergeFiles(worktree, context, merges, options, attributeSource, stores))
          ids.push_back(id ? id->toHex() : "");
        return [ids = std::move(ids)](Napi::Object& out) { out["ids"] = toArray(out.Env(), ids); };
      });
}

Napi::Value handleEditTree(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  std::vector<Difference> edits;
  for (auto& [path, version] : readEntries(fields, "edits"))
    edits.push_back({.path = std::move(path), .current = version});
  return startWithoutScan(
      info, [commit = fields.getId("commit"), edits = std::move(edits)](WorktreeCache&, JobContext& context) -> Reply {
        return [tree = storeEditedTree(context, commit, edits)](Napi::Object& out) { out["tree"] = tree.toHex(); };
      });
}

}  // namespace

void exportMergeCalls(Napi::Env env, Napi::Object& exports) {
  exports["listCommitted"] = Napi::Function::New(env, handleListCommitted);
  exports["listStaged"] = Napi::Function::New(env, handleListStaged);
  exports["listUncommitted"] = Napi::Function::New(env, handleListUncommitted);
  exports["countFiles"] = Napi::Function::New(env, handleCountFiles);
  exports["mergeFiles"] = Napi::Function::New(env, handleMergeFiles);
  exports["editTree"] = Napi::Function::New(env, handleEditTree);
}

}  // namespace taskdiff
