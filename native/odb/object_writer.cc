#include "odb/object_writer.h"

#include <git2.h>

#include <zlib.h>

#include <random>

#include "odb/pack_index.h"
#include "platform/file_writing.h"
#include "util/text.h"

namespace taskdiff {
namespace {

constexpr int kMaxAttempts = 8;
constexpr uint64_t kMinFileBytes = 1024;

std::string getLoosePath(const std::string& directory, const ObjectId& id) {
  return concat(directory, '/', id.toHex().insert(2, "/"));
}

std::string deflateObject(git_object_t type, std::string_view content) {
  const std::string header = concat(git_object_type2string(type), ' ', std::to_string(content.size()), '\0');
  std::string out(compressBound(header.size() + content.size()), '\0');
  z_stream stream{.next_out = reinterpret_cast<Bytef*>(out.data()), .avail_out = static_cast<uInt>(out.size())};
  const auto deflateBytes = [&](std::string_view bytes, int flush) {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));  // NOLINT(*-const-cast)
    stream.avail_in = bytes.size();
    return deflate(&stream, flush);
  };
  const bool isComplete = deflateInit(&stream, Z_BEST_SPEED) == Z_OK && deflateBytes(header, Z_NO_FLUSH) == Z_OK &&
                          deflateBytes(content, Z_FINISH) == Z_STREAM_END;
  deflateEnd(&stream);
  if (!isComplete) throwFailed("zlib cannot compress the object");
  out.resize(stream.total_out);
  return out;
}

// `git prune` removes a killed writer's temporary files only if they have this prefix and are in a fan-out directory.
std::string createTemporaryName() {
  static const std::string processToken = std::to_string(std::random_device{}());
  return concat("tmp_obj_", processToken, '_', std::to_string(takeTick()));
}

void writeLoose(const std::string& path, std::string_view bytes) {
  const std::string directory = path.substr(0, path.rfind('/'));
  // A gc deletes the directory whenever it is empty, and with `--prune=now` the temporary file too.
  for (int attempt = 1;; attempt++) {
    const std::string temporaryPath = concat(directory, '/', createTemporaryName());
    try {
      if (!statAt(kCurrentDirectory, directory.c_str()).exists())
        createDirectoryIfAbsent(kCurrentDirectory, directory, 0777);
      NewFile file(kCurrentDirectory, temporaryPath, 0444);
      file.writeAt(bytes, 0);
      file.close();
      // A hard link cannot replace an object that another writer stored, but not every file system has hard links.
      if (!tryCreateHardLink(kCurrentDirectory, temporaryPath, kCurrentDirectory, path))
        return renameFile(temporaryPath, path);
      tryRemoveFile(kCurrentDirectory, temporaryPath);
      return;
    } catch (const Failure&) {
      const bool temporaryFileIsMissing = tryRemoveFile(kCurrentDirectory, temporaryPath) == RemoveResult::Missing;
      if (!temporaryFileIsMissing || attempt == kMaxAttempts) throw;
    }
  }
}

// A power failure can leave an empty file, which is deleted so that the object is written again.
bool freshenLoose(const std::string& path) {
  if (!tryTouchFile(path)) return false;
  if (statAt(kCurrentDirectory, path.c_str()).size > 0) return true;
  tryRemoveFile(kCurrentDirectory, path);
  return false;
}

}  // namespace

ObjectWriter::ObjectWriter(const ObjectStore& store, bool ownsCopies) {
  for (const PackDirectory& directory : store.getDirectories()) {
    directories_.push_back(directory.getPath());
    for (std::string_view name : directory.getIndexNames()) {
      takeSuffix(name, ".idx");
      const std::string stem = concat(directory.getPath(), "/pack/", name);
      // A cruft pack records each object's mtime in this file, so touching the pack freshens none of them.
      if (statAt(kCurrentDirectory, (stem + ".mtimes").c_str()).exists()) continue;
      const std::string_view index = packIndexes_.emplace_back(stem + ".idx").getBytes();
      // Skipping a pack that is missing or has an old index format only causes a duplicate object to be written.
      if (isPackIndexVersion2(index))
        packs_.push_back({stem + ".pack", readPackIndexIds(store.getHashAlgorithm(), index)});
    }
    if (ownsCopies) break;
  }
}

bool ObjectWriter::freshenObject(const ObjectId& id) const {
  return std::ranges::any_of(
             packs_, [&](const Pack& pack) { return containsId(pack.sortedIds, id) && tryTouchFile(pack.path); }) ||
         std::ranges::any_of(directories_,
                             [&](const std::string& directory) { return freshenLoose(getLoosePath(directory, id)); });
}

ObjectId ObjectWriter::write(git_object_t type, std::string_view content) const try {
  git_oid name;
  if (git_odb_hash(&name, content.data(), content.size(), type) != 0) throwFailed(git_error_last()->message);
  const ObjectId id = fromGitOid(name);
  if (freshenObject(id)) return id;
  const std::string deflated = deflateObject(type, content);
  writeLoose(getLoosePath(directories_.front(), id), deflated);
  writtenBytes_ += kMinFileBytes + deflated.size();
  return id;
} catch (const Failure& failure) {
  throwUnsupported(concat("cannot write an object: ", failure.what()));
}

}  // namespace taskdiff
