#include "diff/hermetic_changes.h"

#include "platform/parallel.h"

namespace taskdiff {

void hideModeChanges(std::vector<Change>& changes) {
  for (Change& change : changes) {
    if (isRegular(change.from.version.mode) && isRegular(change.to.version.mode))
      change.to.version.mode = change.from.version.mode;
  }
  std::erase_if(changes, [](const Change& change) { return change.isKnownUnchanged(); });
}

void dropUntouched(FileReader& files, std::vector<Change>& changes) {
  const auto changesAttributes = [&](Change& change) {
    if (getBaseName(change.to.path) != kAttributesFile) return false;
    if (!change.to.idKnown) DiskSource(files).read(change.to);
    return !change.isKnownUnchanged();
  };
  if (std::ranges::none_of(changes, changesAttributes)) return;

  dropUnchanged(files, changes);
  FileReader asAtBaseline(files.context, files.tree, AttributesFrom::Index);
  parallelFor(files.context.job, changes.size(), [&](size_t i) {
    const Version& committed = changes[i].from.version;
    Side& side = changes[i].to;
    if (side.file == nullptr || !isRegular(committed.mode) || !isRegular(side.version.mode)) return;
    // A copy, because the tree must keep the id that it cached under the current attributes.
    DiskEntry file{.tracked = side.file->tracked, .stat = side.file->stat};
    if (asAtBaseline.read(side.path, file).id == committed.id) side = {side.path, {side.version.mode, committed.id}};
  });
  std::erase_if(changes, [](const Change& change) { return change.isKnownUnchanged(); });
}

}  // namespace taskdiff
