// libFuzzer targets for every parser in the addon. TASKDIFF_FUZZ names the one to run.
#include <zlib.h>

#include <cstdlib>
#include <map>

#include "diff/hunk_headings.h"
#include "diff/stat.h"
#include "filter/attribute_rules.h"
#include "filter/ignore_rules.h"
#include "filter/line_endings.h"
#include "index/index_tree.h"
#include "index/valid_path.h"
#include "odb/abbreviator.h"
#include "util/quoting.h"
#include "util/text.h"
#include "util/utf8.h"

namespace taskdiff {
namespace {

constexpr HashAlgorithm kAlgorithm = HashAlgorithm::Sha1;

void assertTrue(bool condition) {
  if (!condition) std::abort();
}

void fuzzIndex(std::string_view input) {
  const std::shared_ptr<Index> index = parseIndex(kAlgorithm, input);
  for (const IndexEntry& entry : index->getEntries()) assertTrue(index->find(entry.path) == &entry);
  const Job job;
  assertTrue(IndexTree::fromIndex(job, *index).entries.size() == index->getEntries().size());
}

// Trees, and the two kinds of pack index.
void fuzzObjects(std::string_view input) {
  if (input.starts_with("\377tOc"))
    return assertTrue(readPackIndexIds(kAlgorithm, input).size() % getHashSize(kAlgorithm) == 0);
  if (input.starts_with("MIDX"))
    return assertTrue(summarizeMultiPackIndex(input).indexNames.size() <= input.size() * 256);
  std::string written;
  const std::vector<TreeEntry> entries = parseTree(kAlgorithm, input);
  for (const TreeEntry& entry : entries) appendTreeEntry(written, entry);
  assertTrue(parseTree(kAlgorithm, written).size() == entries.size());
}

// `inflate_fast` needs 16 bytes of input, so with a smaller `step` only zlib's own code runs.
std::pair<int, std::string> inflateInSteps(std::string_view input, size_t step) {
  std::string out(size_t{1} << 16, '\0');
  z_stream stream{.next_out = reinterpret_cast<Bytef*>(out.data()), .avail_out = static_cast<uInt>(out.size())};
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    std::string chunk(input.substr(stream.total_in, step));
    stream.next_in = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_in = chunk.size();
    status = inflate(&stream, Z_NO_FLUSH);
  }
  out.resize(stream.total_out);
  inflateEnd(&stream);
  return {status, out};
}

void fuzzInflate(std::string_view input) {
  const auto plain = inflateInSteps(input, 15);
  assertTrue(inflateInSteps(input, 40) == plain && inflateInSteps(input, input.size()) == plain);
}

// The first line is a path, and the rest is an ignore file and an attributes file.
void fuzzRules(std::string_view input) {
  const std::string path(takeRuleLine(input));
  const AttributeRules attributes(input);
  const Attributes found = resolveAttributes({{&attributes, 0}}, path, {});
  assertTrue(!found.checksOutCrlf || found.lineEndings != LineEndings::Keep);
  const std::optional<bool> asFile = IgnoreRules(input).isIgnored(path, getBaseName(path), false);
  assertTrue(!asFile || IgnoreRules(input).isIgnored(path, getBaseName(path), true));
}

// Fuzzes every function that parses a path or a line.
void fuzzText(std::string_view input) {
  const std::string quoted = quotePath(input, true);
  std::string_view rest = quoted;
  assertTrue(quoted == input || takeQuoted(rest) == input);
  rest = input;
  while (takeQuoted(rest) || takeCodePoint(rest)) {
  }
  assertTrue(!isValidPath(input, true, true) || isValidPath(input, false, false));
  if (const auto id = ObjectId::fromHex(input)) assertTrue(ObjectId::fromHex(id->toHex()) == id);

  std::string converted = convertLfToCrlf(input);
  convertCrlfToLf(converted);
  assertTrue(!isTextWithoutCr(input) || converted == input);
  for (const char* driver : {"bash", "cpp", "csharp", "css", "dts", "elixir", "golang", "html", "java", "kotlin",
                             "markdown", "perl", "php", "python", "ruby", "rust"}) {
    assertTrue(findBuiltInHeadingRule(driver).value_or(matchDefaultHeading)(input).value_or("").size() <= input.size());
  }
  const std::string_view from = takeUntil(input, '\n');
  assertTrue(
      !renderStat({{from, input, false, from.size(), input.size()}}, {.quotePath = from.size() % 2 == 0}).empty());
}

}  // namespace
}  // namespace taskdiff

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace taskdiff;
  static const auto target = std::map<std::string, void (*)(std::string_view)>{
      {"index", fuzzIndex},
      {"inflate", fuzzInflate},
      {"objects", fuzzObjects},
      {"rules", fuzzRules},
      {"text", fuzzText}}.at(std::getenv("TASKDIFF_FUZZ"));
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): declining is a right answer.
  }
  return 0;
}
