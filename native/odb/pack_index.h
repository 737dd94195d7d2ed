// The object ids in a pack's index file. See gitformat-pack(5).
#pragma once

#include "odb/object_id.h"

namespace taskdiff {

// The last of a fan-out table's 256 counts is the total.
constexpr size_t kFanoutBeforeTotal = size_t{255} * 4;

bool isPackIndexVersion2(std::string_view file);
// Returns the sorted, concatenated raw ids. Throws `Unsupported` unless the index has version 2.
std::string_view readPackIndexIds(HashAlgorithm algorithm, std::string_view file);

inline std::string_view getIdAt(std::string_view names, size_t position, size_t idSize) {
  return names.substr(position * idSize, idSize);
}
size_t countIdsBefore(std::string_view names, const ObjectId& id);
inline bool containsId(std::string_view names, const ObjectId& id) {
  return getIdAt(names, countIdsBefore(names, id), id.size()) == id.getRawBytes();
}

}  // namespace taskdiff
