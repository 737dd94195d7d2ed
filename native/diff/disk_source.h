// The changes whose new side is a working file, and their content.
#pragma once

#include "diff/source.h"
#include "index/index_tree.h"
#include "scan/file_reader.h"

namespace taskdiff {

class DiskSource final : public Source {
 public:
  explicit DiskSource(FileReader& files) : Source(files.context, &files.tree.getIndex()), files_(files) {}

  Attributes getAttributes(const std::string& path) override { return files_.getAttributes(path); }
  Content read(Side& side) override;
  bool gitKnowsId(const Side& side) override;

 private:
  FileReader& files_;
};

// Joins commit-to-index with index-to-disk. In path order, without renames.
std::vector<Change> joinChanges(const FileReader& files, std::span<const StagedChange> staged,
                                std::vector<Difference> unstaged);

// Returns the index-to-disk changes. An intent-to-add entry counts as a new file.
std::vector<Change> listUnstagedChanges(const FileReader& files, std::vector<Difference> unstaged);

// Hashes each file whose id is needed to compare it with the old side, and removes the unchanged ones from `changes`.
void dropUnchanged(FileReader& files, std::vector<Change>& changes);

// Reverses `changes`, so that the working files are on the old side.
void reverseFromDisk(FileReader& files, std::vector<Change>& changes);

}  // namespace taskdiff
