// The line-ending conversion of gitattributes(5).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace taskdiff {

// The byte statistics by which git decides `text=auto`. No CRLF may span two chunks.
class TextStats {
 public:
  void add(std::string_view chunk);

  [[nodiscard]] uint64_t getCrlfCount() const { return crlf_; }
  [[nodiscard]] bool looksLikeText() const;

 private:
  uint64_t crlf_ = 0;
  uint64_t loneCrOrNul_ = 0;
  uint64_t printable_ = 0;
  uint64_t control_ = 0;
  bool endsInSubstitute_ = false;
};

inline bool containsCrlf(std::string_view text) {
  const size_t firstCr = text.find('\r');
  return firstCr != std::string_view::npos && text.find("\r\n", firstCr) != std::string_view::npos;
}

void convertCrlfToLf(std::string& text);
// Gives each LF a CR, unless it has one.
std::string convertLfToCrlf(std::string_view text);

bool isTextWithCrlf(std::string_view bytes);
bool isTextWithoutCr(std::string_view bytes);

}  // namespace taskdiff
