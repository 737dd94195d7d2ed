// The jobs behind creating, autosaving and removing a worktree.
#pragma once

#include "jobs/worktree_cache.h"
#include "scan/file_reader.h"

namespace taskdiff {

// What a commit of all changes would add to `head`.
struct PendingChanges {
  bool any = false;
  std::string unmerged;  // The first unmerged path.
  std::string tracked;   // NUL-terminated paths of the changed regular files that are tracked.
  // The submodules with files that no commit of this repository could contain.
  std::vector<std::string> unsavedSubmodules;
};
PendingChanges findPendingChanges(WorktreeCache& worktree, FileReader& files, ScanResult& scan,
                                  const std::optional<ObjectId>& head);

// Stages everything into a new index file, and returns the tree.
ObjectId stageIntoIndexFile(WorktreeCache& worktree, FileReader& files, ScanResult& scan,
                            const std::optional<ObjectId>& head, const std::string& indexPath);

// Writes `index` to `indexPath`, stores those of its trees that `commit` lacks, and returns the root tree's id.
ObjectId storeIndex(WorktreeCache& worktree, JobContext& context, const std::shared_ptr<Index>& index,
                    const std::optional<ObjectId>& commit, const std::string& indexPath);

// Checks out `commit` into a new worktree, writes its index to `indexPath`, and caches each file's id.
void checkOutWorktree(WorktreeCache& worktree, JobContext& context, const ObjectId& commit,
                      const std::string& reflinkSource, const std::string& indexPath);

}  // namespace taskdiff
