// The trees of the files on disk and of the index, made without writing either.
#pragma once

#include "jobs/worktree_cache.h"
#include "scan/file_reader.h"

namespace taskdiff {

// See `SnapshotJob` and `Snapshot` in src/repository/work-tree.ts.
struct SnapshotRequest {
  std::optional<ObjectId> head;
  std::string packDirectory;
  bool storesLoose = false;
  std::optional<uint32_t> umask;
  std::optional<uint64_t> skipsNewFilesOver;
};

struct Snapshot {
  ObjectId working;
  ObjectId staged;
  std::vector<std::string> withDotGit;
  std::vector<std::string> submodules;  // Those whose directory is not empty.
  // NUL-terminated paths of files and directories.
  std::string ignored;
  std::string skipped;
  // See `listIrregularFiles`.
  std::string irregularFiles;
  uint64_t looseBytes = 0;
};

Snapshot takeSnapshot(WorktreeCache& worktree, FileReader& files, ScanResult& scan, const SnapshotRequest& request);

bool isSubmoduleWithFiles(const Directory& directory);

}  // namespace taskdiff
