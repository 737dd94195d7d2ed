#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace taskdiff {

// The reason why a job ended without a result.
class Failure : public std::runtime_error {
 public:
  enum class Kind : uint8_t {
    Unsupported,  // The addon cannot guarantee git's result, so the caller falls back to git.
    Unreadable,   // Like `Unsupported`, because a file or an object cannot be read.
    Failed,
    Aborted,
    TooLarge,
  };

  Failure(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind getKind() const { return kind_; }

 private:
  Kind kind_;
};

[[noreturn]] inline void throwUnsupported(const std::string& reason) {
  throw Failure(Failure::Kind::Unsupported, reason);
}
[[noreturn]] inline void throwFailed(const std::string& reason) { throw Failure(Failure::Kind::Failed, reason); }

}  // namespace taskdiff
