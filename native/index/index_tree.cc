#include "index/index_tree.h"

#include <algorithm>

#include "platform/parallel.h"
#include "util/text.h"

namespace taskdiff {
namespace {

constexpr size_t kMinParallelEntries = 4096;

void buildSubtrees(const Job& job, HashAlgorithm algorithm, IndexTree& tree) {
  for (IndexRange rest = tree.entries; !rest.empty();) {
    const std::string_view path = rest.front().path;
    const size_t slash = path.find('/', tree.prefixLength);
    size_t taken = 1;
    if (slash != std::string_view::npos) {
      const IndexRange under = getLeadingEntries(rest, path.substr(0, slash + 1));
      tree.subtrees.push_back({path.substr(tree.prefixLength, slash - tree.prefixLength), under, slash + 1});
      taken = under.size();
    }
    rest = rest.subspan(taken);
  }

  parallelFor(
      job, tree.subtrees.size(), [&](size_t i) { buildSubtrees(job, algorithm, tree.subtrees[i]); },
      tree.chooseThreadCount());
  tree.id = hashObject(algorithm, "tree", tree.getContent());
}

// A commit's directories are read in parallel, and then listed in their own order, with no sorting.
struct StoredTree {
  ObjectId id;
  size_t prefixLength = 0;
  Object object;
  std::vector<TreeEntry> entries;
  std::vector<StoredTree> subtrees;
  size_t fileCount = 0;  // Includes all subtrees.

  void read(Job& job, ObjectStore& store) {
    if (prefixLength > kMaxPathLength) throwUnsupported("a committed path is too long");
    object = store.read(job, id, GIT_OBJECT_TREE);
    entries = parseTree(id.algorithm, object.getContent());
    for (const TreeEntry& entry : entries) {
      if (entry.isTree()) subtrees.push_back({entry.version.id, prefixLength + entry.name.size() + 1});
    }
  }

  size_t countFiles() {
    fileCount = entries.size() - subtrees.size();
    for (StoredTree& subtree : subtrees) fileCount += subtree.countFiles();
    return fileCount;
  }

