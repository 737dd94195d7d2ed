#include "diff/renames.h"

#include <unordered_map>

#include "platform/parallel.h"

namespace taskdiff {
namespace {

constexpr int kMinScore = kFullScore / 2;
constexpr int kMinSameNameScore = kFullScore * 3 / 4;
constexpr size_t kMaxIdenticalSources = 100;
constexpr size_t kCandidatesPerTarget = 4;

// A rename source or target.
struct RenameFile {
  size_t position;
  Side* side;
  std::string_view name;
  Binary binary = Binary::Detect;
  // A source that stays in the tree counts as used from the start.
  bool used = false;
  std::shared_ptr<const Fingerprint> fingerprint;
};
using RenameFiles = std::vector<RenameFile*>;

struct Candidate {
  int score = -1;
  bool sameName = false;
  RenameFile* source = nullptr;
  RenameFile* target = nullptr;

  [[nodiscard]] bool ranksAbove(const Candidate& other) const {
    return std::pair(score, sameName) > std::pair(other.score, other.sameName);
  }
};

// Implements git's three passes. Tie-breaks follow from iteration order, so each pass keeps path order.
class Matcher {
 public:
  Matcher(Source& files, ResultCache<Fingerprint>& cache, std::vector<RenameFile>& sources,
          std::vector<RenameFile>& targets, bool copies)
      : files_(files), job_(files.context.job), cache_(cache), copies_(copies) {
    for (RenameFile& source : sources) sources_.push_back(&source);
    for (RenameFile& target : targets) targets_.push_back(&target);
  }

  Pairing run() {
    const RenameFiles allTargets = targets_;
    matchIdentical();
    dropUsed();
    if (!copies_) matchByName();
    dropUsed();
    const uint64_t limit = files_.context.settings.renameLimit;
    const uint64_t pairs = sources_.size() * targets_.size();
    const bool scoresAll = pairs > 0 && (limit == 0 || pairs <= limit * limit);
    if (scoresAll) matchBestScores();
    for (const RenameFile* target : allTargets) {
      if (target->side->file != nullptr && (target->used || !scoresAll))
        requireNotBig(*target, target->side->file->stat.size);
    }
    return std::move(pairing_);
  }

 private:
  void recordPair(RenameFile& source, RenameFile& target, int score) {
    source.used = target.used = true;
    pairing_.pairs.push_back({source.position, target.position, score});
  }

  // git treats a big file as binary only if rename detection has not left it loaded.
  void requireNotBig(const RenameFile& end, uint64_t size) const {
    if (size > files_.context.settings.bigFileThreshold)
      throwUnsupported(concat(end.side->path, " is over core.bigFileThreshold, among possible renames"));
  }

  void dropUsed() {
    std::erase_if(targets_, [](const RenameFile* end) { return end->used; });
    if (!copies_) std::erase_if(sources_, [](const RenameFile* end) { return end->used; });
  }

  void matchIdentical() {
    std::unordered_map<ObjectId, std::deque<RenameFile*>, ObjectIdHash> byId;
    for (RenameFile* source : sources_) byId[source->side->version.id].push_back(source);
    for (RenameFile* target : targets_) {
      const auto found = byId.find(target->side->version.id);
      if (found == byId.end()) continue;
      std::deque<RenameFile*>& identical = found->second;
      auto best = identical.end();
      int bestRank = -1;
      size_t tried = 0;
      for (auto source = identical.begin(); source != identical.end() && tried < kMaxIdenticalSources; ++source) {
        if (!isSameType((*source)->side->version.mode, target->side->version.mode)) continue;
        tried++;
        const int rank = ((*source)->used ? 0 : 1) + ((*source)->name == target->name ? 1 : 0);
        if (rank > bestRank) std::tie(best, bestRank) = std::pair(source, rank);
      }
      if (best == identical.end()) continue;
      recordPair(**best, *target, kFullScore);
      if (!copies_) identical.erase(best);
    }
  }

