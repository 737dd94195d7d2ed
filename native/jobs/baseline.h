// Workspace baselines. docs/formats.md describes what is stored.
#pragma once

#include "scan/file_reader.h"

namespace taskdiff {

struct BaselineRequest {
  std::string packDirectory;
  // The output path of the index. The commit records its checksum, so a forged index is never trusted.
  std::string statDataPath;
  // The commit's text after its tree line. The `Stat-Data` trailer is appended to it.
  std::string commitTextAfterTree;
};

struct Baseline {
  ObjectId commit;
  ObjectId statData;
};

// Stores the scanned files, their trees and a commit in one pack.
Baseline captureBaseline(FileReader& files, ScanResult& scan, const BaselineRequest& request);

// Returns the paths that a new capture keeps tracking. Each file is marked intent-to-add, so it is read and stored
// again.
std::shared_ptr<Index> buildPathIndexFromBaseline(JobContext& context, const ObjectId& commit);

// The format of a capture, from its message. See `parseBaselineFormat` in src/repository/hermetic.ts.
int readBaselineFormat(JobContext& context, const ObjectId& commit);

// Returns the files of `commit`, with their stat data if `statDataDirectory` has the index that the commit names.
std::shared_ptr<Index> buildIndexFromBaseline(JobContext& context, const ObjectId& commit,
                                              const std::string& statDataDirectory);

}  // namespace taskdiff
