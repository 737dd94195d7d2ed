#pragma once

#include <map>
#include <mutex>

#include "odb/content.h"
#include "scan/working_tree.h"

namespace taskdiff {

enum class AttributesFrom : uint8_t { Disk, Index };

// Reads a scanned tree's files as git would store them, for one job. Thread-safe, as long as no two threads use the
// same file.
class FileReader {
 public:
  FileReader(JobContext& context, WorkingTree& tree, AttributesFrom source = AttributesFrom::Disk)
      : context(context), tree(tree), source_(source) {}

  JobContext& context;
  WorkingTree& tree;

  Attributes getAttributes(const std::string& path);

  // Returns the file's id if it is known without reading the file.
  [[nodiscard]] std::optional<ObjectId> findCachedId(const DiskEntry& file) const;

  struct ReadResult {
    Content content;
    ObjectId id;
    bool isMissing = false;
  };
  // Reads the current content of `path`, and caches its id. A missing file reads as empty. A caller that has just taken
  // `file.stat` from an open handle can pass that as `opened`.
  ReadResult read(const std::string& path, DiskEntry& file, FileHandle opened = {});

 private:
  const AttributeRules* loadUnscannedRules(const std::string& prefix);
  bool isFilteredUpToDate(const DiskEntry& file);
  void convertLineEndings(Content& content, LineEndings rule, DiskEntry& file);

  const AttributesFrom source_;
  std::mutex mutex_;
  std::map<std::string, RuleFile<AttributeRules>> unscanned_;
};

}  // namespace taskdiff
