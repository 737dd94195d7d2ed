// What the manual promises of a repository, its remote and its tasks. It imports nothing from src/.
// Where the manual allows several answers, `checkPrecondition` discards the step that would lead there.
import {
  checkPrecondition,
  collectHistory,
  collectPatchIds,
  type Commit,
  containsCommit,
  copyPaths,
  isMerge,
  isSameTree,
  listChangedPaths,
  listRange,
  selectNewest,
  type Tree,
} from './graph.js';

/** A branch and its working tree. Between steps nothing is staged. */
export interface Checkout {
  /** `main`, or a task's id. */
  name: string;
  head: Commit;
  files: Tree;
}

export interface Task extends Checkout {
  base: Checkout;
  /** Where it forked, or its ancestor at the last `setBase`. Nothing in that history is its change. */
  fork: Commit;
  /** The patches that are its work, oldest first. */
  patchIds: Set<number>;
  /** The base's commits that the agent took in by itself, each with whether a reflog still has it. */
  agentAncestors: Map<Commit, boolean>;
  checkpoints: { key: number; head: Commit; files: Tree; ancestor: Commit }[];
}

export interface Model {
  main: Checkout;
  tasks: Task[];
  /** `main` in the remote repository. */
  remote: Commit;
  /** `origin/main`. */
  upstream: Commit;
  /** `staging/main`, once an agent has pushed to that remote. */
  staging?: Commit;
  /** The former values of `main` and of `origin/main` that their reflogs have. */
  mainReflog: Set<Commit>;
  upstreamReflog: Set<Commit>;
  /** The submodule's commits that no gitlink has named yet. */
  unusedGitlinks: string[];
  lastSerial: number;
}

export function createModel(root: Commit, unusedGitlinks: string[]): Model {
  const main = { name: 'main', head: root, files: root.tree };
  const reflogs = { mainReflog: new Set<Commit>(), upstreamReflog: new Set<Commit>() };
  return { main, tasks: [], remote: root, upstream: root, ...reflogs, unusedGitlinks, lastSerial: 0 };
}

export const getBranchName = ({ name }: Checkout) => (name === 'main' ? name : `task/${name}`);
export const isDirty = ({ head, files }: Checkout) => !isSameTree(head.tree, files);
export const allocateSerial = (model: Model) => ++model.lastSerial;

export const createCommit = (model: Model, tree: Tree, parent: Commit): Commit => ({
  tree,
  parents: [parent],
  patchIds: [allocateSerial(model)],
});

/** Moves the branch, and keeps the uncommitted changes. */
export function moveCheckout(checkout: Checkout, head: Commit) {
  checkout.files = copyPaths(head.tree, checkout.files, listChangedPaths(checkout.head.tree, checkout.files));
  checkout.head = head;
}

export function commitFiles(model: Model, task: Task) {
  task.head = createCommit(model, task.files, task.head);
  task.patchIds.add(task.head.patchIds[0]);
}

export function findTip(model: Model, base: Checkout): Commit {
  const { main, upstream, mainReflog, upstreamReflog } = model;
  if (base !== main || !containsCommit(upstream, main.head)) return base.head;
  const formerValues = listRange(upstream, main.head).filter((commit) => mainReflog.has(commit));
  if (formerValues.length === 0) return upstream;
  // A commit that the upstream was never at may have reached it only after the reset.
  checkPrecondition(formerValues.some((commit) => commit === upstream || upstreamReflog.has(commit)));
  return main.head;
}

export const isBaseDiverged = (model: Model, { base }: Task) =>
  base === model.main && !containsCommit(findTip(model, base), model.upstream);

/** Whether, for each path that differs between `from` and `to`, one of `commits` makes the same change. */
function isChangeAmong(commits: Commit[], from: Commit, to: Commit) {
  const setsPath = ({ tree, parents: [parent] }: Commit, path: string) =>
    tree.get(path) === to.tree.get(path) && parent.tree.get(path) !== tree.get(path);
  return listChangedPaths(from.tree, to.tree).every((path) => commits.some((commit) => setsPath(commit, path)));
}

/** The newest commit of `head`'s history that contains none of the task's work that the tip lacks. */
export function findAncestor(model: Model, task: Task, head = task.head): Commit {
  const tip = findTip(model, task.base);
  const unlandedPatchIds = task.patchIds.difference(collectPatchIds(collectHistory(tip)));
  const ownCommits = new Set<Commit>();
  for (const commit of listRange(head, tip, task.fork))
    if (commit.patchIds.some((id) => unlandedPatchIds.has(id)) || commit.parents.some((each) => ownCommits.has(each)))
      ownCommits.add(commit);
  // After a merge of a rewritten base there are two unrelated candidates.
  const ancestor = selectNewest([...collectHistory(head).difference(ownCommits)]);
  // No commit separates the task's work from somebody else's on top of it.
  checkPrecondition(collectPatchIds(ownCommits).isSubsetOf(task.patchIds));
  // Once the reflog has expired, nothing tells that a commit which the base then drops came from the base.
  const droppedCommits = listRange(ancestor, tip, task.fork);
  checkPrecondition(droppedCommits.every((commit) => task.agentAncestors.get(commit) !== false));

  // git knows a patch by its content alone, so that must not match by coincidence, nor differ after a partial squash.
  const baseCommits = listRange(tip, head);
  for (const commit of ownCommits)
    checkPrecondition(isSameTree(ancestor.tree, commit.tree) || !isChangeAmong(baseCommits, ancestor, commit));
  const squashed = droppedCommits.filter(({ patchIds }) => patchIds.some((id) => task.patchIds.has(id)));
  if (squashed.length > 0 && !isMerge(ancestor) && squashed.includes(ancestor)) {
    const [start] = squashed[0].parents;
    checkPrecondition(!isSameTree(start.tree, ancestor.tree) && isChangeAmong(baseCommits, start, ancestor));
  }
  return ancestor;
}

/** Undefined if a part of the work has landed, and the task has since discarded all of it. */
export function isLanded(model: Model, task: Task): boolean | undefined {
  if (isDirty(task) || !isSameTree(findAncestor(model, task).tree, task.files)) return false;
  const landedPatchIds = task.patchIds.intersection(collectPatchIds(collectHistory(findTip(model, task.base))));
  if (landedPatchIds.size === 0) return false;
  return landedPatchIds.isDisjointFrom(collectPatchIds(listRange(task.head, task.fork))) ? undefined : true;
}
