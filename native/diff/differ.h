#pragma once

#include "diff/compare.h"
#include "diff/renames.h"
#include "diff/stat.h"
#include "odb/abbreviator.h"

namespace taskdiff {

// `None` compares no content, for a request that needs only `rawListing`.
enum class Output : uint8_t { Counts, Stat, Patch, Files, None };

struct DiffRequest {
  Output output = Output::Counts;
  // Whether the result has `rawListing`. Not for `Output::Patch`, which skips the files past its cap.
  bool isVersioned = false;
  Renames renames = Renames::On;
  TextLimit textLimit;  // Applies to the whole patch, or to each file's patch.
  // A directory's path with a trailing slash, or empty. All changes are inside it, and paths are shown relative to it.
  std::string scope;
  HunkStyle style;
};

struct DiffResult {
  Totals totals;
  std::string text;
  // For `Files`, one row per file: status, binary, added, deleted, and the end offsets in `text` of its old path, its
  // path and its patch.
  std::vector<double> fileTable;
  // Each changed path with its modes and object ids, without renames: the input of the version hash.
  std::string rawListing;
};

// Renders lists of changes as each kind of output, and caches comparisons between calls. For one job at a time.
class Differ {
 public:
  // `changes` are in path order, without renames, and may include unchanged files. `excluded` changes appear only in
  // `rawListing`.
  DiffResult run(Source& source, std::vector<Change> changes, const DiffRequest& request,
                 std::vector<Change> excluded = {});
  [[nodiscard]] size_t getMemoryUsage() const;

 private:
  void compareAll(Source& source, std::vector<Change>& changes, const DiffRequest& request);
  void writeText(JobContext& context, std::vector<Change>& changes, const DiffRequest& request, DiffResult& result);

  ResultCache<Comparison> comparisons_;
  RenameCaches renameCaches_;
  std::unique_ptr<Abbreviator> abbreviator_;
};

}  // namespace taskdiff
