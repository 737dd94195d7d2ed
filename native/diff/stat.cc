#include "diff/stat.h"

#include <array>

#include "util/failure.h"
#include "util/quoting.h"
#include "util/text.h"
#include "util/utf8.h"

namespace taskdiff {
namespace {

constexpr int64_t kColumns = 80;
// The columns of the spaces and the bar between a line's parts, plus the last column, which stays empty.
constexpr int64_t kFrame = 6;

// Consumes one character and returns its width. Supports only scripts whose widths no Unicode version has changed.
int64_t takeColumns(std::string_view& text) {
  struct Block {
    uint32_t first, last;
    int64_t columns;
  };
  static constexpr auto kBlocks = std::to_array<Block>({
      {0x20, 0x7e, 1},
      {0xae, 0x2ff, 1},
      {0x391, 0x482, 1},
      {0x1e00, 0x1eff, 1},
      {0x3041, 0x3096, 2},
      {0x30a0, 0x30ff, 2},
      {0x4e00, 0x9fa5, 2},
      {0xac00, 0xd7a3, 2},
  });
  const uint32_t code = takeCodePoint(text).value_or(0);
  for (const Block& block : kBlocks) {
    if (code >= block.first && code <= block.last) return block.columns;
  }
  throwUnsupported("a path has a character whose display width is unknown");
}

int64_t measureWidth(std::string_view text) {
  if (std::ranges::all_of(text, [](uint8_t c) { return c < 0x80; })) return std::ssize(text);
  int64_t columns = 0;
  while (!text.empty()) columns += takeColumns(text);
  return columns;
}

// Common leading and trailing directories appear once: `src/{a => b}/main.c`.
std::string formatDisplayName(const StatRow& row, bool quoteNonAscii) {
  std::string quotedTo = quotePath(row.toPath, quoteNonAscii);
  if (row.fromPath == row.toPath) return quotedTo;
  const std::string quotedFrom = quotePath(row.fromPath, quoteNonAscii);
  if (quotedFrom != row.fromPath || quotedTo != row.toPath) return concat(quotedFrom, " => ", quotedTo);

  std::string_view from = row.fromPath;
  std::string_view to = row.toPath;
  const size_t sameStart = std::ranges::mismatch(from, to).in1 - from.begin();
  const std::string_view prefix = from.substr(0, from.substr(0, sameStart).rfind('/') + 1);
  // The prefix's last slash may be the suffix's first.
  const size_t available = std::min(from.size(), to.size()) - prefix.size() + (prefix.empty() ? 0 : 1);
  const size_t sameEnd = std::mismatch(from.rbegin(), from.rend(), to.rbegin(), to.rend()).first - from.rbegin();
  std::string_view suffix = from.substr(from.size() - std::min(sameEnd, available));
  suffix.remove_prefix(std::min(suffix.size(), suffix.find('/')));
  if (prefix.empty() && suffix.empty()) return concat(from, " => ", to);

  for (std::string_view* path : {&from, &to}) {
    path->remove_prefix(prefix.size());
    path->remove_suffix(std::min(path->size(), suffix.size()));
  }
  return concat(prefix, '{', from, " => ", to, '}', suffix);
}

std::string formatSizes(const StatRow& row) {
  return concat(std::to_string(row.deleted), " -> ", std::to_string(row.added), " bytes");
}

struct Layout {
  int64_t name = 0;
  int64_t number = 0;
  int64_t graph = 0;
  int64_t largestChange = 0;

  Layout(const std::vector<StatRow>& rows, const std::vector<std::string>& names, const Settings& settings) {
    for (const std::string& shown : names) name = std::max(name, measureWidth(shown));
    for (const StatRow& row : rows) {
      if (row.isBinary) {
        number = std::ssize(std::string_view("Bin"));
        graph = std::max<int64_t>(graph, std::ssize(formatSizes(row)));
      } else {
        largestChange = std::max(largestChange, static_cast<int64_t>(row.added + row.deleted));
      }
    }
    number = std::max<int64_t>(number, std::ssize(std::to_string(largestChange)));
    graph = std::max(graph, largestChange);
    if (settings.statGraphWidth > 0) graph = std::min(graph, static_cast<int64_t>(settings.statGraphWidth));
    if (settings.statNameWidth > 0) name = std::min(name, static_cast<int64_t>(settings.statNameWidth));

    const int64_t available = kColumns - kFrame - number;
    if (name + graph <= available) return;
    // If the line does not fit, the numbers and the graph get three eighths of it, plus the columns that names do not
    // use.
    graph = std::min(graph, std::max<int64_t>(6, kColumns * 3 / 8 - kFrame - number));
    name = std::min(name, available - graph);
    graph = available - name;
  }

  // A nonzero count gets at least one character.
  [[nodiscard]] int64_t scaleToGraph(int64_t lines) const {
    return lines == 0 ? 0 : 1 + lines * (graph - 1) / largestChange;
  }
};

void appendPadded(std::string& out, std::string_view name, int64_t columns) {
  if (int64_t width = measureWidth(name); width > columns) {
    out += "...";
    columns = std::max<int64_t>(0, columns - 3);
    while (width > columns) width -= takeColumns(name);
    if (const size_t slash = name.find('/'); slash != std::string_view::npos) name.remove_prefix(slash);
  }
  out += name;
  out.append(columns - measureWidth(name), ' ');
}

void appendGraph(std::string& out, const StatRow& row, const Layout& layout) {
  auto plus = static_cast<int64_t>(row.added);
  auto minus = static_cast<int64_t>(row.deleted);
  if (layout.graph <= layout.largestChange) {
    const int64_t marks = std::max<int64_t>(layout.scaleToGraph(plus + minus), plus > 0 && minus > 0 ? 2 : 0);
    const bool fewerAdded = plus < minus;
    plus = fewerAdded ? layout.scaleToGraph(plus) : marks - layout.scaleToGraph(minus);
    minus = marks - plus;
  }
  out.append(plus, '+').append(minus, '-');
}

std::string formatCount(uint64_t count, std::string_view noun) {
  return concat(std::to_string(count), ' ', noun, count == 1 ? "" : "s");
}

}  // namespace

Totals computeTotals(const std::vector<StatRow>& rows) {
  Totals totals{rows.size()};
  for (const StatRow& row : rows) {
    if (row.isBinary) continue;
    totals.added += row.added;
    totals.deleted += row.deleted;
  }
  return totals;
}

std::string renderStat(const std::vector<StatRow>& rows, const Settings& settings) {
  if (rows.empty()) return {};
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const StatRow& row : rows) names.push_back(formatDisplayName(row, settings.quotePath));
  const Layout layout(rows, names, settings);

  std::string out;
  for (size_t i = 0; i < rows.size(); i++) {
    const StatRow& row = rows[i];
    const std::string number = row.isBinary ? "Bin" : std::to_string(row.added + row.deleted);
    out += ' ';
    appendPadded(out, names[i], layout.name);
    append(out, " | ", std::string(layout.number - number.size(), ' '), number);
    if (row.added + row.deleted > 0) {
      out += ' ';
      row.isBinary ? append(out, formatSizes(row)) : appendGraph(out, row, layout);
    }
    out += '\n';
  }

  const Totals totals = computeTotals(rows);
  append(out, ' ', formatCount(totals.files, "file"), " changed");
  if (totals.added > 0 || totals.deleted == 0) append(out, ", ", formatCount(totals.added, "insertion"), "(+)");
  if (totals.deleted > 0 || totals.added == 0) append(out, ", ", formatCount(totals.deleted, "deletion"), "(-)");
  return out + '\n';
}

}  // namespace taskdiff
