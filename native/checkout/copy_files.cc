#include "checkout/copy_files.h"

#include "platform/file_writing.h"
#include "platform/parallel.h"
#include "util/text.h"

namespace taskdiff {
namespace {

constexpr size_t kFilesPerBatch = 256;
constexpr uint64_t kChunkSize = uint64_t{1} << 20;

// Some files of one directory.
struct Batch {
  std::string_view prefix;
  std::vector<std::string> names;
};

std::vector<Batch> splitIntoBatches(std::string_view paths) {
  std::vector<Batch> batches;
  while (!paths.empty()) {
    const std::string_view path = takeUntil(paths, '\0');
    const std::string_view prefix = path.substr(0, path.rfind('/') + 1);
    if (batches.empty() || batches.back().prefix != prefix || batches.back().names.size() == kFilesPerBatch)
      batches.push_back({prefix});
    batches.back().names.emplace_back(path.substr(prefix.size()));
  }
  return batches;
}

class Copier {
 public:
  Copier(Job& job, const CopyRequest& request)
      : job_(job),
        request_(request),
        from_(openDirectory(kCurrentDirectory, request.from.c_str(), Links::Follow)),
        to_(openDirectory(kCurrentDirectory, request.to.c_str(), Links::Follow)) {
    if (!to_) throwFailed(concat("cannot open the directory ", request.to, ": it no longer exists"));
  }

  std::string run() {
    const std::vector<Batch> batches = from_ ? splitIntoBatches(request_.paths) : std::vector<Batch>{};
    for (const Batch& batch : batches) job_.stepCount += batch.names.size();
    parallelFor(job_, batches.size(), [&](size_t i) { copyBatch(batches[i]); });
    return std::move(links_);
  }

 private:
  // Opens `prefix` on both sides, one component at a time so that no symlink is followed. Returns empty handles if
  // either side has no such directory.
  std::pair<DirectoryHandle, DirectoryHandle> openDirectoryPair(std::string_view prefix) const {
    DirectoryHandle source;
    DirectoryHandle target;
    do {
      const std::string name(prefix.empty() ? "." : takeUntil(prefix, '/'));
      const DirectoryHandle& parent = target ? target : to_;
      source = openDirectory(source ? source : from_, name.c_str());
      if (!source) return {};
      DirectoryHandle next = openDirectory(parent, name.c_str());
      if (!next) {
        // The owner needs full access in order to create files in the copy.
        const FileStat stat = statHandle(source);
        const bool isNew = createDirectoryIfAbsent(parent, name, (stat.mode & kPermissionMask) | kOwnerPermissions);
        next = openDirectory(parent, name.c_str());
        if (!next) return {};
        if (isNew) trySetPermissions(next, adoptGroup(next, stat) | kOwnerPermissions);
      }
      target = std::move(next);
    } while (!prefix.empty());
    return {std::move(source), std::move(target)};
  }

  void copyBatch(const Batch& batch) {
    std::string_view current;
    try {
      const auto [source, target] = openDirectoryPair(batch.prefix);
      for (const std::string& name : batch.names) {
        job_.throwIfCancelled();
        current = name;
        if (target && copyEntry(source, target, name)) {
          const std::lock_guard lock(mutex_);
          append(links_, batch.prefix, name, '\0');
        }
        job_.completedSteps++;
      }
    } catch (const Failure& failure) {
      job_.throwIfCancelled();
      throwFailed(concat("cannot copy ", batch.prefix, current, ": ", failure.what()));
    }
  }

  // Returns whether `target` now has a symlink of that name.
  bool copyEntry(const DirectoryHandle& source, const DirectoryHandle& target, const std::string& name) {
    if (request_.sharesInodes && tryCreateHardLink(source, name, target, name)) return false;
    // Permissions are set last, so a file with none is left over from an interrupted copy.
    if (const FileStat found = statAt(target, name.c_str()); found.exists()) {
      if (!found.isFile() || (found.mode & kPermissionMask) != 0 ||
          tryRemoveFile(target, name) != RemoveResult::Removed)
        return found.isLink();
    }
    FileStat stat;
    if (const FileHandle file = openFile(source, name.c_str(), stat)) {
      NewFile copy(target, name, 0);
      if (!mayClone_ || !copy.tryClone(file)) {
        mayClone_ = false;
        copyContent(file, stat.size, copy);
      }
      copy.setModificationTime(stat.mtime);
      copy.setPermissions(adoptGroup(copy.getHandle(), stat));
      copy.close();
    } else if (statAt(source, name.c_str()).isLink()) {
      const std::optional<std::string> link = readLink(source, name.c_str());
      if (link) createSymlink(target, name, *link);
      return link.has_value();
    }
    return false;
  }

  void copyContent(const FileHandle& file, uint64_t size, const NewFile& copy) const {
    std::string chunk(std::min(size, kChunkSize), '\0');
    for (uint64_t offset = 0; offset < size; offset += kChunkSize) {
      job_.throwIfCancelled();
      copy.writeAt({chunk.data(), readAt(file, chunk.data(), std::min(kChunkSize, size - offset), offset)}, offset);
    }
  }

  Job& job_;
  const CopyRequest& request_;
  const DirectoryHandle from_;
  const DirectoryHandle to_;
  std::atomic<bool> mayClone_{true};
  std::mutex mutex_;
  std::string links_;
};

}  // namespace

std::string copyFiles(Job& job, const CopyRequest& request) { return Copier(job, request).run(); }

}  // namespace taskdiff
