#pragma once

#include <git2/oid.h>
#include <git2/types.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "odb/commit_cache.h"
#include "odb/object_id.h"
#include "odb/pack_directory.h"
#include "util/job.h"

namespace taskdiff {

git_oid toGitOid(const ObjectId& id);
ObjectId fromGitOid(const git_oid& name);

class Object {
 public:
  Object() = default;
  explicit Object(git_odb_object* object);
  [[nodiscard]] std::string_view getContent() const;

 private:
  std::shared_ptr<git_odb_object> object_;
};

// A repository's object database, with one fixed set of packs. Thread-safe. An object that cannot be read causes a
// fallback to git, which may be able to fetch it, and otherwise reports the cause.
class ObjectStore {
 public:
  // The store as it is on disk now. Worktrees share one until its packs or alternates change.
  static std::shared_ptr<ObjectStore> getCurrent(const std::string& path);

  ObjectStore(std::vector<PackDirectory> directories, std::shared_ptr<CommitCache> commits)
      : directories_(std::move(directories)), commits_(std::move(commits)) {}
  ObjectStore(const ObjectStore&) = delete;
  ObjectStore& operator=(const ObjectStore&) = delete;
  ~ObjectStore();

  Object read(Job& job, const ObjectId& id, git_object_t type);
  uint64_t readObjectSize(const ObjectId& id);
  // This release of libgit2 reads no other object format.
  [[nodiscard]] HashAlgorithm getHashAlgorithm() const { return HashAlgorithm::Sha1; }
  // Calls `callback` with a repository that has only these objects: no refs, no config and no shallow boundary.
  // `callback` returns a libgit2 status.
  void withRepository(const std::function<int(git_repository*)>& callback);

  // The store's own directory first, then its alternates.
  [[nodiscard]] const std::vector<PackDirectory>& getDirectories() const { return directories_; }

 private:
  enum class Purpose : uint8_t { Reading, Walking };

  template <typename Callback>
  int withHandle(Purpose purpose, const Callback& callback);
  template <typename Callback>
  void lookUpObject(const ObjectId& id, const Callback& callback);

  const std::vector<PackDirectory> directories_;
  const std::shared_ptr<CommitCache> commits_;
  std::mutex mutex_;
  // libgit2 holds a handle's lock while it inflates, so each thread borrows its own.
  std::map<Purpose, std::vector<git_odb*>> idleHandles_;
};

}  // namespace taskdiff
