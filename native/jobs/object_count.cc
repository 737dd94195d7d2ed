#include "jobs/object_count.h"

#include <algorithm>

#include "index/index_tree.h"
#include "platform/parallel.h"

namespace taskdiff {
namespace {

// Longer than most licence headers.
constexpr size_t kSampleSize = 2048;
constexpr uint64_t kMinMeanSize = 8192;
constexpr size_t kCommits = 1;

// A cheap substitute for an object id: two files have the same key unless they are known to differ.
struct ContentKey {
  uint64_t size = 0;
  uint64_t hash = 0;
  auto operator<=>(const ContentKey&) const = default;
};

struct KeyedFile {
  const Difference* difference;
  ContentKey key;
};

// Rehashes with `hash` the candidates whose key is not unique, and returns those candidates.
template <typename Hash>
std::vector<KeyedFile*> refineEqualKeys(const Job& job, std::vector<KeyedFile*> candidates, const Hash& hash) {
  std::ranges::sort(candidates, {}, &KeyedFile::key);
  std::vector<KeyedFile*> matching;
  for (size_t i = 0; i < candidates.size(); i++) {
    const auto hasSameKey = [&](size_t other) {
      return other < candidates.size() && candidates[other]->key == candidates[i]->key;
    };
    if (hasSameKey(i - 1) || hasSameKey(i + 1)) matching.push_back(candidates[i]);
  }
  // Restores path order, which has the best locality in the kernel and on disk.
  std::ranges::sort(matching);
  parallelFor(job, matching.size(), [&](size_t i) { matching[i]->key.hash = hash(*matching[i]->difference); });
  return matching;
}

}  // namespace

std::optional<size_t> estimateObjectCount(FileReader& files, std::span<const Difference> added) {
  const Job& job = files.context.job;
  std::vector<KeyedFile> all;
  all.reserve(added.size());
  std::vector<KeyedFile*> blobs;
  uint64_t bytes = 0;
  for (const Difference& difference : added) {
    all.push_back({&difference, {difference.file != nullptr ? difference.file->stat.size : 0}});
    if (difference.file != nullptr) blobs.push_back(&all.back());
    bytes += all.back().key.size;
  }
  if (bytes < kMinMeanSize * blobs.size()) return std::nullopt;

  const std::vector<KeyedFile*> ofSameSize = refineEqualKeys(job, blobs, [&](const Difference& difference) {
    FileStat stat;
    const FileHandle file = openFile(files.context.getRootHandle(), difference.path.c_str(), stat);
    const std::string sample = file ? readPrefix(file, std::min<uint64_t>(stat.size, kSampleSize))
                                    : readLink(files.context.getRootHandle(), difference.path.c_str()).value_or("");
    return std::hash<std::string>{}(sample);
  });
  refineEqualKeys(job, ofSameSize, [&](const Difference& difference) {
    return ObjectIdHash{}(files.read(difference.path, *difference.file).id);
  });

  Index index(files.context.settings.hashAlgorithm);
  index.reserve(all.size());
  std::vector<ObjectId> ids;
  for (const auto& [difference, key] : all) {
    Version version = difference->current;
    if (difference->file != nullptr) {
      version.id.algorithm = index.hashAlgorithm;
      std::memcpy(version.id.bytes.data(), &key, sizeof key);
      ids.push_back(version.id);
    }
    index.add({.path = difference->path, .version = version});
  }
  IndexTree::fromIndex(job, index).forEachTree([&](const IndexTree& tree) { ids.push_back(tree.id); });
  std::ranges::sort(ids, {}, &ObjectId::getRawBytes);
  return std::ranges::unique(ids).begin() - ids.begin() + kCommits;
}

}  // namespace taskdiff
