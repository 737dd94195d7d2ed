#include "diff/compare.h"

#include "diff/binary_patch.h"

namespace taskdiff {
namespace {

// xdiff needs both sides in memory, and about 100 bytes a line more.
constexpr uint64_t kMaxDiffBytes = uint64_t{32} << 20;
constexpr uint64_t kMaxDiffLines = 1'500'000;
constexpr uint64_t kMaxParallelDiffBytes = uint64_t{4} << 20;
constexpr uint64_t kMaxParallelDiffLines = 100'000;

bool isConverted(const Attributes& attributes) {
  return attributes.lineEndings != LineEndings::Keep || attributes.gitOnlyConversion != nullptr;
}

class Comparer {
 public:
  Comparer(Source& source, Change& change, const std::optional<TextLimit>& textLimit, HunkStyle style)
      : source_(source), settings_(source.context.settings), change_(change), textLimit_(textLimit), style_(style) {}

  void run(ResultCache<Comparison>& cache) {
    if (!change_.to.idKnown) to_ = source_.read(change_.to);
    if (change_.isKnownUnchanged()) return;
    readAttributes();
    change_.comparison = cache.find(computeCacheKey());
    if (!change_.comparison || !satisfiesLimit(*change_.comparison)) {
      if (!to_) to_ = source_.read(change_.to);
      change_.comparison = nullptr;
      if (change_.isKnownUnchanged()) return;
      // Reading a working file on the old side can change its id, and with it the cache key.
      Comparison computed = compareContents(*to_);
      change_.comparison = cache.insert(computeCacheKey(), std::move(computed));
    }
    const Comparison& found = *change_.comparison;
    if (style_.isReversed ? wasStagedUnderOtherRules(change_.from, found.fromSize, fromIsConverted_)
                          : wasStagedUnderOtherRules(change_.to, found.toSize, toIsConverted_)) {
      throwUnsupported(concat(change_.to.path, " was staged with a conversion that no longer applies"));
    }
    const bool showsNothing = change_.keepsNameAndMode() && !found.isBinary() && found.added + found.deleted == 0;
    if (style_.lines.ignoresWhitespace && showsNothing) change_.comparison = nullptr;
  }

 private:
  // Where no conversion applies, git may read a staged file from disk instead of its blob. The two differ if a
  // conversion applied when the file was staged, and git's choice then depends on how the blob is stored. The index
  // reveals that case, since it records the size that the file had on disk.
  [[nodiscard]] bool wasStagedUnderOtherRules(const Side& side, uint64_t blobSize, bool converts) const {
    const Index* index = source_.index;
    if (converts || index == nullptr || settings_.hermetic || !isRegular(side.version.mode)) return false;
    const IndexEntry* entry = index->find(side.path);
    if (entry == nullptr || entry->version.id != side.version.id || entry->stat.size == 0 ||
        entry->stat.size == static_cast<uint32_t>(blobSize)) {
      return false;
    }
    return index->isUpToDate(*entry, statAt(source_.context.getRootHandle(), side.path.c_str()));
  }

  void readAttributes() {
    const bool matching =
        change_.from.path == change_.to.path && isSameType(change_.from.version.mode, change_.to.version.mode);
    const Attributes from = source_.getDiffAttributes(change_.from);
    const Attributes to = matching ? from : source_.getDiffAttributes(change_.to);
    fromRule_ = from.binary;
    toRule_ = to.binary;
    fromIsConverted_ = isConverted(from);
    toIsConverted_ = isConverted(to);
    // git shows a type change as two changes, each of which has a missing side with the default driver.
    if (change_.changesType() && getBinaryRule(kDefaultDriver, settings_) == Binary::Yes)
      throwUnsupported(concat(change_.to.path, " changes its type while diff.default.binary is set"));
    // The old side's driver takes precedence.
    for (const Attributes* side : {&to, &from}) {
      if (side->diffDriver.empty()) continue;
      if (textLimit_ && style_.textconv && settings_.textconvDrivers.contains(side->diffDriver)) {
        throwUnsupported(concat("the diff driver ", side->diffDriver, " has a textconv"));
      }
      headings_ = findBuiltInHeadingRule(side->diffDriver).value_or(headings_);
      if (settings_.customHeaderDrivers.contains(side->diffDriver)) headings_ = nullptr;
    }
  }

  [[nodiscard]] ObjectId computeCacheKey() const {
    Sha1 key;
    addToKey(key, change_.from.version);
    addToKey(key, change_.to.version);
    addToKey(key, std::array{fromRule_, toRule_});
    addToKey(key, std::array{change_.to.dirty, style_.forApply, style_.lines.ignoresWhitespace});
    addToKey(key, style_.lines.context);
    addToKey(key, headings_);
    return key.finish();
  }

