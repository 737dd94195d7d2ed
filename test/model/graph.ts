// Trees and commits as plain data. Each file has one line that is written only once, so no rename is ever detected,
// and a three-way merge conflicts exactly where both sides change one path in different ways.

/** From path to content. The content of `SUBMODULE_PATH` is a commit id. */
export type Tree = ReadonlyMap<string, string>;
export const SUBMODULE_PATH = 'lib';

export interface Commit {
  tree: Tree;
  parents: Commit[];
  /** The original commits whose patches this one carries. A rebase or a squash keeps them, and a merge has none. */
  patchIds: number[];
  /** The real commit's id, once a ref has been seen at it. */
  id?: string;
}

export class UnmetPrecondition extends Error {}

/** Discards the step that is being planned unless `condition` holds. */
export function checkPrecondition(condition: unknown): asserts condition {
  if (!condition) throw new UnmetPrecondition();
}

export const listChangedPaths = (from: Tree, to: Tree) =>
  [...new Set([...from.keys(), ...to.keys()])].filter((path) => from.get(path) !== to.get(path)).sort();

export const isSameTree = (one: Tree, other: Tree) => listChangedPaths(one, other).length === 0;

/** `tree`, with the state that `source` has at each of `paths`. */
export function copyPaths(tree: Tree, source: Tree, paths: string[]): Tree {
  const result = new Map(tree);
  for (const path of paths)
    if (source.has(path)) result.set(path, source.get(path));
    else result.delete(path);
  return result;
}

export function mergeTrees(ancestor: Tree, ours: Tree, theirs: Tree) {
  const paths = listChangedPaths(ancestor, theirs);
  const conflicts = paths.filter((path) => ![ancestor.get(path), theirs.get(path)].includes(ours.get(path)));
  return { tree: copyPaths(ours, theirs, paths), conflicts };
}

/** `heads` and their ancestors, parents first. */
export function collectHistory(...heads: Commit[]): Set<Commit> {
  const history = new Set<Commit>();
  function visitCommit(commit: Commit) {
    if (history.has(commit)) return;
    commit.parents.forEach(visitCommit);
    history.add(commit);
  }
  heads.forEach(visitCommit);
  return history;
}

export const containsCommit = (head: Commit, commit: Commit) => collectHistory(head).has(commit);

/** As `git rev-list --reverse --topo-order <head> --not <excluded>`. */
export const listRange = (head: Commit, ...excluded: Commit[]) => [
  ...collectHistory(head).difference(collectHistory(...excluded)),
];

export const collectPatchIds = (commits: Iterable<Commit>) => new Set([...commits].flatMap(({ patchIds }) => patchIds));

/** The one of `commits` that contains all the others, which is assumed to exist. They are ordered parents first. */
export function selectNewest(commits: Commit[]): Commit {
  const newest = commits.at(-1);
  checkPrecondition(collectHistory(newest).isSupersetOf(new Set(commits)));
  return newest;
}

export const findMergeBase = (one: Commit, other: Commit) =>
  selectNewest([...collectHistory(one).intersection(collectHistory(other))]);

export const isMerge = ({ parents }: Commit) => parents.length > 1;

/** One commit on `parent` that carries the patches of `commits`. */
export const squashCommits = (commits: Commit[], tree: Tree, parent: Commit): Commit => ({
  tree,
  parents: [parent],
  patchIds: [...collectPatchIds(commits)],
});

function formatPatch({ tree, parents: [parent] }: Commit) {
  const paths = listChangedPaths(parent.tree, tree);
  return JSON.stringify(paths.map((path) => [path, parent.tree.get(path), tree.get(path)]));
}

/** As `git rebase --onto <onto>` of `commits`. It stops at the first conflict. */
export function replayCommits(commits: Commit[], onto: Commit): { head: Commit; conflicts: string[] } {
  const picks = commits.filter((commit) => !isMerge(commit));
  // git alone decides the order of commits on parallel branches.
  checkPrecondition(picks.every((commit, index) => index === 0 || containsCommit(commit, picks[index - 1])));
  const upstreamCommits = listRange(onto, ...commits).filter(({ parents }) => parents.length === 1);
  const upstreamPatches = new Set(upstreamCommits.map(formatPatch));
  let head = onto;
  for (const commit of picks) {
    if (upstreamPatches.has(formatPatch(commit))) continue;
    const { tree, conflicts } = mergeTrees(commit.parents[0].tree, head.tree, commit.tree);
    if (conflicts.length > 0) return { head, conflicts };
    if (commit.parents[0] === head) head = commit;
    else if (!isSameTree(tree, head.tree)) head = squashCommits([commit], tree, head);
  }
  return { head, conflicts: [] };
}
