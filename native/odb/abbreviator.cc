#include "odb/abbreviator.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "platform/file_clock.h"
#include "util/byte_reader.h"

namespace taskdiff {
namespace {

constexpr size_t kMinAbbreviation = 7;

// Returns the number of hex digits that distinguish `id` from `other`, or 0 if they are equal.
size_t countDistinguishingDigits(const ObjectId& id, const ObjectId& other) {
  const auto [mine, theirs] = std::ranges::mismatch(id.bytes, other.bytes);
  if (mine == id.bytes.end()) return 0;
  return 2 * (mine - id.bytes.begin()) + ((*mine ^ *theirs) < 16 ? 2 : 1);
}

size_t countDigitsWithinPack(std::string_view names, const ObjectId& id) {
  const size_t count = names.size() / id.size();
  const size_t low = countIdsBefore(names, id);
  size_t digits = 0;
  for (size_t i = low > 0 ? low - 1 : 0; i < std::min(count, low + 2); i++) {
    digits =
        std::max(digits, countDistinguishingDigits(id, ObjectId::fromRaw(id.algorithm, getIdAt(names, i, id.size()))));
  }
  return digits;
}

}  // namespace

MultiPackSummary summarizeMultiPackIndex(std::string_view file) {
  MultiPackSummary summary;
  if (file.empty()) return summary;
  ByteReader header(file, "multi-pack-index");
  header.readBytes(6);
  const auto chunks = header.readNumber<uint8_t>();
  header.readBytes(1);
  const auto packs = header.readNumber<uint32_t>();
  for (size_t i = 0; i < chunks; i++) {
    const std::string_view name = header.readBytes(4);
    ByteReader chunk(file, "multi-pack-index");
    chunk.readBytes(header.readNumber<uint64_t>());
    if (name == "OIDF") {
      chunk.readBytes(kFanoutBeforeTotal);
      summary.objects = chunk.readNumber<uint32_t>();
    } else if (name == "PNAM") {
      while (summary.indexNames.size() < packs) summary.indexNames.push_back(chunk.readUntil('\0'));
    }
  }
  return summary;
}

Abbreviator::Abbreviator(std::shared_ptr<ObjectStore> store)
    : store_(std::move(store)), loose_(store_->getDirectories().size()) {
  const HashAlgorithm algorithm = store_->getHashAlgorithm();
  uint64_t packed = 0;
  for (const PackDirectory& directory : store_->getDirectories()) {
    // A multi-pack-index counts an object once, however many of its packs hold it.
    const MappedFile multiPackIndex(directory.getPath() + "/pack/multi-pack-index");
    const MultiPackSummary covered = summarizeMultiPackIndex(multiPackIndex.getBytes());
    packed += covered.objects;
    for (const std::string& name : directory.getIndexNames()) {
      packedIds_.push_back(
          readPackIndexIds(algorithm, mappings_.emplace_back(concat(directory.getPath(), "/pack/", name)).getBytes()));
      if (std::ranges::count(covered.indexNames, name) == 0)
        packed += packedIds_.back().size() / getHashSize(algorithm);
    }
  }
  automaticLength_ = std::max<size_t>(kMinAbbreviation, (std::bit_width(packed) + 1) / 2);
}

const std::vector<ObjectId>& Abbreviator::listLooseIdsWithPrefix(const Job& job, size_t directory, const ObjectId& id) {
  LooseDirectory& loose = loose_[directory][id.bytes[0]];
  if (std::exchange(loose.checkedFor, job.requestedAt) == job.requestedAt) return loose.ids;

  const std::string firstByte = id.toHex().substr(0, 2);
  const std::string path = concat(store_->getDirectories()[directory].getPath(), '/', firstByte);
  const int64_t now = readFileClock();
  const FileStat stat = statAt(kCurrentDirectory, path.c_str(), Links::Follow);
  if (stat.exists() && stat == loose.stat) return loose.ids;

  loose.stat = {};
  loose.ids.clear();
  if (const DirectoryHandle listing =
          stat.exists() ? openDirectory(kCurrentDirectory, path.c_str(), Links::Follow) : DirectoryHandle{}) {
    listDirectory(listing, [&](std::string_view name, bool) {
      if (const auto other = ObjectId::fromHex(concat(firstByte, name))) loose.ids.push_back(*other);
    });
    if (checkIsLocal(listing, stat) && stat.isStableAt(now)) loose.stat = stat;
  }
  return loose.ids;
}

std::string Abbreviator::abbreviateId(const Job& job, const ObjectId& id, size_t length, std::string_view unstored) {
  if (length == 0) length = automaticLength_;
  length = std::max(length, countDigitsWithinPack(unstored, id));
  for (const std::string_view names : packedIds_) length = std::max(length, countDigitsWithinPack(names, id));
  for (size_t directory = 0; directory < loose_.size(); directory++) {
    for (const ObjectId& other : listLooseIdsWithPrefix(job, directory, id)) {
      length = std::max(length, countDistinguishingDigits(id, other));
    }
  }
  return id.toHex().substr(0, length);
}

}  // namespace taskdiff
