#include "scan/file_reader.h"

#include "filter/line_endings.h"

namespace taskdiff {

// For a directory that is missing, ignored, outside the sparse cone or another repository, and for rules that are read
// from the index.
const AttributeRules* FileReader::loadUnscannedRules(const std::string& prefix) {
  const std::lock_guard lock(mutex_);
  const auto [slot, isNew] = unscanned_.try_emplace(prefix);
  RuleFile<AttributeRules>& file = slot->second;
  if (isNew) {
    const std::string path = prefix + kAttributesFile;
    if (source_ == AttributesFrom::Index) {
      const IndexEntry* entry = tree.getIndex().find(path);
      if (entry != nullptr && isRegular(entry->version.mode))
        file.setText(context.readBlob(entry->version.id).getContent());
    } else if (!file.refresh(context.job, context.getRootHandle(), path.c_str(), Links::NoFollow)) {
      tree.loadSkippedRules(context, file, path);
    }
  }
  return file.getRules();
}

Attributes FileReader::getAttributes(const std::string& path) {
  std::vector<AttributeLayer> layers = tree.getGlobalRules().getLowPriorityLayers();
  const auto add = [&](const AttributeRules* rules, size_t prefixLength) {
    if (rules != nullptr) layers.push_back({rules, prefixLength});
  };

  Directory* directory = source_ == AttributesFrom::Disk ? &tree.getRoot() : nullptr;
  add(directory != nullptr ? directory->attributesFile.getRules() : loadUnscannedRules(""), 0);
  for (size_t start = 0, slash = path.find('/'); slash != std::string::npos; slash = path.find('/', start)) {
    const DiskEntry* entry =
        directory != nullptr ? directory->find(std::string_view(path).substr(start, slash - start), true) : nullptr;
    directory = entry != nullptr && entry->directory && entry->directory->entered ? entry->directory.get() : nullptr;
    start = slash + 1;
    add(directory != nullptr ? directory->attributesFile.getRules() : loadUnscannedRules(path.substr(0, start)), start);
  }
  tree.getGlobalRules().appendHighPriorityLayers(layers);
  return resolveAttributes(layers, path, context.settings);
}

std::optional<ObjectId> FileReader::findCachedId(const DiskEntry& file) const {
  if (file.tracked != nullptr && tree.getIndex().isUpToDate(*file.tracked, file.stat)) return file.tracked->version.id;
  return file.idKnown ? std::optional(file.id) : std::nullopt;
}

// git reruns the filter on a file that was modified in the same second as the index. The addon cannot run filters, but
// nanosecond timestamps prove equally well that the file has not changed since.
bool FileReader::isFilteredUpToDate(const DiskEntry& file) {
  return file.tracked != nullptr && file.tracked->hasStat(file.stat) &&
         file.stat.hasChangedBefore(tree.getIndex().writtenAt);
}

void FileReader::convertLineEndings(Content& content, LineEndings rule, DiskEntry& file) {
  if (!content.containsCrlf()) return;
  TextStats stats;
  bool containsNul = false;
  content.forEachChunk([&](std::string_view chunk) {
    // A binary file may contain a CRLF by chance, but usually has a NUL in its first bytes.
    containsNul = rule == LineEndings::ConvertIfText && chunk.find('\0') != std::string_view::npos;
    if (!containsNul) stats.add(chunk);
    return !containsNul;
  });
  if (rule == LineEndings::ConvertIfText) {
    if (containsNul || !stats.looksLikeText()) return;
    // A file that was committed with CRLF keeps it.
    file.dependsOnIndex = true;
    const IndexEntry* tracked = file.tracked;
    const bool hasBlob = tracked != nullptr && tracked->recordsContent() && tracked->version.mode != kGitlinkMode;
    if (hasBlob && isTextWithCrlf(context.readBlob(tracked->version.id).getContent())) return;
  }
  content.convertCrlf(stats.getCrlfCount());
}

FileReader::ReadResult FileReader::read(const std::string& path, DiskEntry& file, FileHandle opened) {
  const Attributes attributes = file.stat.isLink() ? Attributes{} : getAttributes(path);
  if (attributes.gitOnlyConversion != nullptr) {
    if (!isFilteredUpToDate(file)) throwUnsupported(concat(path, " has the attribute ", attributes.gitOnlyConversion));
    file.id = file.tracked->version.id;
    file.idKnown = file.dependsOnIndex = true;
    return {Content(context.readBlob(file.id)), file.id};
  }

  context.job.filesRead++;
  const int64_t now = readFileClock();
  FileStat stat = file.stat;
  Content content;
  file.dependsOnIndex = false;
  if (file.stat.isLink()) {
    content = Content(readLink(context.getRootHandle(), path.c_str()).value_or(""));
    stat = statAt(context.getRootHandle(), path.c_str());
  } else if (FileHandle handle = opened ? std::move(opened) : openFile(context.getRootHandle(), path.c_str(), stat)) {
    content = Content(context.job, std::move(handle), stat.size);
    if (attributes.lineEndings != LineEndings::Keep) convertLineEndings(content, attributes.lineEndings, file);
  }

  const bool isAsScanned = stat == file.stat;
  if (!file.idKnown || !isAsScanned) {
    file.idKnown = false;
    const ObjectId id = content.computeBlobId(context.settings.hashAlgorithm);
    if (std::exchange(file.id, id) != id) tree.recordChange();
    file.idKnown = isAsScanned && stat.isStableAt(now);
  }
  return {std::move(content), file.id, !stat.exists()};
}

}  // namespace taskdiff
