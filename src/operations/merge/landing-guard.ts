// Checks a task's change for content that must not reach the base.
import { decodePath, splitFields } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { createPathsError } from '../../util/errors.js';
import { type Entry, isRegular } from '../../repository/entry.js';
import type { ChangeSet } from '../../repository/change-set.js';
import type { CommitRange } from '../../repository/merger.js';
import { runGit } from '../../git/run.js';
import type { Repository } from '../../repository/repository.js';
import { hasConflictOfSize, readMarkerSizes, subtractConflicts } from '../commit/conflict-markers.js';
import { parsePathSet } from '../../platform/path-set.js';
import { createProtectedPathError, filterProtectedPaths, loadProtectedPaths } from '../commit/protected-paths.js';
import { scanBlobs } from './blob-scan.js';

const listAddedPaths = ({ paths }: ChangeSet): string[] =>
  [...paths.values()].flatMap(({ from, path }) => (from ? [] : path));

/** The version that each of `files` has in the commit `range.from`, by path. Renames are followed. */
async function findOldVersions(
  call: Call,
  { differ }: Repository,
  range: CommitRange,
  changes: ChangeSet,
  files: Entry[],
): Promise<Map<string, Entry>> {
  const deleted = [...changes.paths.values()].flatMap(({ from, to }) => (from && !to ? from : []));
  const deletedByPath = new Map(deleted.map((entry) => [decodePath(entry.path), entry]));
  const mayHaveRenames = deleted.length > 0 && files.some(({ path }) => !changes.paths.get(path)?.from);
  const diffRange = { from: { commit: range.from }, to: { commit: range.to } };
  const fileDiffs = mayHaveRenames ? await differ.listFiles(call, diffRange, 0) : [];
  const renamedFrom = new Map(fileDiffs.map(({ path, oldPath = '' }) => [path, deletedByPath.get(oldPath)]));
  return new Map(
    files.flatMap(({ path }) => {
      const old = changes.paths.get(path)?.from ?? renamedFrom.get(decodePath(path));
      return old && isRegular(old) ? [[path, old]] : [];
    }),
  );
}

async function findAddedConflicts(
  call: Call,
  task: Repository,
  range: CommitRange,
  changes: ChangeSet,
): Promise<string[]> {
  const written = [...changes.paths.values()].flatMap(({ from, to }) =>
    to && isRegular(to) && to.id !== from?.id ? to : [],
  );
  const newConflicts = await scanBlobs(call, task, range.to, written);
  const candidates = written.filter(({ id }) => newConflicts.has(id));
  const oldVersions = await findOldVersions(call, task, range, changes, candidates);
  const oldConflicts = await scanBlobs(call, task, range.from, [...oldVersions.values()]);
  const added = candidates.flatMap(({ path, id }) => {
    const existing = oldConflicts.get(oldVersions.get(path)?.id ?? '');
    const conflicts = subtractConflicts(newConflicts.get(id) ?? new Map<string, number>(), existing);
    return conflicts.size > 0 ? { path, conflicts } : [];
  });
  if (added.length === 0) return [];
  const sizes = await readMarkerSizes(
    call,
    task,
    added.map(({ path }) => path),
  );
  return added.flatMap(({ path, conflicts }) => (hasConflictOfSize(conflicts, sizes.get(path)) ? path : []));
}

/** Rejects a `change`, from the task's ancestor to its HEAD, that adds a protected path or conflict markers. */
export async function requireLandableChange(
  call: Call,
  task: Repository,
  change: CommitRange,
  allowPaths: readonly string[],
): Promise<void> {
  const allowedPaths = parsePathSet(task.root, 'allowPaths', allowPaths);
  const [changes] = (await task.merger.listCommitted(call, [change])) as [ChangeSet];
  const refusedPaths = filterProtectedPaths(
    listAddedPaths(changes),
    await loadProtectedPaths(call, task),
    allowedPaths,
  );
  if (refusedPaths.length > 0) throw createProtectedPathError('land', 'untrack and ignore them', refusedPaths);

  const conflicted = await findAddedConflicts(call, task, change, changes);
  if (conflicted.length === 0) return;
  const remedy = 'resolve them, or set the attribute conflict-marker-size if they are intended';
  throw createPathsError(
    'conflict',
    `cannot land files with new conflict markers; ${remedy}`,
    conflicted.map(decodePath),
  );
}

/**
 * For a landing that puts the task's own `commits` on the base, as every strategy but a squash does. Rejects if one of
 * them adds a protected path, even if a later one deletes it.
 */
export async function requireLandableHistory(
  call: Call,
  task: Repository,
  commits: readonly string[],
  allowPaths: readonly string[],
): Promise<void> {
  const allowedPaths = parsePathSet(task.root, 'allowPaths', allowPaths);
  const protectedPaths = await loadProtectedPaths(call, task);
  if (protectedPaths.size === 0 || commits.length === 0) return;
  const parentLists = (await task.history.readCommits(call, commits)).map(({ parents }) => parents);
  const ranges = commits.flatMap((to, index) => parentLists[index]?.map((from) => ({ from, to })) ?? []);
  const changeSets = (ranges.length > 0 ? await task.merger.listCommitted(call, ranges) : []).values();
  let refusedPaths: string[] = [];
  for (const [index, commit] of commits.entries()) {
    const [first, ...others] = parentLists[index]?.map(() => changeSets.next().value as ChangeSet) ?? [];
    // A merge adds only what none of its parents has, and a root commit adds all of its files.
    const added = first
      ? listAddedPaths(first).filter((path) => others.every(({ paths }) => paths.has(path) && !paths.get(path)?.from))
      : splitFields((await runGit(call, task, ['ls-tree', '-r', '-z', '--name-only', commit])).output);
    refusedPaths = refusedPaths.concat(filterProtectedPaths(added, protectedPaths, allowedPaths));
  }
  if (refusedPaths.length > 0)
    throw createProtectedPathError(
      'land commits that add',
      'use the squash strategy, rewrite the commits',
      refusedPaths,
    );
}