  static std::unordered_map<std::string_view, RenameFile*> indexByUniqueName(const RenameFiles& ends) {
    std::unordered_map<std::string_view, RenameFile*> named;
    for (RenameFile* end : ends) {
      if (const auto [slot, isNew] = named.emplace(end->name, end); !isNew) slot->second = nullptr;
    }
    return named;
  }

  void matchByName() {
    auto targets = indexByUniqueName(targets_);
    std::vector<Candidate> candidates;
    for (const auto& [name, source] : indexByUniqueName(sources_)) {
      if (source != nullptr && targets[name] != nullptr) candidates.push_back({0, true, source, targets[name]});
    }
    parallelFor(job_, candidates.size(), [&](size_t i) {
      const Fingerprint* source = getFingerprint(*candidates[i].source);
      const Fingerprint* target = getFingerprint(*candidates[i].target);
      if (source != nullptr && target != nullptr) candidates[i].score = scorePair(*source, *target, kMinSameNameScore);
    });
    for (const Candidate& candidate : candidates) {
      if (candidate.score >= kMinSameNameScore) recordPair(*candidate.source, *candidate.target, candidate.score);
    }
  }

  void matchBestScores() {
    std::vector<const Fingerprint*> fingerprints(sources_.size());
    parallelFor(job_, sources_.size(), [&](size_t i) { fingerprints[i] = getFingerprint(*sources_[i]); });
    uint64_t largestSource = 0;
    for (const Fingerprint* source : fingerprints)
      largestSource = std::max(largestSource, source != nullptr ? source->size : 0);
    const SourceSet sourceSet(std::move(fingerprints));

    std::vector<Candidate> candidates(targets_.size() * kCandidatesPerTarget);
    parallelFor(job_, targets_.size(), [&](size_t i) {
      RenameFile& target = *targets_[i];
      // Converting line endings at most halves a file, so this one is too large for any source.
      if (target.side->file != nullptr && target.side->file->stat.size / 4 > largestSource) return;
      const Fingerprint* fingerprint = getFingerprint(target);
      if (fingerprint == nullptr) return;
      keepBestCandidates(target, sourceSet.computeScores(*fingerprint, kMinScore),
                         std::span(candidates).subspan(i * kCandidatesPerTarget, kCandidatesPerTarget));
    });

    std::erase_if(candidates, [](const Candidate& candidate) { return candidate.score < kMinScore; });
    std::ranges::stable_sort(candidates, &Candidate::ranksAbove);
    for (const bool allowUsedSource : {false, copies_}) {
      for (const auto& [score, sameName, source, target] : candidates) {
        if (!target->used && (allowUsedSource || !source->used)) recordPair(*source, *target, score);
      }
    }
  }

  // A better candidate replaces the first of the worst ones in `best`. Positions in `best` break ties later.
  void keepBestCandidates(RenameFile& target, const std::vector<int>& scores, std::span<Candidate> best) const {
    auto worst = best.begin();
    for (size_t i = 0; i < scores.size(); i++) {
      if (scores[i] < worst->score) continue;
      const Candidate candidate{scores[i], sources_[i]->name == target.name, sources_[i], &target};
      if (!candidate.ranksAbove(*worst)) continue;
      *worst = candidate;
      worst = std::ranges::max_element(best, &Candidate::ranksAbove);
    }
  }

  // Returns null for a symlink or a gitlink, which match only as exact renames.
  const Fingerprint* getFingerprint(RenameFile& end) {
    if (end.fingerprint || !isRegular(end.side->version.mode)) return end.fingerprint.get();
    const auto computeCacheKey = [&end] {
      Sha1 hash;
      addToKey(hash, end.side->version.id);
      addToKey(hash, end.binary);
      return hash.finish();
    };
    end.fingerprint = cache_.find(computeCacheKey());
    if (!end.fingerprint) {
      const Content content = files_.read(*end.side);
      requireNotBig(end, content.size());
      end.fingerprint =
          cache_.insert(computeCacheKey(),
                        Fingerprint::fromContent(content, !isBinary(content, end.binary, files_.context.settings)));
    }
    return end.fingerprint.get();
  }

