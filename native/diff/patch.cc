#include "diff/patch.h"

#include "util/quoting.h"

namespace taskdiff {
namespace {

// What follows one `diff --git` line. A type change has two.
struct Section {
  Version from;
  Version to;
  bool isBinary = false;
  const std::optional<CappedText>& hunks;
};

void appendModes(std::string& out, const Section& section) {
  if (section.from.mode == section.to.mode) return;
  if (section.from.mode == 0) {
    append(out, "new file mode ", formatMode(section.to.mode), '\n');
  } else if (section.to.mode == 0) {
    append(out, "deleted file mode ", formatMode(section.from.mode), '\n');
  } else {
    append(out, "old mode ", formatMode(section.from.mode), "\nnew mode ", formatMode(section.to.mode), '\n');
  }
}

void appendMove(std::string& out, const Change& change, const Settings& settings) {
  const char* verb = change.status == Status::Renamed ? "rename" : "copy";
  append(out, "similarity index ", std::to_string(change.similarityPercent), "%\n");
  append(out, verb, " from ", quotePath(change.from.path, settings.quotePath), '\n');
  append(out, verb, " to ", quotePath(change.to.path, settings.quotePath), '\n');
}

// The tab tells patch(1) where a name with a space ends.
const char* getLabelEnding(std::string_view label) { return label.find(' ') == std::string_view::npos ? "\n" : "\t\n"; }

void writeSection(CappedText& out, const Change& change, const Section& section, const Settings& settings,
                  const Abbreviate& abbreviate) {
  const std::string fromName = quotePath("a/" + change.from.path, settings.quotePath);
  const std::string toName = quotePath("b/" + change.to.path, settings.quotePath);
  const std::string_view fromLabel = section.from.mode != 0 ? std::string_view(fromName) : "/dev/null";
  const std::string_view toLabel = section.to.mode != 0 ? std::string_view(toName) : "/dev/null";

  std::string header = concat("diff --git ", fromName, ' ', toName, '\n');
  appendModes(header, section);
  if (change.movesContent()) appendMove(header, change, settings);
  const bool isBinaryPatch = section.isBinary && change.comparison->forApply;
  if (section.from.id != section.to.id) {
    // git applies a binary patch only if it names both blobs in full.
    const auto formatId = [&](ObjectId id) {
      // The null id of an absent side has no algorithm yet.
      id.algorithm = settings.hashAlgorithm;
      return isBinaryPatch ? id.toHex() : abbreviate(id);
    };
    append(header, "index ", formatId(section.from.id), "..", formatId(section.to.id));
    if (section.from.mode == section.to.mode) append(header, ' ', formatMode(section.to.mode));
    header += '\n';
    const bool addsOrDeletesEmptyFile =
        (section.from.mode == 0 && section.to.id == getEmptyBlobId(settings.hashAlgorithm)) ||
        (section.to.mode == 0 && section.from.id == getEmptyBlobId(settings.hashAlgorithm));
    if (section.isBinary && !isBinaryPatch && !addsOrDeletesEmptyFile)
      append(header, "Binary files ", fromLabel, " and ", toLabel, " differ\n");
  }
  const std::string_view hunks = section.hunks ? section.hunks->getText() : std::string_view{};
  if (!hunks.empty() && !isBinaryPatch)
    append(header, "--- ", fromLabel, getLabelEnding(fromLabel), "+++ ", toLabel, getLabelEnding(toLabel));
  out.add(header);
  out.add(hunks);
}

}  // namespace

void writePatch(CappedText& out, const Change& change, const Settings& settings, const Abbreviate& abbreviate) {
  const Comparison& found = *change.comparison;
  if (change.changesType()) {
    writeSection(out, change, {change.from.version, {}, found.fromBinary, found.hunks}, settings, abbreviate);
    writeSection(out, change, {{}, change.to.version, found.toBinary, found.addingHunks}, settings, abbreviate);
  } else {
    writeSection(out, change, {change.from.version, change.to.version, found.isBinary(), found.hunks}, settings,
                 abbreviate);
  }
}

}  // namespace taskdiff
