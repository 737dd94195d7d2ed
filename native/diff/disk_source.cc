#include "diff/disk_source.h"

#include "platform/parallel.h"

namespace taskdiff {
namespace {

Side createDiskSide(const FileReader& files, Difference& difference) {
  Side side{.path = std::move(difference.path), .version = difference.current, .dirty = difference.dirty};
  if (side.version.mode == kGitlinkMode) {
    // A hermetic diff behaves as if everything were staged.
    side.unstagedGitlink = !files.context.settings.hermetic &&
                           (difference.tracked == nullptr || difference.tracked->version != side.version);
  } else if (side.exists()) {
    const std::optional<ObjectId> id = files.findCachedId(*difference.file);
    side.file = difference.file;
    side.idKnown = id.has_value();
    side.version.id = id.value_or(ObjectId{});
  }
  return side;
}

}  // namespace

Content DiskSource::read(Side& side) {
  const DiskEntry* file = side.file;
  if (file == nullptr || (file->tracked != nullptr && index->isUpToDate(*file->tracked, file->stat)))
    return Source::read(side);
  FileReader::ReadResult found = files_.read(side.path, *side.file);
  side.version.id = found.id;
  side.idKnown = true;
  return std::move(found.content);
}

bool DiskSource::gitKnowsId(const Side& side) {
  if (side.version.mode == kGitlinkMode) return !side.unstagedGitlink;
  const DiskEntry* file = files_.tree.findFile(side.path);
  if (file == nullptr || !file->examined) return true;
  return file->tracked != nullptr && file->tracked->version == side.version && file->tracked->hasStatForGit(file->stat);
}

std::vector<Change> joinChanges(const FileReader& files, std::span<const StagedChange> staged,
                                std::vector<Difference> unstaged) {
  std::vector<Change> changes;
  changes.reserve(staged.size() + unstaged.size());
  auto next = staged.begin();
  for (Difference& difference : unstaged) {
    for (; next != staged.end() && next->path < difference.path; ++next)
      addChange(changes, next->committed, {next->path, next->staged});
    Version committed = difference.tracked != nullptr ? difference.tracked->version : Version{};
    if (next != staged.end() && next->path == difference.path) committed = (next++)->committed;
    addChange(changes, committed, createDiskSide(files, difference));
  }
  for (; next != staged.end(); ++next) addChange(changes, next->committed, {next->path, next->staged});
  return changes;
}

std::vector<Change> listUnstagedChanges(const FileReader& files, std::vector<Difference> unstaged) {
  std::vector<Change> changes;
  for (Difference& difference : unstaged) {
    const IndexEntry* entry = difference.tracked;
    if (entry != nullptr && entry->unmerged) throwUnsupported(concat(entry->path, " is unmerged"));
    const bool isStaged = entry != nullptr && entry->recordsContent();
    addChange(changes, isStaged ? entry->version : Version{}, createDiskSide(files, difference));
  }
  return changes;
}

void dropUnchanged(FileReader& files, std::vector<Change>& changes) {
  DiskSource source(files);
  parallelFor(files.context.job, changes.size(), [&](size_t i) {
    if (!changes[i].to.idKnown && changes[i].from.version.mode == changes[i].to.version.mode)
      source.read(changes[i].to);
  });
  std::erase_if(changes, [](const Change& change) { return change.isKnownUnchanged(); });
}

void reverseFromDisk(FileReader& files, std::vector<Change>& changes) {
  DiskSource source(files);
  // Later steps assume that the old side's id is known.
  parallelFor(files.context.job, changes.size(), [&](size_t i) {
    Side& side = changes[i].to;
    if (side.dirty || side.unstagedGitlink)
      throwUnsupported(concat("the diff starts at the changed submodule ", side.path));
    if (!side.idKnown) source.read(side);
  });
  std::erase_if(changes, [](const Change& change) { return change.isKnownUnchanged(); });
  reverseChanges(changes);
}

}  // namespace taskdiff
