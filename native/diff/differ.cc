#include "diff/differ.h"

#include "diff/patch.h"
#include "diff/tree_changes.h"
#include "platform/parallel.h"

namespace taskdiff {
namespace {

constexpr size_t kMinHeaderSize = std::string_view("diff --git a/x b/x\n").size();

// Uses the object ids of the content that `compared` was diffed from, so the listing matches the patches.
std::string buildRawListing(Source& source, const std::vector<Change>& compared, std::vector<Change> changes) {
  parallelFor(source.context.job, changes.size(), [&](size_t i) {
    if (!changes[i].to.idKnown) source.read(changes[i].to);
  });
  for (const Change& change : compared) {
    if (change.status == Status::Renamed) addChange(changes, change.from.version, {change.from.path});
    addChange(changes, change.movesContent() ? Version{} : change.from.version, {change.to.path, change.to.version});
  }
  std::erase_if(changes, [](const Change& change) { return change.from.version == change.to.version; });
  std::ranges::sort(changes, [](const Change& a, const Change& b) { return a.to.path < b.to.path; });
  return formatRawListing(changes);
}

std::vector<StatRow> buildStatRows(Source& source, const std::vector<Change>& changes, bool isReversed) {
  std::vector<StatRow> rows;
  rows.reserve(changes.size());
  for (const Change& change : changes) {
    const Comparison& found = *change.comparison;
    StatRow row{change.from.path, change.to.path, found.isBinary(), found.deleted, found.added};
    if (row.isBinary) std::tie(row.deleted, row.added) = std::pair(found.fromSize, found.toSize);
    if (change.from.version.id == change.to.version.id) {
      // git prints the two equal sizes of a binary file unless it knew the ids to be equal.
      if (!row.isBinary || source.gitKnowsId(isReversed ? change.from : change.to)) row.deleted = row.added = 0;
      // git counts a submodule's lines only if its commit is the staged one.
      if (change.to.unstagedGitlink && change.status == Status::Modified) continue;
    }
    rows.push_back(row);
  }
  return rows;
}

}  // namespace

DiffResult Differ::run(Source& source, std::vector<Change> changes, const DiffRequest& request,
                       std::vector<Change> excluded) {
  DiffResult result;
  if (request.output == Output::None) {
    std::ranges::move(changes, std::back_inserter(excluded));
    result.rawListing = buildRawListing(source, {}, std::move(excluded));
    return result;
  }
  const size_t candidates = changes.size();
  detectRenames(source, renameCaches_, changes, request.renames);
  compareAll(source, changes, request);
  comparisons_.trim(candidates);
  renameCaches_.fingerprints.trim(candidates);
  renameCaches_.pairings.trim(0);

  if (request.isVersioned) result.rawListing = buildRawListing(source, changes, std::move(excluded));
  std::erase_if(changes, [](const Change& change) { return !change.comparison; });
  if (request.output == Output::Counts || request.output == Output::Stat) {
    const std::vector<StatRow> rows = buildStatRows(source, changes, request.style.isReversed);
    result.totals = computeTotals(rows);
    if (request.output == Output::Stat) result.text = renderStat(rows, source.context.settings);
  } else if (!changes.empty()) {
    writeText(source.context, changes, request, result);
  }
  return result;
}

// Sets `comparison` on each change that is to be shown; for a capped patch, only up to the cap.
void Differ::compareAll(Source& source, std::vector<Change>& changes, const DiffRequest& request) {
  const bool needsText = request.output == Output::Patch || request.output == Output::Files;
  const std::optional<TextLimit> textLimit = needsText ? std::optional(request.textLimit) : std::nullopt;
  std::mutex mutex;
  TextSize outputSize;
  size_t next = 0;
  // Changes are claimed in order, so all those before the one that reaches the limit are completed.
  const auto takeNextChange = [&](const Change* finished) -> Change* {
    const std::lock_guard lock(mutex);
    if (finished != nullptr && finished->comparison && textLimit) {
      outputSize += {kMinHeaderSize, kMinHeaderSize};
      for (const auto* hunks : {&finished->comparison->hunks, &finished->comparison->addingHunks}) {
        if (*hunks) outputSize += (*hunks)->size();
      }
      if (outputSize.bytes > kMaxTextBytes) TextLimit{kMaxTextBytes}.throwTooLarge();
    }
    const bool isFull = request.output == Output::Patch && request.textLimit.isExceededBy(outputSize);
    return isFull || next == changes.size() ? nullptr : &changes[next++];
  };
  runConcurrently(std::min(getCoreCount(), changes.size()), [&] {
    try {
      for (Change* change = takeNextChange(nullptr); change != nullptr; change = takeNextChange(change)) {
        source.context.job.throwIfCancelled();
        compareChange(source, comparisons_, *change, textLimit, request.style);
      }
    } catch (...) {
      const std::lock_guard lock(mutex);
      next = changes.size();
      throw;
    }
  });
}

void Differ::writeText(JobContext& context, std::vector<Change>& changes, const DiffRequest& request,
                       DiffResult& result) {
  if (!abbreviator_ || !abbreviator_->usesStore(*context.getObjectStore()))
    abbreviator_ = std::make_unique<Abbreviator>(context.getObjectStore());
  // The git commands of a hermetic diff store the new blobs, which may then lengthen an abbreviated id.
  std::vector<ObjectId> added;
  for (const Change& change : changes) {
    if (context.settings.hermetic && change.to.file != nullptr) added.push_back(change.to.version.id);
  }
  std::ranges::sort(added);
  std::string addedIds;
  for (const ObjectId& id : added) addedIds += id.getRawBytes();
  const Abbreviate abbreviate = [&](const ObjectId& id) {
    return abbreviator_->abbreviateId(context.job, id, context.settings.abbreviation, addedIds);
  };

  CappedText patch(request.textLimit);
  for (Change& change : changes) {
    for (Side* side : {&change.from, &change.to}) side->path.erase(0, request.scope.size());
    context.job.throwIfCancelled();
    if (patch.isFull()) break;
    writePatch(patch, change, context.settings, abbreviate);
    if (request.output == Output::Patch) continue;

    const Comparison& found = *change.comparison;
    const bool isSameId = change.from.version.id == change.to.version.id;
    for (const uint64_t number : {static_cast<uint64_t>(change.status), static_cast<uint64_t>(found.isBinary()),
                                  isSameId ? 0 : found.added, isSameId ? 0 : found.deleted}) {
      result.fileTable.push_back(static_cast<double>(number));
    }
    for (const std::string* part :
         {&std::as_const(change.from.path), &std::as_const(change.to.path), &patch.getText()}) {
      result.text += *part;
      result.fileTable.push_back(static_cast<double>(result.text.size()));
    }
    patch = CappedText(request.textLimit);
  }
  if (request.textLimit.inBytes && patch.isFull()) request.textLimit.throwTooLarge();
  if (request.output == Output::Patch) result.text = patch.release();
  if (result.text.size() > kMaxTextBytes) TextLimit{kMaxTextBytes}.throwTooLarge();
}

size_t Differ::getMemoryUsage() const {
  return comparisons_.getMemoryUsage() + renameCaches_.fingerprints.getMemoryUsage() +
         renameCaches_.pairings.getMemoryUsage();
}

}  // namespace taskdiff
