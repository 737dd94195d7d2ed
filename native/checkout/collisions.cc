#include "checkout/collisions.h"

#include <unordered_map>

#include "index/ignore_case.h"
#include "scan/directory.h"

namespace taskdiff {
namespace {

// Only the file system knows which non-ASCII names collide.
bool isAscii(std::string_view name) {
  return std::ranges::all_of(name, [](char c) { return static_cast<uint8_t>(c) < 0x80; });
}

}  // namespace

DirectoryContent listTreeContent(const IndexTree& tree) {
  DirectoryContent content{.files = tree.listFiles()};
  for (const IndexTree& subtree : tree.subtrees) content.subdirectories.push_back({&subtree});
  return content;
}

DirectoryContent listFoldedContent(const MergedTrees& trees, bool foldsCase) {
  const auto foldName = [&](std::string_view name) { return foldsCase ? toLowerCase(name) : std::string(name); };
  DirectoryContent content;
  std::unordered_map<std::string, const IndexEntry*> lastFiles;
  for (const IndexTree* tree : trees) {
    for (const IndexEntry* file : tree->listFiles()) {
      const std::string_view name = getBaseName(file->path);
      std::string key = foldName(name);
      // git reads from disk the rules that the index lacks, so they apply as soon as they are written.
      if (key == kAttributesFile && (name != key || trees.size() > 1))
        throwUnsupported(concat(file->path, " collides with a path in another case"));
      const bool isFirst = lastFiles.insert_or_assign(std::move(key), file).second;
      content.filesMayCollide |= !isFirst || !isAscii(name);
      content.files.push_back(file);
    }
  }

  std::unordered_map<std::string, size_t> positions;
  for (const IndexTree* tree : trees) {
    for (const IndexTree& subtree : tree->subtrees) {
      std::string key = foldName(subtree.name);
      if (const auto file = lastFiles.find(key); file != lastFiles.end()) {
        if (file->second->version.mode == kGitlinkMode)
          throwUnsupported(concat("the submodule ", file->second->path, " collides with a directory"));
        if (file->second > subtree.entries.data()) continue;
        std::erase_if(content.files, [&](const IndexEntry* each) { return foldName(getBaseName(each->path)) == key; });
      }
      content.filesMayCollide |= !isAscii(subtree.name);
      const auto [position, isNew] = positions.try_emplace(std::move(key), content.subdirectories.size());
      if (isNew) content.subdirectories.emplace_back();
      content.subdirectories[position->second].push_back(&subtree);
    }
  }
  return content;
}

}  // namespace taskdiff
