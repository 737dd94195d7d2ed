#include "jobs/merge.h"

#include <set>

#include "diff/disk_source.h"
#include "diff/stored_source.h"
#include "jobs/tree_edit.h"
#include "odb/object_writer.h"
#include "platform/parallel.h"

namespace taskdiff {
namespace {

constexpr uint64_t kMaxMergeSize = uint64_t{64} << 20;
// Enough for many tasks that all edit the same few files.
constexpr size_t kMaxCachedMerges = 2048;

// The file may belong to another worktree, whose attributes are unknown. `input.id` shows whether git converts it.
Content readWorkingFile(JobContext& context, const MergeInput& input) {
  context.job.filesRead++;
  FileStat stat;
  FileHandle file = openFile(kCurrentDirectory, input.file.c_str(), stat);
  if (!file || stat.size > kMaxMergeSize)
    throwUnsupported(concat(input.file, " is missing, or too large to merge in process"));
  Content content(context.job, std::move(file), stat.size);
  content.loadAll();
  if (content.computeBlobId(input.id.algorithm) == input.id) return content;
  content.convertCrlf(content.computeTextStats().getCrlfCount());
  if (content.computeBlobId(input.id.algorithm) != input.id)
    throwUnsupported(concat(input.file, " changed while it was merged"));
  return content;
}

Content readMergeInput(JobContext& context, const MergeInput& input) {
  if (!input.file.empty()) return readWorkingFile(context, input);
  if (context.getObjectStore()->readObjectSize(input.id) > kMaxMergeSize)
    throwUnsupported(concat("the blob ", input.id.toHex(), " is too large to merge in process"));
  return Content(context.readBlob(input.id));
}

std::optional<ObjectId> mergeFile(JobContext& context, const FileMerge& merge, LineMergeOptions options,
                                  const ObjectWriter* writer) {
  context.job.filesDiffed++;
  Content ancestor = merge.ancestor ? readMergeInput(context, {*merge.ancestor}) : Content();
  Content onto = readMergeInput(context, merge.onto);
  Content incoming = readMergeInput(context, merge.incoming);
  if (hasBinaryPrefix(ancestor) || hasBinaryPrefix(onto) || hasBinaryPrefix(incoming)) return std::nullopt;
  const std::optional<std::string> text = mergeLines(ancestor.loadAll(), onto.loadAll(), incoming.loadAll(), options);
  if (!text) return std::nullopt;
  return writer != nullptr ? writer->write(GIT_OBJECT_BLOB, *text)
                           : hashObject(context.settings.hashAlgorithm, "blob", *text);
}

// Gives `source` the version in `commit` of each `.gitattributes` that can apply to one of `merges`.
void loadAttributeFiles(JobContext& context, const ObjectId& commit, const std::vector<FileMerge>& merges,
                        StoredSource& source) {
  std::set<std::string> paths;
  for (const FileMerge& merge : merges) {
    size_t prefixLength = 0;
    do {
      paths.insert(merge.path.substr(0, prefixLength) + kAttributesFile);
      prefixLength = merge.path.find('/', prefixLength) + 1;
    } while (prefixLength != 0);
  }
  for (const std::string& path : paths) source.overrideAttributes(path, findVersion(context, commit, path));
}

}  // namespace

std::vector<Change> listUncommittedChanges(WorktreeCache& worktree, FileReader& files, ScanResult& scan,
                                           const ObjectId& commit) {
  for (Difference& difference : scan.differences) difference.dirty = false;
  std::vector<Change> changes =
      joinChanges(files, worktree.getStagedChanges(files.context, commit), std::move(scan.differences));
  DiskSource source(files);
  parallelFor(files.context.job, changes.size(), [&](size_t i) {
    if (!changes[i].to.idKnown) source.read(changes[i].to);
  });
  std::erase_if(changes, [](const Change& change) { return change.isKnownUnchanged(); });
  return changes;
}

std::vector<std::optional<ObjectId>> mergeFiles(WorktreeCache& worktree, JobContext& context,
                                                const std::vector<FileMerge>& merges, LineMergeOptions options,
                                                const std::optional<ObjectId>& attributeSource, bool stores) {
  StoredSource source(context, worktree.globalRules, nullptr);
  if (attributeSource) loadAttributeFiles(context, *attributeSource, merges, source);
  // xdiff allocates through libgit2, which is initialized when the store is opened.
  const ObjectStore& store = *context.getObjectStore();
  const std::unique_ptr<ObjectWriter> writer = stores ? std::make_unique<ObjectWriter>(store) : nullptr;
  std::vector<std::optional<ObjectId>> results(merges.size());
  parallelFor(context.job, merges.size(), [&](size_t i) {
    const FileMerge& merge = merges[i];
    const MergeRule rule = source.getAttributes(merge.path).merge;
    if (rule == MergeRule::ByDriver) throwUnsupported(concat(merge.path, " has a merge driver"));
    if (rule == MergeRule::Never) return;
    Sha1 hash;
    addToKey(hash, std::array{merge.ancestor.value_or(getEmptyBlobId(context.settings.hashAlgorithm)), merge.onto.id,
                              merge.incoming.id});
    addToKey(hash, options.style);
    addToKey(hash, options.algorithm);
    const ObjectId key = hash.finish();
    std::shared_ptr<const MergedFile> merged = stores ? nullptr : worktree.merges.find(key);
    if (!merged) merged = worktree.merges.insert(key, {mergeFile(context, merge, options, writer.get())});
    results[i] = merged->id;
  });
  worktree.merges.trim(kMaxCachedMerges);
  return results;
}

ObjectId storeEditedTree(JobContext& context, const ObjectId& commit, std::span<const Difference> edits) {
  std::vector<NewTree> trees;
  const ObjectId root =
      editTree(context, readCommitTreeId(context.job, *context.getObjectStore(), commit), edits, trees);
  const ObjectWriter writer(*context.getObjectStore());
  parallelFor(context.job, trees.size(), [&](size_t i) { writer.write(GIT_OBJECT_TREE, trees[i].content); });
  return root;
}

}  // namespace taskdiff
