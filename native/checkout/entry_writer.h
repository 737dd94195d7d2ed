// Writes a commit's entries to disk as git's checkout does: first `planEntries`, then `writeEntry` for each.
#pragma once

#include <optional>

#include "filter/attribute_rules.h"
#include "index/index_tree.h"
#include "scan/job_context.h"

namespace taskdiff {

struct Conversion {
  LineEndings lineEndings = LineEndings::Keep;
  bool toCrlf = false;
};

// Returns, for each index position, the conversion that the tree's own attributes require. Writes nothing. Throws
// `Failed` for an invalid path, and `Unsupported` for a conversion that only git can make. `tree` is the root tree of
// `index`.
std::vector<Conversion> planEntries(JobContext& context, const Index& index, const IndexTree& tree);

struct WrittenEntry {
  FileStat stat;
  // Whether staging the written file is guaranteed to reproduce its blob.
  bool roundTrips = false;
};

// Creates a file, a symlink, or a gitlink's empty directory. Fails if `name` exists. The blob is read from the object
// store unless `content` is given. Thread-safe.
WrittenEntry writeEntry(JobContext& context, const Version& version, const Conversion& conversion,
                        const DirectoryHandle& directory, const std::string& name,
                        std::optional<std::string_view> content = std::nullopt);

}  // namespace taskdiff
