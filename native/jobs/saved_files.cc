#include "jobs/saved_files.h"

#include <algorithm>

#include "odb/content.h"
#include "odb/tree.h"
#include "platform/directory_tree.h"

namespace taskdiff {
namespace {

class SavedFileFilter final : public DeletionFilter {
 public:
  // Without `treeId`, no file is selected.
  SavedFileFilter(Job& job, ObjectStore& store, const ObjectId* treeId)
      : job_(job), store_(store), tree_(treeId != nullptr ? store.read(job, *treeId, GIT_OBJECT_TREE) : Object()) {
    if (treeId != nullptr) entries_ = parseTree(store.getHashAlgorithm(), tree_.getContent());
  }

  [[nodiscard]] std::unique_ptr<DeletionFilter> enterDirectory(std::string_view name) const override {
    if (name == ".git") return nullptr;
    return std::make_unique<SavedFileFilter>(job_, store_, findId(name, true));
  }

  [[nodiscard]] bool selectsFile(const DirectoryHandle& directory, const std::string& name) const override {
    const ObjectId* savedId = findId(name, false);
    try {
      return savedId != nullptr && hasBlobId(directory, name.c_str(), *savedId);
    } catch (const Failure&) {
      job_.throwIfCancelled();
      return false;
    }
  }

 private:
  [[nodiscard]] const ObjectId* findId(std::string_view name, bool isTree) const {
    const auto found = std::ranges::partition_point(
        entries_, [&](const TreeEntry& entry) { return compareNames(entry.name, entry.isTree(), name, isTree) < 0; });
    return found != entries_.end() && found->name == name && found->isTree() == isTree ? &found->version.id : nullptr;
  }

  bool hasBlobId(const DirectoryHandle& directory, const char* name, const ObjectId& id) const {
    job_.filesRead++;
    FileStat stat;
    FileHandle file = openFile(directory, name, stat);
    if (!file) {
      const std::optional<std::string> target = readLink(directory, name);
      return target && hashObject(id.algorithm, "blob", *target) == id;
    }
    // The second stat detects a write, or a rename over the file, during the read.
    return Content(job_, std::move(file), stat.size).computeBlobId(id.algorithm) == id &&
           statAt(directory, name) == stat;
  }

  Job& job_;
  ObjectStore& store_;
  const Object tree_;
  std::vector<TreeEntry> entries_;
};

}  // namespace

void removeSavedFiles(Job& job, ObjectStore& store, const ObjectId& commit, const std::string& directory) {
  const ObjectId treeId = readCommitTreeId(job, store, commit);
  removeTree(job, directory, std::nullopt, std::make_unique<SavedFileFilter>(job, store, &treeId));
}

}  // namespace taskdiff
