#include "jobs/included_files.h"

#include "platform/parallel.h"

namespace taskdiff {
namespace {

// Pooled worktrees, and worktrees that are being removed, have this prefix and may have no `.git`.
constexpr std::string_view kOwnPrefix = ".taskdiff-";

// The ignore rules of one working tree that apply in a directory.
struct IgnoreStack {
  struct Layer {
    std::shared_ptr<const IgnoreRules> rules;
    size_t prefixLength;
  };
  std::vector<Layer> layers;
  // True inside an ignored directory, where no negated pattern applies.
  bool coversAll = false;
};

struct WalkState {
  std::string prefix;
  bool isIncluded = false;
  IgnoreStack sourceRules;
  IgnoreStack targetRules;
};

class IncludedFileFinder {
 public:
  IncludedFileFinder(WorktreeCache& worktree, JobContext& context, std::string_view rules, const std::string& target)
      : context_(context),
        index_(*worktree.refreshIndex(context)),
        globalRules_(worktree.globalRules),
        rules_(rules),
        target_(openDirectory(kCurrentDirectory, target.c_str(), Links::Follow)) {
    if (!target_) throwFailed(concat("cannot open the directory ", target, ": it no longer exists"));
    worktree.globalRules.refresh(context.job, context.settings);
  }

  std::string run() {
    parallelWalk(context_.job, WalkState{},
                 [&](const WalkState& state, std::vector<WalkState>& more) { visitDirectory(state, more); });
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool isIgnored(const IgnoreStack& tree, const std::string& path, bool isDirectory) const {
    if (tree.coversAll) return true;
    const auto matchRules = [&](const IgnoreRules* rules, size_t prefixLength) -> std::optional<bool> {
      if (rules == nullptr) return std::nullopt;
      return rules->isIgnored(std::string_view(path).substr(prefixLength), getBaseName(path), isDirectory,
                              context_.settings.ignoreCase);
    };
    for (auto layer = tree.layers.rbegin(); layer != tree.layers.rend(); ++layer) {
      if (const auto result = matchRules(layer->rules.get(), layer->prefixLength)) return *result;
    }
    for (auto file = globalRules_.ignore.rbegin(); file != globalRules_.ignore.rend(); ++file) {
      if (const auto result = matchRules(file->getRules(), 0)) return *result;
    }
    return false;
  }

  [[nodiscard]] bool isIncludedPath(const WalkState& state, const std::string& path, bool isDirectory) const {
    return state.isIncluded ||
           rules_.isIgnored(path, getBaseName(path), isDirectory, context_.settings.ignoreCase).value_or(false);
  }

  [[nodiscard]] bool shouldCopy(const WalkState& state, const std::string& path) const {
    return isIncludedPath(state, path, false) && isIgnored(state.sourceRules, path, false) &&
           isIgnored(state.targetRules, path, false) && index_.find(path) == nullptr;
  }

  // Returns whether `root` has an ignore file in the directory `prefix`.
  bool addLayer(IgnoreStack& tree, const DirectoryHandle& root, const std::string& prefix) const {
    RuleFile<IgnoreRules> file;
    if (tree.coversAll || !file.refresh(context_.job, root, (prefix + kIgnoreFile).c_str(), Links::NoFollow))
      return false;
    tree.layers.push_back({std::make_shared<IgnoreRules>(file.getText()), prefix.size()});
    return true;
  }

  void readRules(WalkState& state, bool hasOwnFile) const {
    if (hasOwnFile) addLayer(state.sourceRules, context_.getRootHandle(), state.prefix);
    if (addLayer(state.targetRules, target_, state.prefix) || !hasOwnFile) return;
    // A directory that ignores itself, as husky's does, is ignored in the target too once its ignore file is copied.
    if (addLayer(state.targetRules, context_.getRootHandle(), state.prefix) &&
        !shouldCopy(state, state.prefix + kIgnoreFile))
      state.targetRules.layers.pop_back();
  }

  void visitDirectory(WalkState state, std::vector<WalkState>& more) {
    std::vector<std::pair<std::string, bool>> entries;
    bool hasDotGit = false;
    bool hasIgnoreFile = false;
    try {
      const DirectoryHandle handle = openDirectory(context_.getRootHandle(), concat("./", state.prefix).c_str());
      if (!handle) return;
      context_.job.directoriesListed++;
      listDirectory(handle, [&](std::string_view name, bool isDirectory) {
        hasDotGit |= name == ".git";
        hasIgnoreFile |= name == kIgnoreFile;
        if (name != ".git" && !name.starts_with(kOwnPrefix))
          entries.emplace_back(concat(state.prefix, name), isDirectory);
      });
    } catch (const Failure& failure) {
      // An unreadable directory, such as a container's data, is an error only if the rules include it.
      if (state.isIncluded) throwFailed(concat("cannot copy ", state.prefix, ": ", failure.what()));
      return;
    }
    if (hasDotGit && !state.prefix.empty()) {
      if (!state.isIncluded || index_.find(state.prefix.substr(0, state.prefix.size() - 1)) != nullptr) return;
      const std::lock_guard lock(mutex_);
      append(found_, state.prefix, '\0');
      return;
    }
    readRules(state, hasIgnoreFile);

    std::string paths;
    for (const auto& [path, isDirectory] : entries) {
      if (!isDirectory) {
        if (shouldCopy(state, path)) append(paths, path, '\0');
      } else if (const bool isIncluded = isIncludedPath(state, path, true);
                 isIncluded || rules_.mayMatchBelow(path + '/')) {
        more.push_back({path + '/', isIncluded, getSubdirectoryRules(state.sourceRules, path),
                        getSubdirectoryRules(state.targetRules, path)});
      }
    }
    const std::lock_guard lock(mutex_);
    found_ += paths;
  }

  [[nodiscard]] IgnoreStack getSubdirectoryRules(const IgnoreStack& tree, const std::string& directory) const {
    return isIgnored(tree, directory, true) ? IgnoreStack{.coversAll = true} : tree;
  }

  JobContext& context_;
  const Index& index_;
  const GlobalRules& globalRules_;
  const IgnoreRules rules_;
  const DirectoryHandle target_;
  std::mutex mutex_;
  std::string found_;
};

}  // namespace

std::string listIncluded(WorktreeCache& worktree, JobContext& context, std::string_view rules,
                         const std::string& target) {
  if (!context.settings.compositions.empty() &&
      std::ranges::any_of(rules, [](char byte) { return (byte & 0x80) != 0; }))
    throwUnsupported("a pattern may name a file in another Unicode form");
  return IncludedFileFinder(worktree, context, rules, target).run();
}

}  // namespace taskdiff
