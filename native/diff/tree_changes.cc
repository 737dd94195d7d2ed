#include "diff/tree_changes.h"

#include "platform/parallel.h"

namespace taskdiff {
namespace {

// A repointed HEAD queries two commits, and an autosave a third.
constexpr size_t kMaxCachedCommits = 3;

// A directory in two commits. It may be absent from either.
struct CommitTreePair {
  std::string prefix;
  Version from;
  Version to;
};

// The entries point into the object.
struct Listing {
  Listing(JobContext& context, const Version& tree) {
    if (tree.mode != kTreeMode) return;
    object = context.getObjectStore()->read(context.job, tree.id, GIT_OBJECT_TREE);
    entries = parseTree(tree.id.algorithm, object.getContent());
  }

  Object object;
  std::vector<TreeEntry> entries;
};

Version readRootTree(JobContext& context, const ObjectId& commit) {
  return {kTreeMode, readCommitTreeId(context.job, *context.getObjectStore(), commit)};
}

// Calls `visit(name, from, to)` for each entry that differs. A file and a tree of one name are two entries.
template <typename Visit>
void forEachDiffering(const std::vector<TreeEntry>& from, const std::vector<TreeEntry>& to, const Visit& visit) {
  auto next = to.begin();
  for (const TreeEntry& old : from) {
    const auto compareWithOld = [&] { return compareNames(next->name, next->isTree(), old.name, old.isTree()); };
    for (; next != to.end() && compareWithOld() < 0; ++next) visit(next->name, Version{}, next->version);
    const Version current = next != to.end() && compareWithOld() == 0 ? (next++)->version : Version{};
    if (current != old.version) visit(old.name, old.version, current);
  }
  for (; next != to.end(); ++next) visit(next->name, Version{}, next->version);
}

void sortByPath(std::vector<Change>& changes) {
  std::ranges::sort(changes, [](const Change& a, const Change& b) { return a.to.path < b.to.path; });
}

void addIfMatching(std::vector<Change>& changes, const PathFilter& filter, const std::string& path, const Version& from,
                   const Version& to) {
  const auto applyFilter = [&](const Version& version) {
    return filter.matchesPath(path, version.mode) ? version : Version{};
  };
  addChange(changes, applyFilter(from), {path, applyFilter(to)});
}

}  // namespace

std::vector<Change> diffCommits(JobContext& context, const ObjectId& fromCommit, const ObjectId& toCommit,
                                const PathFilter& filter) {
  std::vector<Change> changes;
  std::mutex mutex;
  const auto compareDirectory = [&](const CommitTreePair& pair, std::vector<CommitTreePair>& more) {
    const Listing before(context, pair.from);
    const Listing after(context, pair.to);
    forEachDiffering(before.entries, after.entries, [&](std::string_view name, const Version& from, const Version& to) {
      std::string path = concat(pair.prefix, name);
      if (path.size() > kMaxPathLength) throwUnsupported("a committed path is too long");
      if (from.mode != kTreeMode && to.mode != kTreeMode) {
        const std::lock_guard lock(mutex);
        addIfMatching(changes, filter, path, from, to);
      } else {
        path += '/';
        if (filter.overlapsDirectory(path)) more.push_back({std::move(path), from, to});
      }
    });
  };
  const CommitTreePair root{"", readRootTree(context, fromCommit), readRootTree(context, toCommit)};
  if (root.from != root.to) parallelWalk(context.job, root, compareDirectory);
  sortByPath(changes);
  return changes;
}

std::vector<Change> diffCommitToIndex(std::span<const StagedChange> staged, const Index& index,
                                      const PathFilter& filter) {
  std::vector<Change> changes;
  for (const auto& [path, committed, version] : staged) {
    const IndexEntry* entry = index.find(path);
    addIfMatching(changes, filter, path, committed, entry != nullptr && entry->intentToAdd ? Version{} : version);
  }
  for (const IndexEntry& entry : index.getEntries()) {
    if (entry.recordsContent() || !filter.matchesPath(entry.path, entry.version.mode)) continue;
    if (entry.unmerged) throwUnsupported(concat(entry.path, " is unmerged"));
    // An intent-to-add entry has the id of the empty blob, which the commit may have at that path.
    if (!std::ranges::binary_search(staged, entry.path, std::less<>{}, &StagedChange::path))
      addChange(changes, entry.version, {std::string(entry.path)});
  }
  sortByPath(changes);
  return changes;
}

std::string formatRawListing(const std::vector<Change>& changes) {
  std::string listing;
  for (const Change& change : changes) {
    Version before = change.from.version;
    Version after = change.to.version;
    // The null id of an absent side is as long as the other id.
    if (before.mode == 0) before.id.algorithm = after.id.algorithm;
    if (after.mode == 0) after.id.algorithm = before.id.algorithm;
    append(listing, ':', formatMode(before.mode), ' ', formatMode(after.mode), ' ', before.id.toHex(), ' ',
           after.id.toHex(), '\0', change.to.path, '\0');
  }
  return listing;
}

uint64_t countFiles(JobContext& context, const ObjectId& commit, std::string_view directory, uint64_t maxCount) {
  uint64_t count = 0;
  for (std::vector<Version> trees{findVersion(context, commit, directory)}; !trees.empty() && count <= maxCount;) {
    context.job.throwIfCancelled();
    const Listing listing(context, trees.back());
    trees.pop_back();
    for (const TreeEntry& entry : listing.entries) {
      if (entry.isTree()) trees.push_back(entry.version);
      count += entry.isTree() ? 0 : 1;
    }
  }
  return count;
}

std::optional<ObjectId> findCommitTreeId(JobContext& context, const std::optional<ObjectId>& commit) {
  return commit ? std::optional(readRootTree(context, *commit).id) : std::nullopt;
}

Version findVersion(JobContext& context, const ObjectId& commit, std::string_view path) {
  Version version = readRootTree(context, commit);
  while (!path.empty()) {
    const Listing listing(context, version);
    const auto found = std::ranges::find(listing.entries, takeUntil(path, '/'), &TreeEntry::name);
    if (found == listing.entries.end()) return {};
    version = found->version;
  }
  return version;
}

const std::vector<StagedChange>& StagedChangeCache::getChanges(JobContext& context, const IndexTree& indexTree,
                                                               const std::optional<ObjectId>& commit) {
  for (const auto& [cachedCommit, changes] : cached_) {
    if (cachedCommit == commit) return changes;
  }
  auto changes = compareWithTree(context.job, *context.getObjectStore(), findCommitTreeId(context, commit), indexTree);
  if (cached_.size() == kMaxCachedCommits) cached_.pop_front();
  return cached_.emplace_back(commit, std::move(changes)).second;
}

size_t StagedChangeCache::getMemoryUsage() const {
  size_t total = 0;
  for (const auto& [commit, changes] : cached_) total += changes.capacity() * (sizeof(StagedChange) + 32);
  return total;
}

}  // namespace taskdiff
