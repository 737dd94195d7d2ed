#pragma once

#include "odb/object_store.h"

namespace taskdiff {

// Deletes each file below `directory` whose bytes equal the blob at its path in `commit`, and each directory that is
// then empty. Every file is read. A file that cannot be read is kept, and so is a `.git` directory.
void removeSavedFiles(Job& job, ObjectStore& store, const ObjectId& commit, const std::string& directory);

}  // namespace taskdiff
