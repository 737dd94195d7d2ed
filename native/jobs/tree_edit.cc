#include "jobs/tree_edit.h"

#include <algorithm>

namespace taskdiff {
namespace {

using Differences = std::span<const Difference>;

auto findInsertPosition(const std::vector<TreeEntry>& entries, std::string_view name, bool isTree) {
  return std::ranges::partition_point(
      entries, [&](const TreeEntry& entry) { return compareNames(entry.name, entry.isTree(), name, isTree) < 0; });
}

// The two kinds of tree that can be edited. Each may be absent, and then has no id and no entries.

class IndexedTree {
 public:
  explicit IndexedTree(const IndexTree* tree) : tree_(tree) {
    if (tree == nullptr) return;
    id = tree->id;
    entries = tree->listEntries();
  }

  [[nodiscard]] IndexedTree getSubtree(const TreeEntry* entry) const {
    if (entry == nullptr) return IndexedTree(nullptr);
    return IndexedTree(&*std::ranges::partition_point(
        tree_->subtrees, [&](const IndexTree& each) { return compareNames(each.name, true, entry->name, true) < 0; }));
  }

  std::optional<ObjectId> id;
  std::vector<TreeEntry> entries;

 private:
  const IndexTree* tree_;
};

class StoredTree {
 public:
  StoredTree(JobContext& context, const std::optional<ObjectId>& tree) : id(tree), context_(context) {
    if (!tree) return;
    object_ = context.getObjectStore()->read(context.job, *tree, GIT_OBJECT_TREE);
    entries = parseTree(tree->algorithm, object_.getContent());
  }

  [[nodiscard]] StoredTree getSubtree(const TreeEntry* entry) const {
    return {context_, entry != nullptr ? std::optional(entry->version.id) : std::nullopt};
  }

  std::optional<ObjectId> id;
  std::vector<TreeEntry> entries;

 private:
  JobContext& context_;
  Object object_;
};

std::string serializeTree(const std::vector<TreeEntry>& entries) {
  std::string content;
  for (const TreeEntry& entry : entries) {
    if (entry.isTree()) {
      const auto file = findInsertPosition(entries, entry.name, false);
      if (file->name == entry.name && !file->isTree())
        throwUnsupported("a tracked path is both a file and a directory");
    }
    appendTreeEntry(content, entry);
  }
  return content;
}

// Returns an absent version if a directory other than the root becomes empty.
template <typename Tree>
Version applyEdits(HashAlgorithm algorithm, const Tree& tree, size_t prefixLength, Differences rest,
                   std::vector<NewTree>& newTrees) {
  const std::vector<TreeEntry>& old = tree.entries;
  std::vector<TreeEntry> entries;
  auto nextOld = old.begin();
  while (!rest.empty()) {
    const std::string_view path = rest.front().path;
    const size_t slash = path.find('/', prefixLength);
    const bool isTree = slash != std::string_view::npos;
    const std::string_view name = path.substr(0, slash).substr(prefixLength);
    const auto position = findInsertPosition(old, name, isTree);
    const bool replaces = position != old.end() && position->name == name && position->isTree() == isTree;
    Version version = rest.front().current;
    size_t taken = 1;
    if (isTree) {
      const auto isBelow = [&](const Difference& each) { return each.path.starts_with(path.substr(0, slash + 1)); };
      taken = std::ranges::partition_point(rest, isBelow) - rest.begin();
      version = applyEdits(algorithm, tree.getSubtree(replaces ? &*position : nullptr), slash + 1, rest.first(taken),
                           newTrees);
    }
    rest = rest.subspan(taken);

    entries.insert(entries.end(), nextOld, position);
    nextOld = replaces ? position + 1 : position;
    if (version.mode != 0) entries.push_back({name, version});
  }
  entries.insert(entries.end(), nextOld, old.end());
  if (entries.empty() && prefixLength > 0) return {};

  std::string content = serializeTree(entries);
  const ObjectId id = hashObject(algorithm, "tree", content);
  if (id != tree.id) newTrees.push_back({id, std::move(content)});
  return {kTreeMode, id};
}

}  // namespace

ObjectId editTree(const IndexTree& root, std::span<const Difference> differences, std::vector<NewTree>& newTrees) {
  return applyEdits(root.id.algorithm, IndexedTree(&root), 0, differences, newTrees).id;
}

ObjectId editTree(JobContext& context, const ObjectId& root, std::span<const Difference> differences,
                  std::vector<NewTree>& newTrees) {
  return applyEdits(root.algorithm, StoredTree(context, root), 0, differences, newTrees).id;
}

}  // namespace taskdiff
