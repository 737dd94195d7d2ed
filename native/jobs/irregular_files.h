// Finds the files whose bytes or permission bits a checkout of their tree entries might not reproduce.
#pragma once

#include "scan/file_reader.h"

namespace taskdiff {

// `differences` must be staged. Each NUL-terminated record is `<mode> <id> <conversion> <path>`: see `IrregularFile`
// in src/repository/work-tree.ts.
std::string listIrregularFiles(FileReader& files, const std::vector<Difference>& differences, uint32_t umask);

}  // namespace taskdiff
