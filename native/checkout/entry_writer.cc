#include "checkout/entry_writer.h"

#include "filter/line_endings.h"
#include "index/valid_path.h"
#include "platform/file_writing.h"
#include "platform/parallel.h"
#include "scan/directory.h"

namespace taskdiff {
namespace {

class Planner {
 public:
  Planner(JobContext& context, const Index& index)
      : context_(context), index_(index), conversions_(index.getEntries().size()) {}

  std::vector<Conversion> run(const IndexTree& root) {
    globalRules_.refresh(context_.job, context_.settings);
    planTree(root, globalRules_.getLowPriorityLayers());
    return std::move(conversions_);
  }

 private:
  void planTree(const IndexTree& tree, std::vector<AttributeLayer> layers) {
    if (tree.hasDuplicateName())
      throwFailed(concat("invalid tree: duplicate name in the directory of '", tree.entries.front().path, "'"));
    std::optional<AttributeRules> own;
    const IndexEntry* rulesFile = index_.find(concat(tree.getPrefix(), kAttributesFile));
    if (rulesFile != nullptr && rulesFile->version.mode != kGitlinkMode) {
      const Object rules = context_.readBlob(rulesFile->version.id);
      // git skips a byte-order mark in a file on disk but not in a blob, so the first rule applies only after the
      // checkout.
      if (rules.getContent().starts_with(kByteOrderMark))
        throwUnsupported(concat(rulesFile->path, " starts with a byte-order mark"));
      layers.push_back({&own.emplace(rules.getContent()), tree.prefixLength});
    }
    std::vector<AttributeLayer> all = layers;
    globalRules_.appendHighPriorityLayers(all);

    for (const IndexEntry* entry : tree.listFiles()) planFile(*entry, all);
    parallelFor(
        context_.job, tree.subtrees.size(), [&](size_t i) { planTree(tree.subtrees[i], layers); },
        tree.chooseThreadCount());
  }

  void planFile(const IndexEntry& entry, const std::vector<AttributeLayer>& layers) {
    if (!isValidPath(entry.path, entry.version.mode == kLinkMode, context_.settings.protectNtfs,
                     context_.settings.protectHfs)) {
      throwFailed(concat("invalid path '", entry.path, "'"));
    }
    if (!isRegular(entry.version.mode)) return;
    const Attributes attributes = resolveAttributes(layers, std::string(entry.path), context_.settings);
    if (attributes.gitOnlyConversion != nullptr)
      throwUnsupported(concat(entry.path, " has the attribute ", attributes.gitOnlyConversion));
    conversions_[&entry - index_.getEntries().data()] = {attributes.lineEndings, attributes.checksOutCrlf};
  }

  JobContext& context_;
  const Index& index_;
  GlobalRules globalRules_;
  std::vector<Conversion> conversions_;
};

}  // namespace

std::vector<Conversion> planEntries(JobContext& context, const Index& index, const IndexTree& tree) {
  return Planner(context, index).run(tree);
}

WrittenEntry writeEntry(JobContext& context, const Version& version, const Conversion& conversion,
                        const DirectoryHandle& directory, const std::string& name,
                        std::optional<std::string_view> content) {
  if (version.mode == kGitlinkMode) {
    createDirectory(directory, name);
    return {statAt(directory, name.c_str())};
  }
  const Object blob = content ? Object{} : context.readBlob(version.id);
  const std::string_view stored = content ? *content : blob.getContent();

  const bool roundTrips = conversion.lineEndings == LineEndings::Keep || !containsCrlf(stored);
  if (version.mode == kLinkMode && context.settings.symlinks) {
    createSymlink(directory, name, std::string(stored));
    return {statAt(directory, name.c_str()), roundTrips};
  }
  const bool converts =
      conversion.toCrlf && (conversion.lineEndings == LineEndings::Convert || isTextWithoutCr(stored));
  NewFile file(directory, name, version.mode == kExecutableMode ? 0777 : 0666);
  file.writeAt(converts ? convertLfToCrlf(stored) : stored, 0);
  return {file.close(), roundTrips};
}

}  // namespace taskdiff
