#include "binding/diff_calls.h"

#include "binding/worktree_jobs.h"
#include "jobs/grading.h"

namespace taskdiff {
namespace {

// Returns a value only if the request asks whether anything differs, without a diff.
std::optional<ChangeScope> readChangeScope(const PropertyReader& fields) {
  const std::string output = fields.getString("output");
  if (output == "anyChange") return ChangeScope::All;
  return output == "anyTrackedChange" ? std::optional(ChangeScope::Tracked) : std::nullopt;
}

RangeRequest readRange(const PropertyReader& fields, const Settings& settings) {
  RangeRequest request;
  if (!readChangeScope(fields))
    request.output = fields.getEnum<Output>("output", {"counts", "stat", "patch", "files", "none"});
  request.isVersioned = fields.getBoolean("versioned");
  request.renames = fields.getEnum<Renames>("renames", {"off", "on", "copies"});
  request.textLimit = {fields.getCount("cap"), fields.getBoolean("capInBytes")};
  request.scope = fields.getOptionalString("scope");
  request.style = {
      .textconv = !fields.getBoolean("withoutTextconv"),
      .forApply = fields.getBoolean("forApply"),
      .lines = {fields.has("context") ? fields.getCount("context") : settings.context,
                fields.getBoolean("ignoreWhitespace")},
      .isReversed = fields.getBoolean("reversed"),
  };
  request.commit = fields.getOptionalId("commit");
  if (fields.has("paths")) request.filter = PathFilter(fields.getStrings("paths"));
  return request;
}

Reply createDiffReply(DiffResult result, std::vector<std::string> ruleFiles = {}) {
  return [result = std::move(result), ruleFiles = std::move(ruleFiles)](Napi::Object& out) {
    out["ignoredRuleFiles"] = toArray(out.Env(), ruleFiles);
    out["files"] = static_cast<double>(result.totals.files);
    out["adds"] = static_cast<double>(result.totals.added);
    out["dels"] = static_cast<double>(result.totals.deleted);
    out["text"] = toBuffer(out.Env(), result.text);
    out["rawListing"] = toBuffer(out.Env(), result.rawListing);
    out["fileTable"] = toFloat64Array(out.Env(), result.fileTable);
  };
}

Napi::Value handleDiffWorktree(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  const RangeRequest request = readRange(fields, getWorktreeCache(info)->settings);
  const bool isGraded = fields.has("knownRuleFiles");
  const std::vector<std::string> known = isGraded ? fields.getStrings("knownRuleFiles") : std::vector<std::string>{};
  const auto body = [request, isGraded, known, changeScope = readChangeScope(fields)](
                        WorktreeCache& worktree, FileReader& files, ScanResult& scan) -> Reply {
    RangeRequest adapted = request;
    std::vector<std::string> ruleFiles;
    if (isGraded) ruleFiles = prepareForGrader(worktree, files, scan, known, adapted);
    if (!changeScope) return createDiffReply(diffToFiles(worktree, files, scan, adapted), std::move(ruleFiles));
    const Totals totals{.files = hasAnyChange(worktree, files, scan, adapted, *changeScope) ? 1U : 0U};
    return createDiffReply({totals}, std::move(ruleFiles));
  };
  return startAfterScan(info, body, request.getScanFilter());
}

Napi::Value handleReadStatusSummary(const Napi::CallbackInfo& info) {
  const RangeRequest request{.commit = PropertyReader(info[1]).getOptionalId("commit")};
  return startAfterScan(info, [request](WorktreeCache& worktree, FileReader& files, ScanResult& scan) -> Reply {
    std::vector<std::string> unmerged;
    for (const Difference& difference : scan.differences) {
      if (difference.tracked != nullptr && difference.tracked->unmerged) unmerged.push_back(difference.path);
    }
    return [unmerged = std::move(unmerged),
            isDirty = hasAnyChange(worktree, files, scan, request, ChangeScope::All)](Napi::Object& out) {
      out["unmerged"] = toArray(out.Env(), unmerged);
      out["dirty"] = isDirty;
    };
  });
}

Napi::Value handleDiffStored(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  return startWithoutScan(
      info, [request = readRange(fields, getWorktreeCache(info)->settings), target = fields.getOptionalId("target")](
                WorktreeCache& worktree, JobContext& context) {
        return createDiffReply(diffToStored(worktree, context, target, request));
      });
}

Napi::Value handleReadStored(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[1]);
  return startWithoutScan(
      info,
      [commit = fields.getOptionalId("commit"), path = fields.getString("path"),
       maxBytes = fields.getCount("maxBytes")](WorktreeCache& worktree, JobContext& context) -> Reply {
        return [blob = readStoredFile(worktree, context, commit, path, maxBytes)](Napi::Object& out) {
          if (blob) out["content"] = toBuffer(out.Env(), blob->getContent());
        };
      });
}

}  // namespace

void exportDiffCalls(Napi::Env env, Napi::Object& exports) {
  exports["diff"] = Napi::Function::New(env, handleDiffWorktree);
  exports["readStatusSummary"] = Napi::Function::New(env, handleReadStatusSummary);
  exports["diffStored"] = Napi::Function::New(env, handleDiffStored);
  exports["readStored"] = Napi::Function::New(env, handleReadStored);
}

}  // namespace taskdiff
