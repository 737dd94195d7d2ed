#pragma once

#include <memory>
#include <string>
#include <vector>

#include "platform/files.h"

namespace taskdiff {

// The packs of one `objects` directory, and enough stat data to notice a repack.
class PackDirectory {
 public:
  static std::vector<PackDirectory> readWithAlternates(const std::string& path);

  [[nodiscard]] const std::string& getPath() const { return path_; }
  // Each pack's index file, by name.
  [[nodiscard]] const std::vector<std::string>& getIndexNames() const { return indexNames_; }

  // Also false if the directory's stat is unreliable: it is racy, or not on a local file system.
  [[nodiscard]] bool isUnchanged() const;
  // libgit2 shares a mapped pack by its path, so reading a truncated one would crash the process.
  [[nodiscard]] bool hasTruncatedFile() const;
  [[nodiscard]] bool hasSameFiles(const PackDirectory& other) const;

 private:
  struct RecordedFile {
    std::string path;
    FileStat stat;
  };

  explicit PackDirectory(std::string path);
  void recordFile(const std::string& name);

  std::string path_;
  std::vector<std::string> indexNames_;
  std::vector<RecordedFile> files_;
  FileStat listing_;
};

}  // namespace taskdiff
