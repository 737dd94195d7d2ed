#include "diff/change.h"

namespace taskdiff {
namespace {

void setStatus(Change& change) {
  if (!change.from.exists()) change.status = Status::Added;
  if (!change.to.exists()) change.status = Status::Deleted;
}

}  // namespace

void addChange(std::vector<Change>& changes, const Version& from, Side to) {
  Change change{{to.path, from}, std::move(to)};
  setStatus(change);
  if (!change.isKnownUnchanged()) changes.push_back(std::move(change));
}

void reverseChanges(std::vector<Change>& changes) {
  for (Change& change : changes) {
    std::swap(change.from, change.to);
    setStatus(change);
  }
}

}  // namespace taskdiff
