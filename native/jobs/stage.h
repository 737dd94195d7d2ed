// The equivalents of `git add -A` and `git write-tree`, based on a scan.
#pragma once

#include <functional>

#include "index/index_tree.h"
#include "odb/object_writer.h"
#include "scan/file_reader.h"

namespace taskdiff {

using StoreBlob = std::function<void(const Difference& staged, Content& content)>;

using IsRetained = std::function<bool(const ObjectId& blob)>;

// Gives each difference the version that git would stage. `storeBlob` is called concurrently for each new blob for
// which `isRetained` is false.
void stageFiles(FileReader& files, std::vector<Difference>& differences, const StoreBlob& storeBlob,
                const IsRetained& isRetained);

// The index with all differences staged.
std::shared_ptr<Index> stageAll(FileReader& files, std::vector<Difference>& differences, const StoreBlob& storeBlob);

void writeLooseBlob(const ObjectWriter& writer, const std::string& path, const ObjectId& id, Content& content);

// Stores the trees that `storedTree`, if given, does not have at the same path.
void writeTrees(JobContext& context, const IndexTree& tree, const std::optional<ObjectId>& storedTree);

}  // namespace taskdiff