  [[nodiscard]] bool satisfiesLimit(const Comparison& cached) const {
    if (!textLimit_) return true;
    return cached.hunks && cached.hunks->satisfiesLimit(*textLimit_) &&
           (!cached.addingHunks || cached.addingHunks->satisfiesLimit(*textLimit_));
  }

  Comparison compareContents(Content& to) {
    Comparison result{.toBinary = isBinary(to, toRule_, settings_), .toSize = to.size(), .forApply = style_.forApply};
    if (textLimit_) result.hunks.emplace(*textLimit_);
    CappedText* hunks = result.hunks ? &*result.hunks : nullptr;

    const bool isSameContent = change_.from.version.id == change_.to.version.id && !change_.to.dirty;
    if (isSameContent && !change_.changesType()) {
      result.fromBinary = isBinary(to, fromRule_, settings_);
      result.fromSize = to.size();
      return result;
    }
    if ((result.toBinary || fromRule_ == Binary::Yes) && isRegular(change_.from.version.mode) &&
        change_.from.file == nullptr && !change_.changesType() && !style_.forApply) {
      result.fromBinary = true;
      result.fromSize = source_.context.getObjectStore()->readObjectSize(change_.from.version.id);
      return result;
    }

    Content from = source_.read(change_.from);
    result.fromBinary = isBinary(from, fromRule_, settings_);
    result.fromSize = from.size();
    if (textLimit_ && change_.changesType()) {
      Content emptyContent;
      CappedText* adding = &result.addingHunks.emplace(*textLimit_);
      if (result.fromBinary) diffBinary(from, emptyContent, hunks);
      if (!result.fromBinary) listLines(from, '-', hunks);
      if (result.toBinary) diffBinary(emptyContent, to, adding);
      if (!result.toBinary) listLines(to, '+', adding);
      hunks = nullptr;
    }
    if (result.isBinary()) {
      diffBinary(from, to, hunks);
    } else {
      const LineCounts counts = diffText(from, to, hunks);
      result.added = counts.added;
      result.deleted = counts.deleted;
    }
    return result;
  }

  void diffBinary(Content& from, Content& to, CappedText* hunks) {
    const uint64_t larger = std::max(from.size(), to.size());
    if (hunks == nullptr || !style_.forApply || larger == 0) return;
    if (larger > kMaxDiffBytes) throwFileTooLarge();
    const auto lock = lockIfLarge(larger > kMaxParallelDiffBytes);
    writeBinaryPatch(*hunks, from.loadAll(), to.loadAll());
  }

  [[noreturn]] void throwFileTooLarge() const {
    throwUnsupported(concat(change_.to.path, " is too large to compare in process"));
  }

  // Large files are compared one at a time, which bounds the memory.
  [[nodiscard]] std::unique_lock<std::mutex> lockIfLarge(bool isLarge) const {
    static auto* const largeDiffMutex = new std::mutex;
    std::unique_lock lock(*largeDiffMutex, std::defer_lock);
    if (isLarge) lock.lock();
    source_.context.job.throwIfCancelled();
    return lock;
  }

  LineCounts diffText(Content& from, Content& to, CappedText* hunks) {
    source_.context.job.filesDiffed++;
    if (from.size() == 0) return {.added = listLines(to, '+', hunks)};
    if (to.size() == 0) return {.deleted = listLines(from, '-', hunks)};

    if (hunks != nullptr && headings_ == nullptr)
      throwUnsupported(concat("unsupported hunk heading rule for ", change_.to.path));
    const uint64_t larger = std::max(from.size(), to.size());
    // The patch is at least as large as the size difference between the sides.
    if (hunks != nullptr && textLimit_ && textLimit_->inBytes && !style_.lines.ignoresWhitespace &&
        larger - std::min(from.size(), to.size()) > textLimit_->limit)
      textLimit_->throwTooLarge();

    const uint64_t lines = larger > kMaxDiffBytes ? 0 : listLines(from, '-', nullptr) + listLines(to, '+', nullptr);
    if (larger > kMaxDiffBytes || lines > kMaxDiffLines) throwFileTooLarge();
    const auto lock = lockIfLarge(larger > kMaxParallelDiffBytes || lines > kMaxParallelDiffLines);
    return diffLines(from.loadAll(), to.loadAll(), settings_, style_.lines, headings_, hunks);
  }

  Source& source_;
  const Settings& settings_;
  Change& change_;
  const std::optional<TextLimit>& textLimit_;
  const HunkStyle style_;
  std::optional<Content> to_;
  Binary fromRule_ = Binary::Detect;
  Binary toRule_ = Binary::Detect;
  bool fromIsConverted_ = false;
  bool toIsConverted_ = false;
  HeadingRule headings_ = matchDefaultHeading;
};

}  // namespace

void compareChange(Source& source, ResultCache<Comparison>& cache, Change& change,
                   const std::optional<TextLimit>& hunkLimit, HunkStyle style) {
  Comparer(source, change, hunkLimit, style).run(cache);
}

}  // namespace taskdiff
