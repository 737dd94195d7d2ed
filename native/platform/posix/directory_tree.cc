#include "platform/directory_tree.h"

#include <unistd.h>

#include <cerrno>
#include <set>

#include "platform/file_writing.h"
#include "platform/parallel.h"
#include "platform/posix/native_types.h"

namespace taskdiff {
namespace {

constexpr uint64_t kBlockSize = 512;
constexpr size_t kMaxDepth = 2048;
constexpr size_t kNamesPerChunk = 1024;
// Deletion is bound by I/O rather than by CPU.
constexpr size_t kDeletingThreads = 32;

// Each directory is opened through its parent's handle, so a symlink that appears concurrently is not followed. The
// walk is depth first, which keeps few handles open.
struct DirectoryNode {
  std::shared_ptr<DirectoryNode> parent;
  std::string name;
  size_t depth = 0;
  DirectoryHandle handle;
  std::unique_ptr<DeletionFilter> filter;
  std::atomic<size_t> unfinished{1};

  [[nodiscard]] const DirectoryHandle& getParentHandle() const { return parent ? parent->handle : kCurrentDirectory; }
};
using DirectoryNodes = std::vector<std::shared_ptr<DirectoryNode>>;

std::shared_ptr<DirectoryNode> createNode(const std::shared_ptr<DirectoryNode>& parent, std::string_view name) {
  auto node = std::make_shared<DirectoryNode>();
  node->parent = parent;
  node->name = name;
  node->depth = parent ? parent->depth + 1 : 0;
  if (node->depth > kMaxDepth) throwFailed("directories nest too deeply at " + node->name);
  return node;
}

// Adds the subdirectories to `more`, and returns the other names.
std::vector<std::string> listNode(Job& job, const std::shared_ptr<DirectoryNode>& node, DirectoryNodes& more) {
  std::vector<std::string> files;
  job.directoriesListed++;
  listDirectory(node->handle, [&](std::string_view name, bool isDirectory) {
    isDirectory ? void(more.push_back(createNode(node, name))) : void(files.emplace_back(name));
  });
  return files;
}

// Selects the files that changed too recently to be deleted.
class RetentionFilter {
 public:
  explicit RetentionFilter(std::optional<int64_t> from) : from_(from) {}

  explicit operator bool() const { return from_.has_value(); }

