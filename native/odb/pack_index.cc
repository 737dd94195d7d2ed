#include "odb/pack_index.h"

#include "util/byte_reader.h"

namespace taskdiff {
namespace {

constexpr std::string_view kVersion2Header{"\377tOc\0\0\0\2", 8};

}  // namespace

bool isPackIndexVersion2(std::string_view file) { return file.starts_with(kVersion2Header); }

std::string_view readPackIndexIds(HashAlgorithm algorithm, std::string_view file) {
  if (!isPackIndexVersion2(file)) throwUnsupported("a pack index is not of version 2");
  ByteReader reader(file, "pack index");
  reader.readBytes(kVersion2Header.size() + kFanoutBeforeTotal);
  return reader.readBytes(uint64_t{reader.readNumber<uint32_t>()} * getHashSize(algorithm));
}

size_t countIdsBefore(std::string_view names, const ObjectId& id) {
  size_t low = 0;
  for (size_t high = names.size() / id.size(); low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (getIdAt(names, middle, id.size()) < id.getRawBytes()) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace taskdiff
