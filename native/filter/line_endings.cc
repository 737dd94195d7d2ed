#include "filter/line_endings.h"

#include <cstring>

#include "util/text.h"

namespace taskdiff {
namespace {

bool isControl(uint8_t c) {
  const bool usualInText = c == '\b' || c == '\t' || c == '\n' || c == '\f' || c == '\r' || c == '\033';
  return c == 0x7f || (c < ' ' && !usualInText);
}

bool isText(std::string_view bytes) {
  TextStats stats;
  stats.add(bytes);
  return stats.looksLikeText();
}

}  // namespace

void TextStats::add(std::string_view chunk) {
  if (chunk.empty()) return;
  uint64_t crlf = 0;
  for (size_t at = chunk.find("\r\n"); at != std::string_view::npos; at = chunk.find("\r\n", at + 2)) crlf++;
  const uint64_t control = countBytes(chunk, [](uint8_t c) { return isControl(c); });
  crlf_ += crlf;
  loneCrOrNul_ += countBytes(chunk, [](uint8_t c) { return c == '\r' || c == 0; }) - crlf;
  control_ += control;
  printable_ += countBytes(chunk, [](uint8_t c) { return c != '\r' && c != '\n'; }) - control;
  endsInSubstitute_ = chunk.back() == '\032';
}

bool TextStats::looksLikeText() const {
  // DOS editors end a text file with one Ctrl-Z.
  const uint64_t control = control_ - (endsInSubstitute_ ? 1 : 0);
  return loneCrOrNul_ == 0 && control <= printable_ / 128;
}

bool isTextWithCrlf(std::string_view bytes) { return containsCrlf(bytes) && isText(bytes); }
bool isTextWithoutCr(std::string_view bytes) { return !containsCrlf(bytes) && isText(bytes); }

std::string convertLfToCrlf(std::string_view text) {
  std::string converted;
  while (text.find('\n') != std::string_view::npos) {
    const std::string_view line = takeUntil(text, '\n');
    append(converted, line, line.ends_with('\r') ? "\n" : "\r\n");
  }
  return converted += text;
}

void convertCrlfToLf(std::string& text) {
  size_t kept = 0;
  for (size_t from = 0; from < text.size();) {
    const size_t end = std::min(text.size(), text.find("\r\n", from));
    std::memmove(text.data() + kept, text.data() + from, end - from);
    kept += end - from;
    from = end + 1;
  }
  text.resize(kept);
}

}  // namespace taskdiff
