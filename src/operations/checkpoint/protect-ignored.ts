// A restore leaves ignored files in place, and may revert the rule that ignores them. Paths have one character per byte.
import { forEachYielding } from '../../util/concurrency.js';
import { listDiskDirectory, lstatDiskPath } from '../../platform/byte-paths.js';
import { getErrno } from '../../platform/files.js';
import type { CommitRange } from '../../repository/merger.js';
import { TEMPORARY_DIRECTORY } from '../../repository/work-tree.js';
import { listCommittedChanges } from '../diff/merge-commits.js';
import { coversPath } from '../../platform/path-set.js';
import { loadProtectedPaths, MAX_FILES_LISTED_PER_DIRECTORY, writeProtectedPaths } from '../commit/protected-paths.js';
import type { WorktreeCheckpointContext } from './context.js';

/** The files in the directory `path`; or `path` itself if it is a file, has too many, or cannot be listed. */
function expandDirectory(root: string, path: string): string[] {
  const [files, directories] = [[] as string[], [path]];
  try {
    for (const directory of directories) {
      const children = listDiskDirectory(root, directory).map((name) => `${directory}/${name}`);
      if (children.length > 2 * MAX_FILES_LISTED_PER_DIRECTORY) return [path];
      for (const child of children) (lstatDiskPath(root, child)?.isDirectory() ? directories : files).push(child);
      if (Math.max(files.length, directories.length) > MAX_FILES_LISTED_PER_DIRECTORY) return [path];
    }
    return files;
  } catch (error) {
    if (getErrno(error) === undefined) throw error;
    return [path];
  }
}

/**
 * The protected files that the checkout of `range` would delete, except those in the commit `head`. They are in
 * `range.from` only because their ignore rule was lost.
 */
export async function listProtectedDeletions(
  { call, repository }: WorktreeCheckpointContext,
  head: string | null,
  range: CommitRange,
): Promise<string[]> {
  const protectedPaths = await loadProtectedPaths(call, repository);
  if (protectedPaths.size === 0) return [];
  const { paths } = await listCommittedChanges(call, repository, range);
  const deletions = [...paths.values()].flatMap(({ path, to }) =>
    !to && coversPath(protectedPaths, path) ? path : [],
  );
  if (deletions.length === 0 || head === null) return deletions;
  const uncommitted = (await listCommittedChanges(call, repository, { from: head, to: range.from })).paths;
  return deletions.filter((path) => uncommitted.has(path) && !uncommitted.get(path)?.from);
}

/** Returns a function that protects `ignoredPaths`, to be called before the checkout of `range` changes its first file. */
export async function prepareProtection(
  { call, repository }: WorktreeCheckpointContext,
  ignoredPaths: string[],
  range: CommitRange,
): Promise<(() => void) | undefined> {
  if (ignoredPaths.length === 0) return undefined;
  const existing = await loadProtectedPaths(call, repository);
  const candidates: string[] = [];
  await forEachYielding(ignoredPaths, (path) => {
    if (path !== TEMPORARY_DIRECTORY && !coversPath(existing, path))
      candidates.push(...expandDirectory(repository.root, path));
  });
  const unprotected = candidates.filter((path) => !coversPath(existing, path));
  if (unprotected.length === 0) return undefined;
  // What the target itself contains is restored work.
  const { paths, directories } = await listCommittedChanges(call, repository, range);
  const added = unprotected.filter((path) => !paths.has(path) && !directories.has(path));
  return () => writeProtectedPaths(repository, [...existing, ...added]);
}
