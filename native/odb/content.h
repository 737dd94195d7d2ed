#pragma once

#include <functional>
#include <string>
#include <variant>

#include "filter/line_endings.h"
#include "odb/object_store.h"
#include "platform/files.h"

namespace taskdiff {

// Bytes as git would store them. A large working file stays on disk and is read in chunks.
class Content {
 public:
  Content() = default;
  explicit Content(std::string bytes) : source_(std::move(bytes)) {}
  explicit Content(Object object) : source_(std::move(object)) {}
  Content(const Job& job, FileHandle file, uint64_t size);

  [[nodiscard]] uint64_t size() const;
  // Stops when `visit` returns false. A working file's CRLF never spans two chunks.
  void forEachChunk(const std::function<bool(std::string_view)>& visit) const;
  // Reads the entire content into memory.
  std::string_view loadAll();
  [[nodiscard]] ObjectId computeBlobId(HashAlgorithm algorithm) const;
  [[nodiscard]] bool containsCrlf() const;
  [[nodiscard]] TextStats computeTextStats() const;
  [[nodiscard]] bool isInMemory() const { return !std::holds_alternative<OnDisk>(source_); }

  // Converts CRLF to LF in a working file that has `count` CRLF sequences.
  void convertCrlf(uint64_t count);

 private:
  struct OnDisk {
    const Job* job;
    FileHandle file;
    uint64_t size;
    uint64_t droppedCrs = 0;
  };

  [[nodiscard]] std::string_view getBytes() const;

  std::variant<std::string, Object, OnDisk> source_;
};

}  // namespace taskdiff
