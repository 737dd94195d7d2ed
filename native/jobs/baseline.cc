#include "jobs/baseline.h"

#include <charconv>

#include "filter/line_endings.h"
#include "index/index_writer.h"
#include "jobs/grading.h"
#include "jobs/object_count.h"
#include "jobs/stage.h"
#include "odb/pack_writer.h"

namespace taskdiff {
namespace {

constexpr std::string_view kStatDataLabel = "\nStat-Data: ";
// As in src/repository/hermetic.ts.
constexpr std::string_view kFormatLabel = "\nFormat: ";

// Stat data may replace hashing only if no later attribute could give the same file another id.
bool isStatReliable(const DiskEntry& file, const Content& content) {
  return file.idKnown && content.size() == file.stat.size && !content.containsCrlf();
}

std::shared_ptr<Index> readStatData(JobContext& context, const ObjectId& commit, const std::string& directory) {
  const Object object = context.getObjectStore()->read(context.job, commit, GIT_OBJECT_COMMIT);
  const size_t label = object.getContent().rfind(kStatDataLabel);
  if (directory.empty() || label == std::string_view::npos) return nullptr;
  const auto checksum = ObjectId::fromHex(object.getContent().substr(label + kStatDataLabel.size(), 2 * commit.size()));
  const std::string file = checksum ? readWholeFile(concat(directory, '/', checksum->toHex())).value_or("") : "";
  if (file.size() < commit.size()) return nullptr;
  if (Hasher(commit.algorithm).add(std::string_view(file).substr(0, file.size() - commit.size())).finish() != *checksum)
    return nullptr;
  std::shared_ptr<Index> index = parseIndex(commit.algorithm, file);
  index->statIsExact = true;
  return index;
}

// Files that were deleted since the previous capture add nothing to the pack.
std::optional<size_t> countObjects(FileReader& files, const std::vector<Difference>& differences) {
  const auto exists = [](const Difference& difference) { return difference.current.mode != 0; };
  if (std::ranges::all_of(differences, exists)) return estimateObjectCount(files, differences);
  std::vector<Difference> existing;
  std::ranges::copy_if(differences, std::back_inserter(existing), exists);
  return estimateObjectCount(files, existing);
}

}  // namespace

Baseline captureBaseline(FileReader& files, ScanResult& scan, const BaselineRequest& request) {
  addDifferences(scan, findIgnoredRuleFiles(files, "", true, scan.differences));
  PackWriter pack(files.context.job, files.context.settings.hashAlgorithm, request.packDirectory,
                  countObjects(files, scan.differences));
  // Every stored file is rehashed, since a write through a memory mapping may leave the stat unchanged.
  for (const Difference& difference : scan.differences) {
    if (difference.file != nullptr) difference.file->idKnown = false;
  }
  std::mutex mutex;
  std::vector<std::string_view> withoutStat;
  const auto storeBlob = [&](const Difference& difference, Content& content) {
    if (!pack.add(GIT_OBJECT_BLOB, difference.current.id, content))
      throwFailed(difference.path + " changed while it was read");
    if (isStatReliable(*difference.file, content)) return;
    const std::lock_guard lock(mutex);
    withoutStat.push_back(difference.path);
  };
  const std::shared_ptr<Index> index = stageAll(files, scan.differences, storeBlob);
  for (const std::string_view path : withoutStat) index->setStat(index->find(path) - index->getEntries().data(), {});

  const IndexTree tree = IndexTree::fromIndex(files.context.job, *index);
  tree.forEachTree([&](const IndexTree& each) { pack.add(GIT_OBJECT_TREE, each.id, Content(each.getContent())); });
  Baseline baseline{.statData = writeIndex(*index, tree, request.statDataPath)};
  const std::string commit = concat("tree ", tree.id.toHex(), '\n', request.commitTextAfterTree, kStatDataLabel,
                                    baseline.statData.toHex(), '\n');
  baseline.commit = hashObject(tree.id.algorithm, "commit", commit);
  pack.add(GIT_OBJECT_COMMIT, baseline.commit, Content(commit));
  pack.finish();
  return baseline;
}

std::shared_ptr<Index> buildPathIndexFromBaseline(JobContext& context, const ObjectId& commit) {
  const std::shared_ptr<Index> committed = buildIndexFromCommit(context.job, *context.getObjectStore(), commit);
  auto index = std::make_shared<Index>(commit.algorithm);
  index->reserve(committed->getEntries().size());
  for (IndexEntry entry : committed->getEntries()) {
    entry.intentToAdd = entry.version.mode != kGitlinkMode;
    index->add(entry);
  }
  return index;
}

int readBaselineFormat(JobContext& context, const ObjectId& commit) {
  const Object object = context.getObjectStore()->read(context.job, commit, GIT_OBJECT_COMMIT);
  int format = 1;
  if (const size_t label = object.getContent().find(kFormatLabel); label != std::string_view::npos) {
    const std::string_view digits = object.getContent().substr(label + kFormatLabel.size());
    std::from_chars(digits.data(), digits.data() + digits.size(), format);
  }
  return format;
}

std::shared_ptr<Index> buildIndexFromBaseline(JobContext& context, const ObjectId& commit,
                                              const std::string& statDataDirectory) {
  std::shared_ptr<Index> index = readStatData(context, commit, statDataDirectory);
  return index ? index : buildIndexFromCommit(context.job, *context.getObjectStore(), commit);
}

}  // namespace taskdiff
