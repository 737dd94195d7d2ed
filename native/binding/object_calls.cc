#include "binding/object_calls.h"

#include <git2.h>

#include "binding/fields.h"
#include "binding/job_dispatcher.h"
#include "jobs/saved_files.h"
#include "odb/commit_walk.h"
#include "odb/object_writer.h"

namespace taskdiff {
namespace {

std::vector<ObjectId> parseIds(const std::vector<std::string>& texts) {
  std::vector<ObjectId> ids;
  for (const std::string& hex : texts) {
    const std::optional<ObjectId> id = ObjectId::fromHex(hex);
    if (!id) throwUnsupported(hex + " is not an object id");
    ids.push_back(*id);
  }
  return ids;
}

Reply replyWithIds(const std::vector<ObjectId>& ids) {
  std::vector<std::string> texts;
  texts.reserve(ids.size());
  for (const ObjectId& id : ids) texts.push_back(id.toHex());
  return [texts = std::move(texts)](Napi::Object& out) { out["ids"] = toArray(out.Env(), texts); };
}

Napi::Value handleWriteObject(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[0]);
  // libgit2 numbers the types in this order, from 1.
  const auto type = static_cast<git_object_t>(1 + fields.getEnum<int>("type", {"commit", "tree", "blob", "tag"}));
  const auto buffer = info[0].As<Napi::Object>().Get("content").As<Napi::Buffer<char>>();
  JobBody body = [type, path = fields.getString("objectsPath"),
                  content = std::string(buffer.Data(), buffer.Length())](Job&) {
    const ObjectId id = ObjectWriter(*ObjectStore::getCurrent(path)).write(type, content);
    return [id](Napi::Object& out) { out["id"] = id.toHex(); };
  };
  return JobDispatcher::fromEnv(info.Env()).start(info.Env(), nullptr, std::move(body));
}

Napi::Value handleReadCommits(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[0]);
  JobBody body = [path = fields.getString("objectsPath"), ids = fields.getStrings("ids")](Job& job) -> Reply {
    const std::shared_ptr<ObjectStore> store = ObjectStore::getCurrent(path);
    std::vector<std::string> texts;
    for (const ObjectId& id : parseIds(ids)) {
      job.throwIfCancelled();
      texts.emplace_back(store->read(job, id, GIT_OBJECT_COMMIT).getContent());
    }
    return [texts = std::move(texts)](Napi::Object& out) { out["texts"] = toArray(out.Env(), texts); };
  };
  return JobDispatcher::fromEnv(info.Env()).start(info.Env(), nullptr, std::move(body));
}

Napi::Value handleFindMergeBases(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[0]);
  JobBody body = [path = fields.getString("objectsPath"),
                  pair = std::vector{fields.getString("one"), fields.getString("other")}](Job&) {
    const std::vector<ObjectId> ids = parseIds(pair);
    return replyWithIds(findMergeBases(*ObjectStore::getCurrent(path), ids[0], ids[1]));
  };
  return JobDispatcher::fromEnv(info.Env()).start(info.Env(), nullptr, std::move(body));
}

Napi::Value handleListCommitsExcluding(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[0]);
  JobBody body = [path = fields.getString("objectsPath"), commits = fields.getStrings("commits"),
                  tips = fields.getStrings("tips"), maxCount = fields.getCount("maxCount")](Job& job) {
    return replyWithIds(
        listCommitsExcluding(job, *ObjectStore::getCurrent(path), parseIds(commits), parseIds(tips), maxCount));
  };
  return JobDispatcher::fromEnv(info.Env()).start(info.Env(), nullptr, std::move(body));
}

Napi::Value handleRemoveSavedFiles(const Napi::CallbackInfo& info) {
  const PropertyReader fields(info[0]);
  JobBody body = [path = fields.getString("objectsPath"), commit = fields.getString("commit"),
                  directory = fields.getString("directory")](Job& job) -> Reply {
    removeSavedFiles(job, *ObjectStore::getCurrent(path), parseIds({commit})[0], directory);
    return [](Napi::Object&) {};
  };
  return JobDispatcher::fromEnv(info.Env()).start(info.Env(), nullptr, std::move(body));
}

}  // namespace

void exportObjectCalls(Napi::Env env, Napi::Object& exports) {
  exports["listCommitsExcluding"] = Napi::Function::New(env, handleListCommitsExcluding);
  exports["findMergeBases"] = Napi::Function::New(env, handleFindMergeBases);
  exports["readCommits"] = Napi::Function::New(env, handleReadCommits);
  exports["removeSavedFiles"] = Napi::Function::New(env, handleRemoveSavedFiles);
  exports["writeObject"] = Napi::Function::New(env, handleWriteObject);
}

}  // namespace taskdiff
