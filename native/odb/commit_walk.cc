#include "odb/commit_walk.h"

#include <git2.h>

namespace taskdiff {

std::vector<ObjectId> findMergeBases(ObjectStore& store, const ObjectId& one, const ObjectId& other) {
  std::vector<ObjectId> bases;
  store.withRepository([&](git_repository* repository) {
    const git_oid first = toGitOid(one);
    const git_oid second = toGitOid(other);
    git_oidarray found{};
    const int status = git_merge_bases(&found, repository, &first, &second);
    for (size_t i = 0; i < found.count; i++) bases.push_back(fromGitOid(found.ids[i]));
    git_oidarray_dispose(&found);
    // `GIT_ENOTFOUND` means unrelated histories. A missing commit gives another status.
    return status == GIT_ENOTFOUND ? 0 : status;
  });
  return bases;
}

std::vector<ObjectId> listCommitsExcluding(Job& job, ObjectStore& store, const std::vector<ObjectId>& starts,
                                           const std::vector<ObjectId>& hidden, uint64_t maxCount) {
  std::vector<ObjectId> commits;
  store.withRepository([&](git_repository* repository) {
    git_revwalk* walk = nullptr;
    int status = git_revwalk_new(&walk, repository);
    const std::unique_ptr<git_revwalk, decltype(&git_revwalk_free)> owner(walk, git_revwalk_free);
    const auto add = [&](const std::vector<ObjectId>& ids, decltype(&git_revwalk_push) addOne) {
      for (const ObjectId& id : ids) {
        const git_oid name = toGitOid(id);
        if (status == 0) status = addOne(walk, &name);
      }
    };
    add(starts, git_revwalk_push);
    add(hidden, git_revwalk_hide);
    while (status == 0 && commits.size() < maxCount && !job.cancelled) {
      git_oid next;
      status = git_revwalk_next(&next, walk);
      if (status == 0) commits.push_back(fromGitOid(next));
    }
    return status == GIT_ITEROVER ? 0 : status;
  });
  job.throwIfCancelled();
  return commits;
}

}  // namespace taskdiff
