#include "scan/precompose.h"

#include "util/utf8.h"

namespace taskdiff {
namespace {

// Unicode composes Hangul syllables arithmetically: a leading consonant, a vowel, and an optional trailing consonant.
constexpr uint32_t kFirstSyllable = 0xac00;
constexpr uint32_t kFirstLead = 0x1100;
constexpr uint32_t kFirstVowel = 0x1161;
constexpr uint32_t kFirstTail = 0x11a8;
constexpr uint32_t kLeads = 19;
constexpr uint32_t kVowels = 21;
constexpr uint32_t kTails = 27;
constexpr uint32_t kEndings = kTails + 1;

std::optional<uint32_t> composePair(uint32_t base, uint32_t mark, const Compositions& compositions) {
  if (base - kFirstLead < kLeads && mark - kFirstVowel < kVowels)
    return kFirstSyllable + ((base - kFirstLead) * kVowels + mark - kFirstVowel) * kEndings;
  const uint32_t syllable = base - kFirstSyllable;
  if (syllable < kLeads * kVowels * kEndings && syllable % kEndings == 0 && mark - kFirstTail < kTails)
    return base + 1 + mark - kFirstTail;
  const auto found = compositions.find({base, mark});
  return found != compositions.end() ? std::optional(found->second) : std::nullopt;
}

// Every composed character takes two or three bytes.
void appendComposed(std::string& out, uint32_t code) {
  const bool isLong = code >= 0x800;
  if (isLong) out += static_cast<char>(0xe0 | code >> 12);
  out += static_cast<char>((isLong ? 0x80 : 0xc0) | (code >> 6 & 0x3f));
  out += static_cast<char>(0x80 | (code & 0x3f));
}

}  // namespace

std::string precomposeName(std::string_view name, const Compositions& compositions) {
  std::string out;
  uint32_t last = 0;
  size_t lastStart = 0;
  for (std::string_view rest = name; !rest.empty();) {
    const std::string_view before = rest;
    const std::optional<uint32_t> code = takeCodePoint(rest);
    if (!code) return std::string(name);
    if (const auto joined = *code < 0x80 ? std::nullopt : composePair(last, *code, compositions)) {
      last = *joined;
      out.resize(lastStart);
      appendComposed(out, last);
    } else {
      last = *code;
      lastStart = out.size();
      out += before.substr(0, before.size() - rest.size());
    }
  }
  return out;
}

}  // namespace taskdiff
