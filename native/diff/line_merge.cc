#include "diff/line_merge.h"

#include <array>
#include <memory>

#include "util/failure.h"

extern "C" {
#include <xdiff.h>
}

namespace taskdiff {

std::optional<std::string> mergeLines(std::string_view ancestor, std::string_view one, std::string_view other,
                                      LineMergeOptions options) {
  // Indexed by DiffAlgorithm.
  constexpr std::array kAlgorithmFlags{0, XDF_NEED_MINIMAL, XDF_PATIENCE_DIFF, XDF_HISTOGRAM_DIFF};
  const auto toXdiffFile = [](std::string_view text) {
    return mmfile_t{const_cast<char*>(text.data()), static_cast<long>(text.size())};
  };
  mmfile_t ancestorFile = toXdiffFile(ancestor);
  mmfile_t oneFile = toXdiffFile(one);
  mmfile_t otherFile = toXdiffFile(other);
  xmparam_t rules{};
  rules.xpp.flags = kAlgorithmFlags.at(static_cast<size_t>(options.algorithm));
  rules.level = XDL_MERGE_ZEALOUS;
  rules.style = options.style == ConflictStyle::Diff3 ? XDL_MERGE_DIFF3 : 0;

  mmbuffer_t merged{};
  const int conflicts = xdl_merge(&ancestorFile, &oneFile, &otherFile, &rules, &merged);
  const std::unique_ptr<char, void (*)(void*)> owner(merged.ptr, git__free);
  if (conflicts < 0) throwUnsupported("a file has too many lines to merge");
  if (conflicts > 0) return std::nullopt;
  return merged.size == 0 ? std::string() : std::string(merged.ptr, merged.size);
}

}  // namespace taskdiff
