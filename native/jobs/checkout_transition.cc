#include "jobs/checkout_transition.h"

#include "checkout/entry_writer.h"
#include "diff/stored_source.h"
#include "filter/line_endings.h"
#include "index/valid_path.h"
#include "jobs/commit.h"
#include "platform/parallel.h"

namespace taskdiff {
namespace {

constexpr uint64_t kMaxCheckoutSize = uint64_t{64} << 20;

Conversion getConversion(Source& source, const std::string& path) {
  const Attributes attributes = source.getAttributes(path);
  if (attributes.gitOnlyConversion != nullptr)
    throwUnsupported(concat(path, " has the attribute ", attributes.gitOnlyConversion));
  return {attributes.lineEndings, attributes.checksOutCrlf};
}

std::string identifyFile(Source& source, const Index& index, const std::string& path) {
  JobContext& context = source.context;
  FileStat stat = statAt(context.getRootHandle(), path.c_str());
  const IndexEntry* entry = index.find(path);
  std::string indexId;
  if (entry != nullptr && entry->recordsContent() && index.isUpToDate(*entry, stat))
    append(indexId, ' ', entry->version.id.toHex());
  context.job.filesRead++;
  if (stat.isLink())
    return hashObject(index.hashAlgorithm, "blob", readLink(context.getRootHandle(), path.c_str()).value_or(""))
               .toHex() +
           indexId;

  const Conversion conversion = getConversion(source, path);
  FileHandle file = openFile(context.getRootHandle(), path.c_str(), stat);
  if (!file) return {};
  Content content(context.job, std::move(file), stat.size);
  std::string ids = content.computeBlobId(index.hashAlgorithm).toHex() + indexId;
  if (conversion.lineEndings == LineEndings::Keep || !content.containsCrlf()) return ids;
  const TextStats stats = content.computeTextStats();
  if (conversion.lineEndings == LineEndings::ConvertIfText && !stats.looksLikeText()) return ids;
  content.convertCrlf(stats.getCrlfCount());
  const ObjectId cleaned = content.computeBlobId(index.hashAlgorithm);
  // git reports a file as modified, without reading it, if its size differs from a nonzero size in the index.
  const bool isUnmodified = entry != nullptr && entry->recordsContent() && entry->version.id == cleaned &&
                            (entry->stat.size == 0 || entry->stat.size == truncateStat(stat).size);
  return concat(ids, isUnmodified ? ' ' : '\t', cleaned.toHex());
}

}  // namespace

std::vector<std::string> identifyFiles(WorktreeCache& worktree, JobContext& context,
                                       const std::vector<std::string>& paths) {
  const Index& index = *worktree.refreshIndex(context);
  StoredSource source(context, worktree.globalRules, nullptr);
  std::vector<std::string> ids(paths.size());
  parallelFor(context.job, paths.size(), [&](size_t i) { ids[i] = identifyFile(source, index, paths[i]); });
  return ids;
}

void writeTemporaryFiles(WorktreeCache& worktree, JobContext& context, const std::vector<PathVersion>& entries,
                         const std::vector<PathVersion>& changedAttributes, const std::string& directoryPath) {
  StoredSource source(context, worktree.globalRules, nullptr);
  for (const auto& [path, version] : changedAttributes) source.overrideAttributes(path, version);
  const DirectoryHandle directory = openDirectory(kCurrentDirectory, directoryPath.c_str());
  if (!directory) throwFailed(concat("cannot open the directory ", directoryPath, ": it no longer exists"));
  parallelFor(context.job, entries.size(), [&](size_t i) {
    const auto& [path, version] = entries[i];
    if (!isValidPath(path, version.mode == kLinkMode, context.settings.protectNtfs, context.settings.protectHfs))
      throwFailed(concat("invalid path '", path, "'"));
    if (context.getObjectStore()->readObjectSize(version.id) > kMaxCheckoutSize)
      throwUnsupported(concat(path, " is too large to write in process"));
    const Conversion conversion = isRegular(version.mode) ? getConversion(source, path) : Conversion{};
    try {
      writeEntry(context, version, conversion, directory, std::to_string(i));
    } catch (const Failure& failure) {
      throw Failure(failure.getKind(), concat("cannot write the temporary file for ", path, ": ", failure.what()));
    }
  });
}

void writeEditedIndex(WorktreeCache& worktree, JobContext& context, const std::vector<PathVersion>& edits,
                      const ObjectId& commit, const std::string& indexPath) {
  const Index& old = *worktree.refreshIndex(context);
  auto index = std::make_shared<Index>(old.hashAlgorithm);
  index->reserve(old.getEntries().size() + edits.size());
  index->formatVersion = old.formatVersion;
  index->resolveUndo = old.resolveUndo;
  // With the old timestamp, each racy entry stays racy, and the new entries are racy too.
  index->writtenAt = old.writtenAt;

  const auto addEdit = [&](const PathVersion& edit) {
    if (edit.version.mode == 0) return;
    const IndexEntry entry{edit.path, truncateStat(statAt(context.getRootHandle(), edit.path.c_str())), edit.version};
    const bool isChecked = entry.stat.mtime / kNanosPerSecond >= index->writtenAt / kNanosPerSecond;
    index->add(isChecked ? entry : IndexEntry{edit.path, {}, edit.version});
  };
  auto next = edits.begin();
  for (const IndexEntry& entry : old.getEntries()) {
    while (next != edits.end() && next->path < entry.path) addEdit(*next++);
    const bool isEdited = next != edits.end() && next->path == entry.path;
    if (!entry.recordsContent() || (isEdited && (entry.skipWorktree || entry.assumeUnchanged)))
      throwUnsupported(concat("the index entry ", entry.path, " has an unsupported flag"));
    if (!isEdited) index->add(entry);
  }
  std::for_each(next, edits.end(), addEdit);
  storeIndex(worktree, context, index, commit, indexPath);
}

}  // namespace taskdiff