  Source& files_;
  const Job& job_;
  ResultCache<Fingerprint>& cache_;
  const bool copies_;
  RenameFiles sources_;
  RenameFiles targets_;
  Pairing pairing_;
};

void resolveUnknownIds(Source& files, std::vector<Change>& changes, bool copies) {
  std::vector<Side*> unknown;
  for (Change& change : changes) {
    if (!change.to.idKnown && (copies || change.status == Status::Added)) unknown.push_back(&change.to);
    // git hashes such a gitlink's text before it has read the commit, and may then print that text.
    if (change.status == Status::Added && change.to.unstagedGitlink)
      throwUnsupported("a new nested repository among possible renames");
  }
  parallelFor(files.context.job, unknown.size(), [&](size_t i) { files.read(*unknown[i]); });
  std::erase_if(changes, [](const Change& change) { return change.isKnownUnchanged(); });
}

void applyPairing(const Pairing& pairing, std::vector<Change>& changes) {
  // Of the targets that share a deleted source, the last is its rename and the others are copies.
  std::unordered_map<size_t, size_t> lastTarget;
  for (const auto& [source, target, score] : pairing.pairs) lastTarget[source] = std::max(lastTarget[source], target);
  for (const auto& [source, target, score] : pairing.pairs) {
    const bool isRename = changes[source].status == Status::Deleted && lastTarget[source] == target;
    changes[target].from = changes[source].from;
    changes[target].status = isRename ? Status::Renamed : Status::Copied;
    changes[target].similarityPercent = score * 100 / kFullScore;
  }
  for (const auto& [source, target] : lastTarget) {
    if (changes[source].status == Status::Deleted) changes[source].from.version = {};
  }
  std::erase_if(changes, [](const Change& change) { return change.isKnownUnchanged(); });
}

}  // namespace

void detectRenames(Source& files, RenameCaches& caches, std::vector<Change>& changes, Renames mode) {
  const bool copies = mode == Renames::AndCopies;
  const auto isTarget = [](const Change& change) { return change.status == Status::Added; };
  const auto isSource = [&](const Change& change) {
    return copies ? !isTarget(change) : change.status == Status::Deleted;
  };
  if (mode == Renames::Off || std::ranges::none_of(changes, isTarget) || std::ranges::none_of(changes, isSource))
    return;
  resolveUnknownIds(files, changes, copies);

  std::vector<RenameFile> sources;
  std::vector<RenameFile> targets;
  const auto computeCacheKey = [&] {
    Sha1 hash;
    addToKey(hash, mode);
    for (const std::vector<RenameFile>* ends : {&sources, &targets}) {
      addToKey(hash, ends->size());
      for (const RenameFile& end : *ends) {
        addToKey(hash, std::array{end.position, end.name.size(), static_cast<size_t>(end.binary),
                                  static_cast<size_t>(changes[end.position].status)});
        addToKey(hash, end.side->version);
        hash.add(end.name);
      }
    }
    return hash.finish();
  };
  for (size_t i = 0; i < changes.size(); i++) {
    Change& change = changes[i];
    if (!isTarget(change) && !isSource(change)) continue;
    Side& side = isTarget(change) ? change.to : change.from;
    (isTarget(change) ? targets : sources)
        .push_back({i, &side, getBaseName(side.path), files.getDiffAttributes(side).binary,
                    change.status == Status::Modified});
  }

  const ObjectId keyBefore = computeCacheKey();
  std::shared_ptr<const Pairing> pairing = caches.pairings.find(keyBefore);
  if (!pairing) {
    Pairing found = Matcher(files, caches.fingerprints, sources, targets, copies).run();
    // If a file changed during matching, the result is valid for neither version and is not cached.
    pairing = computeCacheKey() == keyBefore ? caches.pairings.insert(keyBefore, std::move(found))
                                             : std::make_shared<Pairing>(std::move(found));
  }
  applyPairing(*pairing, changes);
}

}  // namespace taskdiff