  void addToIndex(Index& index, std::string_view name, std::string& path) const {
    appendCachedTree(index.cacheTreeOfCommit, name, fileCount, subtrees.size(), id);
    auto subtree = subtrees.begin();
    for (const TreeEntry& entry : entries) {
      path.resize(prefixLength);
      path += entry.name;
      entry.isTree() ? (subtree++)->addToIndex(index, entry.name, path += '/')
                     : index.add({.path = path, .version = entry.version});
    }
  }
};

// One directory of the comparison. Either side may be absent.
struct TreePair {
  std::string prefix;
  std::optional<ObjectId> committed;
  const IndexTree* staged = nullptr;
};

void compareDirectory(const TreePair& pair, const std::vector<TreeEntry>& committed, std::vector<TreePair>& more,
                      std::vector<StagedChange>& changes) {
  const std::vector<TreeEntry> staged = pair.staged != nullptr ? pair.staged->listEntries() : std::vector<TreeEntry>{};
  size_t nextSubtree = 0;
  for (auto left = committed.begin(), right = staged.begin(); left != committed.end() || right != staged.end();) {
    int order = left == committed.end() ? 1 : -1;
    if (left != committed.end() && right != staged.end()) {
      order = compareNames(left->name, left->isTree(), right->name, right->isTree());
    }
    const TreeEntry& entry = order <= 0 ? *left : *right;
    const Version before = order <= 0 ? (left++)->version : Version{};
    const Version after = order >= 0 ? (right++)->version : Version{};
    const IndexTree* subtree = after.mode == kTreeMode ? &pair.staged->subtrees[nextSubtree++] : nullptr;
    if (before == after) continue;

    std::string path = concat(pair.prefix, entry.name);
    if (path.size() > kMaxPathLength) throwUnsupported("a committed path is too long");
    if (entry.isTree()) {
      more.push_back({path + '/', before.mode != 0 ? std::optional(before.id) : std::nullopt, subtree});
    } else {
      changes.push_back({std::move(path), before, after});
    }
  }
}

}  // namespace

IndexTree IndexTree::fromIndex(const Job& job, const Index& index) {
  IndexTree root{.entries = index.getEntries()};
  buildSubtrees(job, index.hashAlgorithm, root);
  return root;
}

std::vector<TreeEntry> IndexTree::listEntries() const {
  std::vector<TreeEntry> listed;
  auto subtree = subtrees.begin();
  for (size_t i = 0; i < entries.size();) {
    if (subtree != subtrees.end() && subtree->entries.data() == &entries[i]) {
      listed.push_back({subtree->name, {kTreeMode, subtree->id}});
      i += (subtree++)->entries.size();
    } else {
      listed.push_back({entries[i].path.substr(prefixLength), entries[i].version});
      i++;
    }
  }
  return listed;
}

std::vector<const IndexEntry*> IndexTree::listFiles() const {
  std::vector<const IndexEntry*> found;
  const IndexEntry* next = entries.data();
  for (const IndexTree& subtree : subtrees) {
    while (next != subtree.entries.data()) found.push_back(next++);
    next += subtree.entries.size();
  }
  while (next != entries.data() + entries.size()) found.push_back(next++);
  return found;
}

bool IndexTree::hasDuplicateName() const {
  return std::ranges::any_of(subtrees, [&](const IndexTree& subtree) {
    return std::ranges::binary_search(entries, subtree.getPrefix().substr(0, subtree.prefixLength - 1), {},
                                      &IndexEntry::path);
  });
}

size_t IndexTree::chooseThreadCount() const { return entries.size() < kMinParallelEntries ? 1 : getCoreCount(); }

void appendCachedTree(std::string& out, std::string_view name, size_t fileCount, size_t subtreeCount,
                      const ObjectId& id) {
  append(out, name, '\0', std::to_string(fileCount), ' ', std::to_string(subtreeCount), '\n', id.getRawBytes());
}

std::shared_ptr<Index> buildIndexFromCommit(Job& job, ObjectStore& store, const ObjectId& commit) {
  StoredTree root{.id = readCommitTreeId(job, store, commit)};
  parallelWalk(job, &root, [&](StoredTree* tree, std::vector<StoredTree*>& more) {
    tree->read(job, store);
    for (StoredTree& subtree : tree->subtrees) more.push_back(&subtree);
  });
  auto index = std::make_shared<Index>(commit.algorithm);
  index->reserve(root.countFiles());
  std::string path;
  root.addToIndex(*index, "", path);
  return index;
}

std::string IndexTree::getContent() const {
  std::string bytes;
  for (const TreeEntry& entry : listEntries()) appendTreeEntry(bytes, entry);
  return bytes;
}

std::vector<StagedChange> compareWithTree(Job& job, ObjectStore& store, const std::optional<ObjectId>& tree,
                                          const IndexTree& index, std::vector<const IndexTree*>* differingTrees) {
  std::vector<StagedChange> changes;
  if (tree == index.id) return changes;
  std::mutex mutex;
  parallelWalk(job, TreePair{"", tree, &index}, [&](const TreePair& pair, std::vector<TreePair>& more) {
    const Object object = pair.committed ? store.read(job, *pair.committed, GIT_OBJECT_TREE) : Object{};
    std::vector<StagedChange> found;
    compareDirectory(pair, parseTree(store.getHashAlgorithm(), pair.committed ? object.getContent() : ""), more, found);
    const std::lock_guard lock(mutex);
    std::ranges::move(found, std::back_inserter(changes));
    if (differingTrees != nullptr && pair.staged != nullptr) differingTrees->push_back(pair.staged);
  });
  std::ranges::sort(changes, {}, &StagedChange::path);
  return changes;
}

}  // namespace taskdiff
