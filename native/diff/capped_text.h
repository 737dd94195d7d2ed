#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "util/failure.h"
#include "util/text.h"

namespace taskdiff {

// The hard limit on a job's text output, whatever the request's cap. As in src/repository/differ.ts.
constexpr uint64_t kMaxTextBytes = uint64_t{256} << 20;

struct TextSize {
  uint64_t bytes = 0;
  uint64_t characterStarts = 0;

  static TextSize measureText(std::string_view text) {
    return {text.size(), countBytes(text, [](uint8_t c) { return (c & 0xc0) != 0x80; })};
  }
  TextSize& operator+=(const TextSize& other) {
    bytes += other.bytes;
    characterStarts += other.characterStarts;
    return *this;
  }
};

// A limit in bytes, or in the UTF-16 code units that the text has once Node has decoded it.
struct TextLimit {
  uint64_t limit = 0;
  bool inBytes = false;

  // Each lead byte yields a code unit, and no unit takes more than three bytes. One extra unit keeps a character that
  // is truncated here beyond the caller's truncation point.
  [[nodiscard]] bool isExceededBy(const TextSize& size) const {
    if (size.bytes > kMaxTextBytes) return true;
    return inBytes ? size.bytes > limit : std::max(size.characterStarts, size.bytes / 3) > limit + 1;
  }

  [[noreturn]] void throwTooLarge() const {
    throw Failure(Failure::Kind::TooLarge,
                  concat("the patch is over the limit of ", std::to_string(std::min(limit, kMaxTextBytes)), " bytes"));
  }
};

// Text that stops growing soon after it exceeds its limit. The caller truncates it exactly.
class CappedText {
 public:
  explicit CappedText(TextLimit textLimit) : textLimit_(textLimit) {}

  void add(std::string_view more) {
    constexpr size_t kStep = 16384;
    for (; !more.empty() && !isFull(); more.remove_prefix(std::min(kStep, more.size()))) {
      text_ += more.substr(0, kStep);
      size_ += TextSize::measureText(more.substr(0, kStep));
    }
  }

  [[nodiscard]] bool isFull() const { return textLimit_.isExceededBy(size_); }
  // Whether this text contains everything that a text built under `textLimit` would.
  [[nodiscard]] bool satisfiesLimit(const TextLimit& textLimit) const {
    return !isFull() || textLimit.isExceededBy(size_);
  }
  [[nodiscard]] const TextSize& size() const { return size_; }
  [[nodiscard]] const std::string& getText() const { return text_; }
  std::string release() { return std::move(text_); }

 private:
  TextLimit textLimit_;
  TextSize size_;
  std::string text_;
};

}  // namespace taskdiff
