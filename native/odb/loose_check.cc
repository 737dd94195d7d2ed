#include "odb/loose_check.h"

#include <zlib.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "odb/pack_directory.h"
#include "platform/parallel.h"
#include "util/text.h"

namespace taskdiff {
namespace {

constexpr size_t kMaxCachedStores = 16;

// One of the 256 fan-out directories of loose objects.
struct FanoutDirectory {
  FileStat listing;
  // The stat at which each commit or tag was validated. Other objects have an empty stat, since no walk reads them.
  std::map<std::string, FileStat> objects;
};

struct CheckedStore {
  std::mutex mutex;
  std::map<std::string, FanoutDirectory> fanouts;
};

enum class CheckResult : uint8_t { Valid, OtherType, Truncated };

CheckResult checkObject(const FileHandle& file) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  std::array<char, 4096> in{};
  std::array<char, 4096> out{};
  constexpr size_t kTypeLetters = 3;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<Bytef*>(in.data());
      stream.avail_in = readAt(file, in.data(), in.size(), stream.total_in);
    }
    const size_t outputSize = stream.total_out;
    stream.next_out = reinterpret_cast<Bytef*>(out.data()) + (outputSize < kTypeLetters ? outputSize : 0);
    stream.avail_out = outputSize < kTypeLetters ? kTypeLetters - outputSize : out.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) return CheckResult::Truncated;
    const std::string_view type(out.data(), kTypeLetters);
    if (outputSize < kTypeLetters && (type == "blo" || type == "tre")) return CheckResult::OtherType;
  }
  return CheckResult::Valid;
}

std::string checkFanout(const std::string& path, FanoutDirectory& fanout) {
  const int64_t now = readFileClock();
  const DirectoryHandle directory = openDirectory(kCurrentDirectory, path.c_str(), Links::Follow);
  if (!directory) return {};
  // A sentinel that exists and equals no real stat, for an object that has not been read yet.
  const FileStat unread{.mode = kModeTypeFile};
  if (const FileStat listing = statHandle(directory); listing != fanout.listing) {
    std::map<std::string, FileStat> objects;
    listDirectory(directory, [&](std::string_view name, bool) {
      const auto cached = fanout.objects.find(std::string(name));
      if (!name.starts_with("tmp")) objects.emplace(name, cached != fanout.objects.end() ? cached->second : unread);
    });
    fanout = {listing.isStableAt(now) ? listing : FileStat{}, std::move(objects)};
  }
  for (auto& [name, validatedStat] : fanout.objects) {
    if (!validatedStat.exists() || statAt(directory, name.c_str()) == validatedStat) continue;
    FileStat stat;
    const FileHandle file = openFile(directory, name.c_str(), stat, Links::Follow);
    if (!file) continue;
    const CheckResult result = checkObject(file);
    if (result == CheckResult::Truncated) return concat(path, '/', name);
    validatedStat = result == CheckResult::Valid ? stat : FileStat{};
  }
  return {};
}

std::shared_ptr<CheckedStore> getCachedStore(const std::string& objectsPath) {
  static auto* const mutex = new std::mutex;
  static auto* const stores = new std::map<std::string, std::shared_ptr<CheckedStore>>;
  const std::lock_guard lock(*mutex);
  if (!stores->contains(objectsPath) && stores->size() == kMaxCachedStores) stores->clear();
  return stores->try_emplace(objectsPath, std::make_shared<CheckedStore>()).first->second;
}

}  // namespace

std::string findTruncatedCommit(Job& job, const std::string& objectsPath) {
  const std::shared_ptr<CheckedStore> store = getCachedStore(objectsPath);
  const std::lock_guard lock(store->mutex);
  std::vector<std::pair<const std::string, FanoutDirectory>*> fanouts;
  for (const PackDirectory& objects : PackDirectory::readWithAlternates(objectsPath)) {
    const DirectoryHandle root = openDirectory(kCurrentDirectory, objects.getPath().c_str(), Links::Follow);
    if (!root) continue;
    listDirectory(root, [&](std::string_view name, bool) {
      if (name.size() == 2) fanouts.push_back(&*store->fanouts.try_emplace(concat(objects.getPath(), '/', name)).first);
    });
  }
  std::vector<std::string> found(fanouts.size());
  parallelFor(job, fanouts.size(), [&](size_t i) { found[i] = checkFanout(fanouts[i]->first, fanouts[i]->second); });
  return found.empty() ? "" : std::ranges::max(found);
}

}  // namespace taskdiff
