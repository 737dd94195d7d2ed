// A checkpoint's files include the base's files as of its ancestor. Restoring them literally after an update would
// revert the base's newer commits, so the checkpoint's change is applied to the task's present ancestor.
import { encodePath } from '../../platform/byte-paths.js';
import { TaskdiffError } from '../../util/errors.js';
import { findDiffBase } from '../diff/diff-base.js';
import { isGitlink } from '../../repository/entry.js';
import { writeEditedTree } from '../../backends/edit-tree.js';
import { getResultingEntry } from '../../repository/checkout-backend.js';
import { formatCommit } from '../../git/commit-text.js';
import { OWN_IDENTITIES } from '../../git/identity.js';
import { readMergeHeads } from '../../git/merge-heads.js';
import { listCommittedChanges, mergeCommits } from '../diff/merge-commits.js';
import { isAncestor } from '../../repository/history.js';
import { readWorktreeRecord } from '../project/current-record.js';
import { coversPath, parsePathSet } from '../../platform/path-set.js';
import type { CheckpointState } from '../../storage/checkpoint-format.js';
import type { WorktreeCheckpointContext } from './context.js';

/** From the ancestor of the commit to restore, to the task's present ancestor. */
export interface AncestorMove {
  from: string;
  to: string;
}

/** Undefined if `commit`, whose `state` is absent unless it is a checkpoint, is to be restored literally. */
export async function findAncestorMove(
  { call, repository }: WorktreeCheckpointContext,
  commit: string,
  state?: CheckpointState,
): Promise<AncestorMove | undefined> {
  const { history, refs } = repository;
  const [record, { commit: presentHead }] = await Promise.all([
    readWorktreeRecord(call, repository),
    refs.readHead(call),
  ]);
  const head = state ? state.head : commit;
  if (!record?.base || head === null || presentHead === null) return undefined;
  const presentMergeHeads = readMergeHeads(repository);
  // Earlier releases did not store `mergeHeads`.
  const merged = state?.mergeHeads ?? (state?.operation === 'merge' && head === presentHead ? presentMergeHeads : []);
  if (head === presentHead && merged.join() === presentMergeHeads.join()) return undefined;
  const containsCommit = (newer: string, older: string): Promise<boolean> => isAncestor(call, history, older, newer);
  if (!state) {
    const fork = record.fork && (await history.resolveCommit(call, record.fork));
    if (!fork || !(await containsCommit(commit, fork))) return undefined;
  }

  const present = await findDiffBase(call, repository, record.base, { countsMerge: true }).catch((error: unknown) => {
    // A task whose base is gone has no ancestor, and must still be restorable.
    if (!(error instanceof TaskdiffError) || error.code !== 'not_found') throw error;
  });
  if (!present) return undefined;
  const to = present.commit;
  let from = (await findDiffBase(call, repository, record.base, { head })).commit;
  if (from !== to && !(await containsCommit(head, from))) return undefined;
  for (const mergeHead of merged) {
    const candidate = (await findDiffBase(call, repository, record.base, { head: mergeHead })).commit;
    if ((await containsCommit(mergeHead, candidate)) && (await containsCommit(candidate, from))) from = candidate;
  }
  // These stand for their exact files, which revert nothing of the base if they are ahead of the present ancestor.
  const isExact = !state || state.undoes?.head === presentHead;
  return from === to || (isExact && (await containsCommit(from, to))) ? undefined : { from, to };
}

/** An unreferenced commit with the files of `commit` after `move`. Only a conflict among `paths` is an error. */
export async function rebaseTarget(
  { call, repository }: WorktreeCheckpointContext,
  commit: string,
  move: AncestorMove,
  paths?: string[],
): Promise<string> {
  const commitTree = (tree: string): Promise<string> =>
    repository.history.writeCommit(call, formatCommit(tree, [move.from], OWN_IDENTITIES, 'taskdiff restore'));
  const message =
    `cannot restore ${commit}, whose change conflicts with newer commits of the base; ` +
    'pass head: true, or select paths other than these';
  async function mergeOnto(onto: string): Promise<string> {
    const commits = { ancestors: [move.from], onto, incoming: move.to };
    return commitTree((await mergeCommits(call, repository, commits, message)).tree);
  }
  if (!paths) return mergeOnto(commit);

  const selected = parsePathSet(repository.root, 'paths', paths);
  let onto = commit;
  for (;;) {
    try {
      return await mergeOnto(onto);
    } catch (error) {
      if (!(error instanceof TaskdiffError) || error.code !== 'conflict') throw error;
      // Drop the unselected changes that conflict. A rename conflicts at another path, so failing that drop them all.
      const changes = [...(await listCommittedChanges(call, repository, { from: onto, to: move.from })).paths.values()];
      const unselected = changes.filter(({ path }) => !coversPath(selected, path));
      const conflicts = new Set(error.paths?.map(encodePath));
      const conflicting = unselected.filter(({ path }) => conflicts.has(path));
      if (unselected.length === 0) throw error;
      const edits = (conflicting.length > 0 ? conflicting : unselected).map(getResultingEntry);
      onto = await commitTree(await writeEditedTree(call, repository, onto, edits));
    }
  }
}

/**
 * `excludedPaths` are what a checkpoint ignored or skipped. The base may have added files there since, which must be
 * restored. Returns the paths to exclude from the checkout of `range`.
 */
export async function narrowExcludedPaths(
  { call, repository }: WorktreeCheckpointContext,
  excludedPaths: string[],
  move: AncestorMove,
  range: { from: string; to: string },
): Promise<string[]> {
  const baseChanges = await listCommittedChanges(call, repository, move);
  const isChangedByBase = (path: string): boolean => baseChanges.paths.has(path) || baseChanges.directories.has(path);
  if (!excludedPaths.some(isChangedByBase)) return excludedPaths;
  const excluded = new Set(excludedPaths);
  const changes = [...(await listCommittedChanges(call, repository, range)).paths.values()];
  return changes.flatMap(({ path, to }) =>
    coversPath(excluded, path) && (!to || isGitlink(to) || !baseChanges.paths.has(path)) ? path : [],
  );
}
