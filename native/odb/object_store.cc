#include "odb/object_store.h"

#include <git2.h>
#include <git2/sys/alloc.h>

#include <algorithm>
#include <cstdlib>

#include "util/text.h"

namespace taskdiff {
namespace {

// A corrupt or malicious delta can request any amount of memory. Rejecting the allocation fails only that read.
constexpr size_t kMaxAllocation = size_t{256} << 20;
constexpr size_t kMaxOpenPacks = 128;

void startLibgit2() {
  static git_allocator bounded{
      [](size_t size, const char*, int) { return size > kMaxAllocation ? nullptr : std::malloc(size); },
      [](void* block, size_t size, const char*, int) {
        return size > kMaxAllocation ? nullptr : std::realloc(block, size);
      },
      std::free,
  };
  git_libgit2_init();
  git_libgit2_opts(GIT_OPT_SET_ALLOCATOR, &bounded);
  // git does not hash the blobs and trees that it reads either; zlib's checksum detects corruption.
  git_libgit2_opts(GIT_OPT_ENABLE_STRICT_HASH_VERIFICATION, 0);
  git_libgit2_opts(GIT_OPT_ENABLE_CACHING, 0);
  git_libgit2_opts(GIT_OPT_SET_MWINDOW_FILE_LIMIT, kMaxOpenPacks);
}

}  // namespace

git_oid toGitOid(const ObjectId& id) {
  git_oid name;
  git_oid_fromraw(&name, id.bytes.data());
  return name;
}

ObjectId fromGitOid(const git_oid& name) {
  return ObjectId::fromRaw(HashAlgorithm::Sha1, {reinterpret_cast<const char*>(name.id), kSha1Size});
}

Object::Object(git_odb_object* object) : object_(object, git_odb_object_free) {}

std::string_view Object::getContent() const {
  return {static_cast<const char*>(git_odb_object_data(object_.get())), git_odb_object_size(object_.get())};
}

std::shared_ptr<ObjectStore> ObjectStore::getCurrent(const std::string& path) {
  struct Registry {
    Registry() { startLibgit2(); }
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<ObjectStore>> stores;
    // Each lives as long as any store of its path, since a new pack changes no commit.
    std::map<std::string, std::weak_ptr<CommitCache>> caches;
  };
  static auto* const registry = new Registry;

  std::unique_lock lock(registry->mutex);
  std::shared_ptr<ObjectStore> store = registry->stores[path].lock();
  lock.unlock();
  if (store && std::ranges::all_of(store->directories_, &PackDirectory::isUnchanged)) return store;
  if (store && std::ranges::any_of(store->directories_, &PackDirectory::hasTruncatedFile))
    throwUnsupported("a pack is truncated");

  std::vector<PackDirectory> directories = PackDirectory::readWithAlternates(path);
  if (store && std::ranges::equal(directories, store->directories_, &PackDirectory::hasSameFiles)) return store;
  lock.lock();
  std::shared_ptr<CommitCache> cache = registry->caches[path].lock();
  if (!cache) cache = std::make_shared<CommitCache>();
  auto newStore = std::make_shared<ObjectStore>(std::move(directories), cache);
  const auto isExpired = [](const auto& entry) { return entry.second.expired(); };
  std::erase_if(registry->stores, isExpired);
  std::erase_if(registry->caches, isExpired);
  registry->stores[path] = newStore;
  registry->caches[path] = cache;
  lock.unlock();
  return newStore;
}

ObjectStore::~ObjectStore() {
  for (const auto& [purpose, handles] : idleHandles_) std::ranges::for_each(handles, git_odb_free);
}

template <typename Callback>
int ObjectStore::withHandle(Purpose purpose, const Callback& callback) {
  git_odb* handle = nullptr;
  std::unique_lock lock(mutex_);
  std::vector<git_odb*>& idle = idleHandles_[purpose];
  if (!idle.empty()) {
    handle = idle.back();
    idle.pop_back();
  }
  lock.unlock();

  if (handle == nullptr) {
    if (git_odb_open(&handle, directories_.front().getPath().c_str()) != 0) return -1;
    if (purpose == Purpose::Walking && commits_->installBackend(handle) != 0) {
      git_odb_free(handle);
      return -1;
    }
  }
  const int status = callback(handle);
  lock.lock();
  idle.push_back(handle);
  return status;
}

template <typename Callback>
void ObjectStore::lookUpObject(const ObjectId& id, const Callback& callback) {
  const git_oid name = toGitOid(id);
  if (withHandle(Purpose::Reading, [&](git_odb* handle) { return callback(handle, name); }) != 0) {
    const bool isTooLarge = git_error_last()->klass == GIT_ERROR_NOMEMORY;
    throw Failure(isTooLarge ? Failure::Kind::Unsupported : Failure::Kind::Unreadable,
                  concat("cannot read object ", id.toHex(), ": ", git_error_last()->message));
  }
}

Object ObjectStore::read(Job& job, const ObjectId& id, git_object_t type) {
  job.objectsRead++;
  git_odb_object* found = nullptr;
  lookUpObject(id, [&](git_odb* handle, const git_oid& name) { return git_odb_read(&found, handle, &name); });
  Object object(found);
  if (git_odb_object_type(found) != type)
    throwUnsupported(concat("object ", id.toHex(), " is not a ", git_object_type2string(type)));
  if (job.verifiesObjects && hashObject(id.algorithm, git_object_type2string(type), object.getContent()) != id) {
    throwFailed(concat("object ", id.toHex(), " is corrupt: its content does not match its id"));
  }
  return object;
}

uint64_t ObjectStore::readObjectSize(const ObjectId& id) {
  size_t size = 0;
  git_object_t type = GIT_OBJECT_ANY;
  lookUpObject(id,
               [&](git_odb* handle, const git_oid& name) { return git_odb_read_header(&size, &type, handle, &name); });
  return size;
}

void ObjectStore::withRepository(const std::function<int(git_repository*)>& callback) {
  const int status = withHandle(Purpose::Walking, [&](git_odb* handle) {
    git_repository* repository = nullptr;
    if (git_repository_wrap_odb(&repository, handle) != 0) return -1;
    const std::unique_ptr<git_repository, decltype(&git_repository_free)> owner(repository, git_repository_free);
    return callback(repository);
  });
  if (status != 0) throwUnsupported(concat("cannot walk the history: ", git_error_last()->message));
}

}  // namespace taskdiff
