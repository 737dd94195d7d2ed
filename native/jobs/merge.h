// The per-byte work of a merge. src/backends/common/merge-algorithm.ts decides which paths need it.
#pragma once

#include "diff/line_merge.h"
#include "jobs/worktree_cache.h"
#include "scan/file_reader.h"

namespace taskdiff {

// Returns the differences between `commit` and the working files, with the id that each file would be staged under.
std::vector<Change> listUncommittedChanges(WorktreeCache& worktree, FileReader& files, ScanResult& scan,
                                           const ObjectId& commit);

struct MergeInput {
  ObjectId id;
  // Set if the blob is not stored: the absolute path of the working file that has its content.
  std::string file;
};

struct FileMerge {
  std::string path;
  // Absent if both sides added the file.
  std::optional<ObjectId> ancestor;
  MergeInput onto;
  MergeInput incoming;
};

// The id of each merged file, or nullopt where the sides conflict. The `.gitattributes` files are read from the
// commit `attributeSource`, or from the working tree if it is absent.
std::vector<std::optional<ObjectId>> mergeFiles(WorktreeCache& worktree, JobContext& context,
                                                const std::vector<FileMerge>& merges, LineMergeOptions options,
                                                const std::optional<ObjectId>& attributeSource, bool stores);

// Stores the commit's tree with the edits applied, which are in path order.
ObjectId storeEditedTree(JobContext& context, const ObjectId& commit, std::span<const Difference> edits);

}  // namespace taskdiff