  bool retainsFile(const struct stat& raw) {
    if (!from_) return false;
    const FileStat stat = toFileStat(raw);
    if (stat.isDirectory() || (stat.ctime < *from_ && raw.st_nlink == 1)) return stat.ctime >= *from_;
    // git updates the times of an object, which a local clone shares with its source.
    if (raw.st_nlink > 1 && (raw.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0) return false;
    // Creating or deleting a hard link sets the file's ctime, so for a hard-linked file only the mtime is reliable.
    const std::lock_guard lock(mutex_);
    if (raw.st_nlink > 1) linked_.insert(stat.inode);
    return stat.ctime >= *from_ && (!linked_.contains(stat.inode) || stat.mtime >= *from_);
  }

 private:
  const std::optional<int64_t> from_;
  std::mutex mutex_;
  std::set<uint64_t> linked_;
};

void openForDeletion(DirectoryNode& node, dev_t device, RetentionFilter& retention) {
  struct stat stat {};
  if (fstatat(toDescriptor(node.getParentHandle()), node.name.c_str(), &stat, AT_SYMLINK_NOFOLLOW) != 0) return;
  if (stat.st_dev != device) throwFailed("another file system is mounted at " + node.name);
  // A recently changed directory may have been moved here, and its files then keep their old timestamps.
  if (node.parent && retention.retainsFile(stat)) return;
  if (node.parent && node.parent->filter) {
    node.filter = node.parent->filter->enterDirectory(node.name);
    if (!node.filter) return;
  }
  if (S_ISDIR(stat.st_mode) && (stat.st_mode & S_IRWXU) != S_IRWXU) {
    const auto grantOwnerAccess = [&](int flags) {
      return fchmodat(toDescriptor(node.getParentHandle()), node.name.c_str(), stat.st_mode | S_IRWXU, flags) == 0;
    };
    // glibc has this flag only since 2.32.
    if (!grantOwnerAccess(AT_SYMLINK_NOFOLLOW) && errno == ENOTSUP) grantOwnerAccess(0);
  }
  node.handle = openDirectory(node.getParentHandle(), node.name.c_str());
}

void removeFile(const DirectoryHandle& directory, const std::string& name, RetentionFilter& retention) {
  struct stat stat {};
  if (retention && fstatat(toDescriptor(directory), name.c_str(), &stat, AT_SYMLINK_NOFOLLOW) == 0 &&
      retention.retainsFile(stat))
    return;
  if (unlinkat(toDescriptor(directory), name.c_str(), 0) != 0 && errno != ENOENT) throwWriteError("delete", name);
}

void removeEmptyDirectory(const DirectoryNode& node, bool mayBeNonEmpty) {
  if (unlinkat(toDescriptor(node.getParentHandle()), node.name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return;
  if (!mayBeNonEmpty || (errno != ENOTEMPTY && errno != EEXIST)) throwWriteError("delete", node.name);
}

}  // namespace

uint64_t measureDiskUsage(Job& job, const std::string& path) {
  struct stat root {};
  if (lstat(path.c_str(), &root) != 0) throwReadError("stat", path);
  if (!S_ISDIR(root.st_mode)) return root.st_blocks * kBlockSize;

  std::atomic<uint64_t> blocks{0};
  std::mutex mutex;
  std::set<std::pair<dev_t, ino_t>> linked;
  const auto countBlocks = [&](const DirectoryHandle& directory, const std::string& name) -> uint64_t {
    struct stat stat;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    if (fstatat(toDescriptor(directory), name.c_str(), &stat, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT) return 0;
      throwReadError("stat", name);
    }
    if (stat.st_nlink <= 1) return stat.st_blocks;
    const std::lock_guard lock(mutex);
    return linked.emplace(stat.st_dev, stat.st_ino).second ? stat.st_blocks : 0;
  };

  parallelWalk(job, createNode(nullptr, path), [&](const std::shared_ptr<DirectoryNode>& node, DirectoryNodes& more) {
    node->handle = openDirectory(node->getParentHandle(), node->name.c_str());
    struct stat own {};
    if (!node->handle || fstat(toDescriptor(node->handle), &own) != 0) return;
    const std::vector<std::string> files = listNode(job, node, more);
    blocks += own.st_blocks;
    job.filesStatted += files.size();
    parallelForChunks(job, std::span(files), kNamesPerChunk, [&](std::span<const std::string> chunk) {
      uint64_t sum = 0;
      for (const std::string& name : chunk) sum += countBlocks(node->handle, name);
      blocks += sum;
    });
  });
  return blocks * kBlockSize;
}

void removeTree(Job& job, const std::string& path, std::optional<int64_t> keepNewerThan,
                std::unique_ptr<DeletionFilter> filter) {
  RetentionFilter retention(keepNewerThan);
  const bool keepsEntries = keepNewerThan || filter;
  struct stat root {};
  if (lstat(path.c_str(), &root) != 0 || !S_ISDIR(root.st_mode)) {
    if (!filter) removeFile(kCurrentDirectory, path, retention);
    return;
  }

  const auto clearDirectory = [&](const std::shared_ptr<DirectoryNode>& node, DirectoryNodes& more) {
    openForDeletion(*node, root.st_dev, retention);
    if (node->handle) {
      const std::vector<std::string> files = listNode(job, node, more);
      const size_t threadCount = files.size() > kNamesPerChunk ? kDeletingThreads : 1;
      const auto removeIfSelected = [&](size_t i) {
        if (!node->filter || node->filter->selectsFile(node->handle, files[i]))
          removeFile(node->handle, files[i], retention);
      };
      parallelFor(job, files.size(), removeIfSelected, threadCount);
    }
    node->unfinished += more.size();
    for (DirectoryNode* done = node.get(); done != nullptr && --done->unfinished == 0; done = done->parent.get()) {
      done->handle = {};
      removeEmptyDirectory(*done, keepsEntries);
    }
  };
  std::shared_ptr<DirectoryNode> rootNode = createNode(nullptr, path);
  rootNode->filter = std::move(filter);
  parallelWalk(job, std::move(rootNode), clearDirectory, kDeletingThreads);
}

}  // namespace taskdiff
