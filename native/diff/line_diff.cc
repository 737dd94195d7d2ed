#include "diff/line_diff.h"

#include "util/utf8.h"

extern "C" {
#include <xdiff.h>
}
// xdiff.h includes libgit2's internal headers, which define these macros.
#undef min
#undef max

namespace taskdiff {
namespace {

constexpr std::string_view kNoFinalNewline = "\n\\ No newline at end of file\n";

std::string formatRange(uint64_t start, uint64_t count) {
  return count == 1 ? std::to_string(start)
                    : concat(std::to_string(count == 0 ? start - 1 : start), ',', std::to_string(count));
}

std::string_view toStringView(const mmbuffer_t& buffer) { return {buffer.ptr, static_cast<size_t>(buffer.size)}; }

struct HeadingSearch {
  HeadingRule rule = nullptr;
  // No exception may propagate through xdiff's C frames.
  std::exception_ptr failure;
};

// git truncates a heading at a byte count, trims it, and then drops everything from the first invalid UTF-8 sequence.
long findHeading(const char* start, long length, char* buffer, long capacity, void* search) try {
  std::string_view line(start, length);
  if (takeSuffix(line, "\n")) takeSuffix(line, "\r");
  const std::optional<std::string_view> found = static_cast<HeadingSearch*>(search)->rule(line);
  if (!found) return -1;
  const std::string_view cut = found->substr(0, capacity);
  return static_cast<long>(cut.copy(buffer, cut.find_last_not_of(" \t\r\n") + 1));
} catch (...) {
  static_cast<HeadingSearch*>(search)->failure = std::current_exception();
  return 0;
}

std::string_view getValidUtf8Prefix(std::string_view text) {
  std::string_view rest = text;
  while (takeCodePoint(rest)) {
  }
  return text.substr(0, text.size() - rest.size());
}

// With zero context, git does not compare the lines that lie entirely in the equal trailing 1 KiB blocks. A hunk cannot
// slide into them, so this affects the patch.
void trimCommonTail(std::string_view& from, std::string_view& to) {
  constexpr size_t kUnit = 1024;
  const auto equalBytes =
      static_cast<size_t>(std::mismatch(from.rbegin(), from.rend(), to.rbegin(), to.rend()).first - from.rbegin());
  std::string_view shared = from.substr(from.size() - equalBytes / kUnit * kUnit);
  takeUntil(shared, '\n');
  from.remove_suffix(shared.size());
  to.remove_suffix(shared.size());
}

// Receives xdiff's output. Its callbacks must not throw.
struct HunkWriter {
  CappedText* hunks = nullptr;
  bool suppressBlankEmpty = false;
  LineCounts counts;

  static int onChange(long /*fromStart*/, long deleted, long /*toStart*/, long added, void* self) {
    LineCounts& counts = static_cast<HunkWriter*>(self)->counts;
    counts.added += added;
    counts.deleted += deleted;
    return 0;
  }

  static int onHunk(void* self, long fromStart, long fromCount, long toStart, long toCount, const char* heading,
                    long length) try {
    // For an empty range, xdiff has already stepped back a line.
    const auto formatXdiffRange = [](long start, long count) {
      return formatRange(count == 0 ? start + 1 : start, count);
    };
    static_cast<HunkWriter*>(self)->hunks->add(
        concat("@@ -", formatXdiffRange(fromStart, fromCount), " +", formatXdiffRange(toStart, toCount), " @@",
               length > 0 ? " " : "", getValidUtf8Prefix({heading, static_cast<size_t>(length)}), '\n'));
    return 0;
  } catch (const std::bad_alloc&) {
    return -1;
  }

  static int onLine(void* self, mmbuffer_t* parts, int count) try {
    auto& writer = *static_cast<HunkWriter*>(self);
    const std::string_view sign = toStringView(parts[0]);
    writer.counts.added += sign == "+" ? 1 : 0;
    writer.counts.deleted += sign == "-" ? 1 : 0;
    const bool dropSign = writer.suppressBlankEmpty && sign == " " && toStringView(parts[1]) == "\n";
    for (int i = dropSign ? 1 : 0; i < count; i++) writer.hunks->add(toStringView(parts[i]));
    return 0;
  } catch (const std::bad_alloc&) {
    return -1;
  }
};

}  // namespace

LineCounts diffLines(std::string_view from, std::string_view to, const Settings& settings, const LineRules& rules,
                     HeadingRule headings, CappedText* hunks) {
  if (rules.context == 0) trimCommonTail(from, to);
  mmfile_t before{const_cast<char*>(from.data()), static_cast<long>(from.size())};
  mmfile_t after{const_cast<char*>(to.data()), static_cast<long>(to.size())};
  xpparam_t search{};
  if (rules.ignoresWhitespace) search.flags |= XDF_IGNORE_WHITESPACE;
  if (settings.indentHeuristic) search.flags |= XDF_INDENT_HEURISTIC;
  if (settings.algorithm == "patience") search.flags |= XDF_PATIENCE_DIFF;
  if (settings.algorithm == "histogram") search.flags |= XDF_HISTOGRAM_DIFF;
  if (settings.algorithm == "minimal") search.flags |= XDF_NEED_MINIMAL;

  HunkWriter writer{hunks, settings.suppressBlankEmpty};
  xdemitcb_t output{&writer, HunkWriter::onHunk, HunkWriter::onLine};
  HeadingSearch headingSearch{headings};
  xdemitconf_t layout{};
  if (hunks == nullptr) {
    layout.hunk_func = HunkWriter::onChange;
  } else {
    layout.ctxlen = static_cast<long>(rules.context);
    layout.interhunkctxlen = static_cast<long>(settings.interHunkContext);
    layout.flags = XDL_EMIT_FUNCNAMES;
    layout.find_func = findHeading;
    layout.find_func_priv = &headingSearch;
  }
  if (xdl_diff(&before, &after, &search, &layout, &output) != 0)
    throwUnsupported("a file has too many lines to compare");
  if (headingSearch.failure) std::rethrow_exception(headingSearch.failure);
  return writer.counts;
}

uint64_t listLines(const Content& content, char sign, CappedText* hunks) {
  uint64_t lines = 0;
  bool endsInNewline = true;
  content.forEachChunk([&](std::string_view chunk) {
    lines += countBytes(chunk, [](uint8_t c) { return c == '\n'; });
    endsInNewline = chunk.back() == '\n';
    return true;
  });
  if (!endsInNewline) lines++;
  if (hunks == nullptr || lines == 0) return lines;

  hunks->add(
      concat("@@ -", formatRange(1, sign == '-' ? lines : 0), " +", formatRange(1, sign == '+' ? lines : 0), " @@\n"));
  bool atLineStart = true;
  content.forEachChunk([&](std::string_view chunk) {
    while (!chunk.empty() && !hunks->isFull()) {
      const std::string_view line = chunk.substr(0, std::min(chunk.size() - 1, chunk.find('\n')) + 1);
      if (atLineStart) hunks->add({&sign, 1});
      hunks->add(line);
      atLineStart = line.back() == '\n';
      chunk.remove_prefix(line.size());
    }
    return !hunks->isFull();
  });
  if (!atLineStart) hunks->add(kNoFinalNewline);
  return lines;
}

}  // namespace taskdiff
