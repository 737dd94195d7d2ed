#include "diff/binary_patch.h"

#include <zlib.h>

#include <algorithm>
#include <array>

namespace taskdiff {
namespace {

constexpr std::string_view kBase85Digits =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
// A line starts with the letter that encodes its byte count.
constexpr std::string_view kLengthLetters = kBase85Digits.substr(10, 52);
constexpr size_t kMaxCopySize = 0xffffff;
constexpr size_t kMaxInsertSize = 0x7f;

std::string compressBytes(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string out(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(),
                Z_BEST_SPEED) != Z_OK) {
    throwFailed("cannot compress a binary patch: out of memory");
  }
  out.resize(size);
  return out;
}

// Each group of four bytes, zero-padded, becomes five base-85 digits.
std::string encodeLine(std::string_view bytes) {
  std::string line(1, kLengthLetters[bytes.size() - 1]);
  for (size_t start = 0; start < bytes.size(); start += 4) {
    uint32_t word = 0;
    for (size_t i = start; i < start + 4; i++)
      word = word << 8 | (i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0);
    std::array<char, 5> digits{};
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit, word /= kBase85Digits.size())
      *digit = kBase85Digits[word % kBase85Digits.size()];
    line.append(digits.data(), digits.size());
  }
  return line += '\n';
}

void appendSize(std::string& delta, size_t size) {
  for (; size > 0x7f; size >>= 7) delta += static_cast<char>(size | 0x80);
  delta += static_cast<char>(size);
}

void appendCopy(std::string& delta, size_t start, size_t end) {
  for (; start < end; start += kMaxCopySize) {
    // This opcode is followed by four bytes of offset and three of size, little-endian.
    delta += '\xff';
    const uint64_t operands = start | uint64_t{std::min(kMaxCopySize, end - start)} << 32;
    for (int shift = 0; shift < 56; shift += 8) delta += static_cast<char>(operands >> shift);
  }
}

// Returns a delta, as in gitformat-pack(5), that copies the common prefix and suffix of `from` and `to`, so that one
// small edit of a large file stays small. Returns an empty string if they have too little in common.
std::string computeDelta(std::string_view from, std::string_view to) {
  const size_t head = std::ranges::mismatch(from, to).in1 - from.begin();
  const std::string_view fromRest = from.substr(head);
  const std::string_view toRest = to.substr(head);
  const size_t tail =
      std::mismatch(fromRest.rbegin(), fromRest.rend(), toRest.rbegin(), toRest.rend()).first - fromRest.rbegin();
  std::string delta;
  if (head + tail <= std::max(kMaxInsertSize, to.size() / 16)) return delta;

  appendSize(delta, from.size());
  appendSize(delta, to.size());
  appendCopy(delta, 0, head);
  const std::string_view middle = toRest.substr(0, toRest.size() - tail);
  for (size_t start = 0; start < middle.size(); start += kMaxInsertSize) {
    const std::string_view chunk = middle.substr(start, kMaxInsertSize);
    append(delta, static_cast<char>(chunk.size()), chunk);
  }
  appendCopy(delta, from.size() - tail, from.size());
  return delta;
}

void writeDirection(CappedText& out, std::string_view source, std::string_view result) {
  if (out.isFull()) return;
  const std::string delta = computeDelta(source, result);
  const std::string_view payload = delta.empty() ? result : delta;
  out.add(concat(delta.empty() ? "literal " : "delta ", std::to_string(payload.size()), '\n'));
  const std::string bytes = compressBytes(payload);
  for (size_t start = 0; start < bytes.size() && !out.isFull(); start += kLengthLetters.size())
    out.add(encodeLine(std::string_view(bytes).substr(start, kLengthLetters.size())));
  out.add("\n");
}

}  // namespace

void writeBinaryPatch(CappedText& out, std::string_view from, std::string_view to) {
  out.add("GIT binary patch\n");
  writeDirection(out, from, to);
  writeDirection(out, to, from);
}

}  // namespace taskdiff
