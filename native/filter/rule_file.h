#pragma once

#include <memory>
#include <optional>
#include <string>

#include "platform/file_clock.h"
#include "util/job.h"
#include "util/text.h"

namespace taskdiff {

// An ignore or attributes file, parsed again only when its text changes.
template <typename Rules>
class RuleFile {
 public:
  // Returns false, and changes nothing, if `path` is not a regular file.
  bool refresh(Job& job, const DirectoryHandle& directory, const char* path, Links links) {
    FileStat stat = statAt(directory, path, links);
    if (!stat.isFile()) return false;
    if (loaded_ && stat == loaded_->stat) return true;

    const int64_t now = readFileClock();
    const FileHandle file = openFile(directory, path, stat, links);
    if (!file) return false;
    if (stat.size > kMaxSize) throwUnsupported(concat(path, " is too large"));
    job.filesRead++;
    setText(readPrefix(file, stat.size));
    checkIsLocal(file, stat);
    if (stat.isStableAt(now)) loaded_->stat = stat;
    return true;
  }

  void setText(std::string_view text) {
    if (!loaded_ || loaded_->text != text) {
      loaded_.reset(new Loaded{std::string(text), Rules(text), {}});
      changedAt_ = takeTick();
    }
    loaded_->stat = {};
  }

  void clear() {
    if (loaded_) changedAt_ = takeTick();
    loaded_.reset();
  }

  [[nodiscard]] const Rules* getRules() const { return loaded_ ? &loaded_->rules : nullptr; }
  [[nodiscard]] std::string_view getText() const { return loaded_ ? loaded_->text : std::string_view{}; }
  [[nodiscard]] uint64_t getChangeTick() const { return changedAt_; }

 private:
  static constexpr uint64_t kMaxSize = uint64_t{16} << 20;

  struct Loaded {
    std::string text;
    Rules rules;
    FileStat stat;
  };
  std::unique_ptr<Loaded> loaded_;
  uint64_t changedAt_ = 0;
};

}  // namespace taskdiff
