#include "jobs/irregular_files.h"

#include <unordered_map>

#include "platform/file_writing.h"
#include "platform/parallel.h"
#include "util/text.h"

namespace taskdiff {
namespace {

bool hasCheckoutLineEndings(const Content& content, const Attributes& attributes) {
  const bool detectsText = attributes.lineEndings == LineEndings::ConvertIfText;
  TextStats stats;
  uint64_t lineCount = 0;
  bool isBinary = false;
  content.forEachChunk([&](std::string_view chunk) {
    isBinary = detectsText && chunk.find('\0') != std::string_view::npos;
    if (isBinary || !attributes.checksOutCrlf) return !isBinary && !containsCrlf(chunk);
    stats.add(chunk);
    lineCount += std::ranges::count(chunk, '\n');
    return true;
  });
  if (isBinary) return true;
  if (!attributes.checksOutCrlf) return !content.containsCrlf();
  return lineCount == 0 || (stats.looksLikeText() ? stats.getCrlfCount() == lineCount : detectsText);
}

RoundTrip findRoundTrip(FileReader& files, const Directory& directory, DiskEntry& file) {
  if (file.roundTrip != RoundTrip::Unknown) return file.roundTrip;
  const std::string path = directory.prefix + file.name;
  const Attributes attributes = files.getAttributes(path);
  if (attributes.gitOnlyConversion != nullptr)
    return file.roundTrip = attributes.usesLfs ? RoundTrip::ThroughLfs : RoundTrip::Uncertain;
  if (attributes.lineEndings == LineEndings::Keep) return file.roundTrip = RoundTrip::Exact;

  const int64_t now = readFileClock();
  FileStat stat;
  FileHandle handle = openFile(files.context.getRootHandle(), path.c_str(), stat);
  const bool isExact =
      handle && hasCheckoutLineEndings(Content(files.context.job, std::move(handle), stat.size), attributes);
  const RoundTrip result = isExact ? RoundTrip::Exact : RoundTrip::Uncertain;
  if (stat == file.stat && stat.isStableAt(now)) file.roundTrip = result;
  return result;
}

}  // namespace

std::string listIrregularFiles(FileReader& files, const std::vector<Difference>& differences, uint32_t umask) {
  std::unordered_map<const DiskEntry*, const Difference*> staged;
  for (const Difference& difference : differences) staged.emplace(difference.file, &difference);
  std::vector<Directory*> directories;
  files.tree.getRoot().forEachScanned([&](Directory& directory) {
    if (directory.entered) directories.push_back(&directory);
  });

  std::vector<std::string> listings(directories.size());
  parallelFor(files.context.job, directories.size(), [&](size_t i) {
    for (DiskEntry& file : directories[i]->entries) {
      if (!file.examined || !file.stat.isFile()) continue;
      const auto found = file.mayDiffer ? staged.find(&file) : staged.end();
      const Difference* difference = found != staged.end() ? found->second : nullptr;
      if (difference == nullptr && file.tracked == nullptr) continue;
      const Version& version = difference != nullptr ? difference->current : file.tracked->version;
      if (!isRegular(version.mode)) continue;
      const RoundTrip roundTrip = findRoundTrip(files, *directories[i], file);
      const bool isExecutable = version.mode != kFileMode;
      const bool hasDefaultPermissions = (file.stat.mode & kPermissionMask) == ((isExecutable ? 0777 : 0666) & ~umask);
      if (roundTrip == RoundTrip::Exact && hasDefaultPermissions) continue;
      const char* conversion = roundTrip == RoundTrip::Exact        ? "none"
                               : roundTrip == RoundTrip::ThroughLfs ? "lfs"
                                                                    : "other";
      append(listings[i], isExecutable ? "100755 " : "100644 ", version.id.toHex(), ' ', conversion, ' ',
             difference != nullptr ? difference->path : directories[i]->prefix + file.name, '\0');
    }
  });
  std::string listing;
  for (const std::string& each : listings) listing += each;
  return listing;
}

}  // namespace taskdiff
