#include "odb/commit_cache.h"

#include <git2.h>
#include <git2/sys/odb_backend.h>

#include <limits>
#include <memory>
#include <vector>

#include "odb/object_store.h"

namespace taskdiff {
namespace {

// Each entry takes about 300 bytes.
constexpr size_t kMaxCommits = 16'384;
constexpr size_t kMaxHeaderSize = 1024;

}  // namespace

struct CommitCache::Backend : git_odb_backend {
  CommitCache* cache = nullptr;
  std::vector<git_odb_backend*> onDisk;

  // After `GIT_PASSTHROUGH`, libgit2 queries the on-disk backends itself, and reports the error.
  static int readObject(void** data, size_t* size, git_object_t* type, git_odb_backend* base, const git_oid* name) {
    const Backend& self = *static_cast<Backend*>(base);
    *data = nullptr;
    try {
      if (const std::string header = self.cache->findHeader(fromGitOid(*name)); !header.empty()) {
        *data = git_odb_backend_data_alloc(base, header.size() + 1);
        if (*data == nullptr) return GIT_PASSTHROUGH;
        std::memcpy(*data, header.c_str(), header.size() + 1);
        *size = header.size();
        *type = GIT_OBJECT_COMMIT;
        return 0;
      }
      for (git_odb_backend* backend : self.onDisk) {
        if (backend->read(data, size, type, backend, name) != 0) continue;
        if (*type == GIT_OBJECT_COMMIT) self.cache->storeHeader(fromGitOid(*name), {static_cast<char*>(*data), *size});
        return 0;
      }
    } catch (const std::bad_alloc&) {
      git_odb_backend_data_free(base, *data);
    }
    return GIT_PASSTHROUGH;
  }
};

int CommitCache::installBackend(git_odb* handle) {
  auto backend = std::make_unique<Backend>();
  backend->version = GIT_ODB_BACKEND_VERSION;
  backend->read = Backend::readObject;
  backend->free = [](git_odb_backend* base) { delete static_cast<Backend*>(base); };
  backend->cache = this;
  for (size_t i = 0; i < git_odb_num_backends(handle); i++) {
    if (git_odb_get_backend(&backend->onDisk.emplace_back(), handle, i) != 0) return -1;
  }
  const int status = git_odb_add_backend(handle, backend.get(), std::numeric_limits<int16_t>::max());
  if (status == 0) std::ignore = backend.release();
  return status;
}

std::string CommitCache::findHeader(const ObjectId& id) {
  const std::lock_guard lock(mutex_);
  const auto found = headers_.find(id);
  return found != headers_.end() ? found->second : std::string();
}

void CommitCache::storeHeader(const ObjectId& id, std::string_view commit) {
  // A walk needs the parents and the committer's date, which come first.
  const size_t committer = commit.find("\ncommitter ");
  const size_t end = committer == std::string_view::npos ? committer : commit.find('\n', committer + 1);
  if (end >= kMaxHeaderSize) return;
  const std::lock_guard lock(mutex_);
  if (headers_.size() == kMaxCommits) headers_.clear();
  headers_.emplace(id, commit.substr(0, end + 1));
}

}  // namespace taskdiff
