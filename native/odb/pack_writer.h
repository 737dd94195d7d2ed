#pragma once

#include <mutex>
#include <unordered_map>

#include "odb/content.h"
#include "platform/file_writing.h"

namespace taskdiff {

// Writes one pack of uncompressed objects, and its index. See gitformat-pack(5).
class PackWriter {
 public:
  // A pack starts with its object count, so it is hashed while it is written only if `expectedCount` is correct.
  // Otherwise `finish` rereads it. Until `finish`, the file names start with `tmp_`.
  PackWriter(Job& job, HashAlgorithm algorithm, const std::string& packDirectory, std::optional<size_t> expectedCount);

  // Thread-safe. Skips an object that is in the pack already. Returns false if `content` no longer hashes to `id`.
  bool add(git_object_t type, const ObjectId& id, const Content& content);
  void finish();

 private:
  struct PackedObject {
    uint64_t offset = 0;
    uint32_t crc = 0;
  };
  bool addFromDisk(git_object_t type, const ObjectId& id, const Content& content);
  void appendToTail(std::string_view bytes);
  void writeTail(std::unique_lock<std::mutex>* thenUnlock = nullptr);
  void rewriteObjectCount();
  [[nodiscard]] std::string formatIndex() const;

  Job& job_;
  const HashAlgorithm algorithm_;
  const std::string directory_;
  const std::optional<size_t> expectedCount_;

  std::mutex appending_;
  std::unordered_map<ObjectId, PackedObject, ObjectIdHash> objects_;
  // The end of the pack, not yet written.
  std::string tail_;
  uint64_t size_;

  // Locked while `appending_` is held, which keeps the writes in order.
  std::mutex writing_;
  std::atomic<bool> isWriting_{false};
  std::string beingWritten_;
  Hasher checksum_{algorithm_};
  NewFile file_;
  WriteBehind writeBehind_;
};

}  // namespace taskdiff
