#pragma once

#include <memory>
#include <mutex>

#include "odb/object_store.h"
#include "platform/files.h"
#include "util/settings.h"

namespace taskdiff {

// The resources of one job: the worktree's root directory, and the object store, which is opened lazily.
class JobContext {
 public:
  // `snapshotObjectsPath`, unless empty, replaces the repository's object directory, which is its alternate.
  JobContext(Job& job, const Settings& settings, std::string snapshotObjectsPath = "")
      : job(job),
        settings(settings),
        snapshotObjectsPath(std::move(snapshotObjectsPath)),
        root_(openDirectory(kCurrentDirectory, settings.root.c_str(), Links::Follow)) {
    if (!root_) throwFailed("no such directory: " + settings.root);
    job.verifiesObjects = settings.hermetic;
  }

  Job& job;
  const Settings& settings;
  const std::string snapshotObjectsPath;

  [[nodiscard]] const DirectoryHandle& getRootHandle() const { return root_; }

  const std::shared_ptr<ObjectStore>& getObjectStore() {
    const std::lock_guard lock(mutex_);
    if (!store_)
      store_ = ObjectStore::getCurrent(snapshotObjectsPath.empty() ? settings.objectsPath : snapshotObjectsPath);
    return store_;
  }
  // Null unless `getObjectStore` was called.
  [[nodiscard]] const std::shared_ptr<ObjectStore>& getOpenedStore() const { return store_; }

  Object readBlob(const ObjectId& id) { return getObjectStore()->read(job, id, GIT_OBJECT_BLOB); }

 private:
  const DirectoryHandle root_;
  std::mutex mutex_;
  std::shared_ptr<ObjectStore> store_;
};

}  // namespace taskdiff
