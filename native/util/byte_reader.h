#pragma once

#include <cstdint>
#include <string_view>

#include "util/failure.h"
#include "util/text.h"

namespace taskdiff {

// Reads git's big-endian formats. Reading past the end throws `Unsupported`, so that git reports the corruption.
class ByteReader {
 public:
  ByteReader(std::string_view bytes, const char* formatName) : rest_(bytes), formatName_(formatName) {}

  [[nodiscard]] size_t getRemainingSize() const { return rest_.size(); }
  [[noreturn]] void throwCorrupt() const { throwUnsupported(concat("corrupt ", formatName_)); }

  std::string_view readBytes(uint64_t count) {
    if (count > rest_.size()) throwCorrupt();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view readUntil(char terminator) {
    const std::string_view taken = readBytes(rest_.find(terminator));
    rest_.remove_prefix(1);
    return taken;
  }

  template <typename Number>
  Number readNumber() {
    uint64_t value = 0;
    const std::string_view digits = readBytes(sizeof(Number));
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(Number); i++) value = value << 8 | static_cast<uint8_t>(digits[i]);
    return static_cast<Number>(value);
  }

 private:
  std::string_view rest_;
  const char* formatName_;
};

}  // namespace taskdiff
