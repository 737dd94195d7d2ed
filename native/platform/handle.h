// Opaque handles of open files and directories. Only an implementation of the platform layer can see their value.
#pragma once

#include <utility>

namespace taskdiff {

// Owns an operating system handle, or is empty.
class Handle {
 public:
  constexpr Handle() = default;
  Handle(Handle&& other) noexcept : value_(std::exchange(other.value_, kEmpty)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Handle();

  explicit operator bool() const { return value_ >= 0; }

 private:
  friend struct NativeHandle;

  static constexpr int kEmpty = -1;
  int value_ = kEmpty;
};

class FileHandle : public Handle {};

// A relative path that is passed with this handle is resolved in its directory, even after a rename of that directory.
class DirectoryHandle : public Handle {};

// The base for absolute paths. It is not an open directory, so it is valid only together with a path.
extern const DirectoryHandle kCurrentDirectory;

}  // namespace taskdiff
