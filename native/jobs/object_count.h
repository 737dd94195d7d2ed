#pragma once

#include "scan/file_reader.h"

namespace taskdiff {

// Estimates the number of distinct objects in a root commit of `added`, reading as little as possible. The result is
// too high if line-ending conversion makes two files equal, and wrong if files change concurrently. Returns nullopt if
// the files are so small that sampling each costs more than rereading their pack.
std::optional<size_t> estimateObjectCount(FileReader& files, std::span<const Difference> added);

}  // namespace taskdiff
