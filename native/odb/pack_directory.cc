#include "odb/pack_directory.h"

#include <algorithm>
#include <filesystem>

#include "platform/file_clock.h"
#include "util/failure.h"
#include "util/text.h"

namespace taskdiff {
namespace {

constexpr size_t kMaxAlternates = 64;

// git touches a pack when it would write an object that the pack contains, so timestamps are ignored.
bool isSameFile(const FileStat& a, const FileStat& b) { return a.inode == b.inode && a.size == b.size; }

}  // namespace

PackDirectory::PackDirectory(std::string path) : path_(std::move(path)) {
  recordFile("info/alternates");
  recordFile("pack/multi-pack-index");
  const int64_t now = readFileClock();
  const DirectoryHandle packs = openDirectory(kCurrentDirectory, (path_ + "/pack").c_str(), Links::Follow);
  if (!packs) return;
  if (const FileStat stat = statHandle(packs); checkIsLocal(packs, stat) && stat.isStableAt(now)) listing_ = stat;

  std::vector<std::string> stems;
  listDirectory(packs, [&](std::string_view name, bool) {
    if (takeSuffix(name, ".idx")) stems.emplace_back(name);
  });
  std::ranges::sort(stems);
  for (const std::string& stem : stems) {
    recordFile(concat("pack/", stem, ".pack"));
    if (!files_.back().stat.exists()) continue;
    indexNames_.push_back(stem + ".idx");
    recordFile("pack/" + indexNames_.back());
  }
}

void PackDirectory::recordFile(const std::string& name) {
  std::string path = concat(path_, '/', name);
  const FileStat stat = statAt(kCurrentDirectory, path.c_str(), Links::Follow);
  files_.push_back({std::move(path), stat});
}

std::vector<PackDirectory> PackDirectory::readWithAlternates(const std::string& path) {
  std::vector<PackDirectory> found;
  found.push_back(PackDirectory(path));
  for (size_t i = 0; i < found.size(); i++) {
    const std::string list = readWholeFile(found[i].path_ + "/info/alternates").value_or("");
    for (std::string_view rest = list; !rest.empty();) {
      const std::string_view line = takeUntil(rest, '\n');
      if (line.empty() || line.front() == '#') continue;
      if (line.front() == '"' || found.size() > kMaxAlternates)
        throwUnsupported(concat(found[i].path_, "/info/alternates has a quoted path or too many entries"));
      std::error_code missing;
      const std::string alternate = std::filesystem::canonical(std::filesystem::path(found[i].path_) / line, missing);
      if (!missing && std::ranges::find(found, alternate, &PackDirectory::path_) == found.end()) {
        found.push_back(PackDirectory(alternate));
      }
    }
  }
  return found;
}

bool PackDirectory::isUnchanged() const {
  return statAt(kCurrentDirectory, (path_ + "/pack").c_str(), Links::Follow) == listing_ &&
         std::ranges::all_of(files_, [](const RecordedFile& file) {
           return isSameFile(statAt(kCurrentDirectory, file.path.c_str(), Links::Follow), file.stat);
         });
}

bool PackDirectory::hasTruncatedFile() const {
  return std::ranges::any_of(files_, [](const RecordedFile& file) {
    const FileStat stat = statAt(kCurrentDirectory, file.path.c_str(), Links::Follow);
    const bool isMapped = !file.path.ends_with("/alternates");
    return isMapped && stat.inode == file.stat.inode && stat.size < file.stat.size;
  });
}

bool PackDirectory::hasSameFiles(const PackDirectory& other) const {
  // Once the directory's stat is stable, the newer instance is preferred: it is cheaper to validate.
  return listing_ == other.listing_ &&
         std::ranges::equal(files_, other.files_, [](const RecordedFile& a, const RecordedFile& b) {
           return a.path == b.path && isSameFile(a.stat, b.stat);
         });
}

}  // namespace taskdiff
