// Protected paths are the ignored files that taskdiff copied into a worktree, or left there during a restore. They often
// hold secrets, so a lost ignore rule must not be enough to commit them. Paths have one character per byte.
// The list is stored data, and docs/formats.md describes it.
import { randomUUID } from 'node:crypto';
import { linkSync, renameSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, posix } from 'node:path';
import { decodePath, encodePath, joinFields, listParents, splitFields } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { createPathsError, type TaskdiffError } from '../../util/errors.js';
import { readIfExists, unlinkIfExists } from '../../platform/files.js';
import type { Config } from '../../git/config.js';
import { getRepositoryHome, isLinked } from '../../git/location.js';
import { applySharedPermissions } from '../../git/state-directory.js';
import { openWorkingTreeAt } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { toIgnorePattern } from '../../git/worktrees-directory.js';
import { coversPath, type PathSet } from '../../platform/path-set.js';

/** A wholly ignored directory with more files than this is one entry of the list. */
export const MAX_FILES_LISTED_PER_DIRECTORY = 100;

type ListOwner = Pick<Repository, 'gitDir' | 'config'>;

const getListPath = (gitDir: string): string => join(gitDir, 'taskdiff-protected-paths');

/** Undefined if the worktree has no stored list. */
export function readProtectedPaths(gitDir: string): string[] | undefined {
  const content = readIfExists(getListPath(gitDir));
  // A stored list starts with an empty field, so a file of 0 bytes, as a power failure leaves, counts as absent.
  return content?.length ? splitFields(content).slice(1) : undefined;
}

/** Replaces the list atomically. With `linkSync` as `publish`, it throws if there is one. */
export function writeProtectedPaths(
  { gitDir, config }: ListOwner,
  paths: Iterable<string>,
  publish = renameSync,
): void {
  const temporaryPath = `${getListPath(gitDir)}.${randomUUID()}`;
  try {
    writeFileSync(temporaryPath, joinFields(['', ...paths]));
    applySharedPermissions(temporaryPath, config);
    publish(temporaryPath, getListPath(gitDir));
  } finally {
    unlinkIfExists(temporaryPath);
  }
}

/** Hooks in an ignored directory, as husky keeps them, would otherwise silently not run in a task. */
function getHooksPattern(config: Config): string {
  const directory = posix.normalize(config.getString('core.hookspath') || '/').replace(/\/$/, '');
  const isInTree = directory !== '' && !isAbsolute(directory) && !/^(~|\.\.?(\/|$)|\.git(\/|$))/.test(directory);
  return isInTree ? encodePath(toIgnorePattern(directory)) : '';
}

/** The patterns of the files to copy from the checkout at `root`. Undefined if there are none. */
export function readIncludeRules(root: string, config: Config): string | undefined {
  const listed = readIfExists(join(root, '.worktreeinclude'))?.toString('latin1') ?? '';
  const rules = `${listed}\n${getHooksPattern(config)}\n`;
  return rules.trim() === '' ? undefined : rules;
}

/** Replaces a large group of files by their deepest common directory, if `isUntracked` holds for it or a parent. */
export function compactPaths(paths: string[], isUntracked: (directory: string) => boolean): string[] {
  const rootByParent = new Map<string, string | undefined>();
  const groups = Map.groupBy(paths, (path) => {
    const parent = path.slice(0, path.lastIndexOf('/') + 1);
    return rootByParent.getOrInsertComputed(parent, () => listParents(parent).find(isUntracked));
  });
  return [...groups].flatMap(([root, files]) =>
    root === undefined || files.length <= MAX_FILES_LISTED_PER_DIRECTORY
      ? files
      : (listParents(files[0] as string).findLast((parent) => files.every((file) => file.startsWith(`${parent}/`))) ??
        root),
  );
}

/** The files that `.worktreeinclude` selects in the main checkout now, regardless of the ignore rules of `worktree`. */
async function deriveProtectedPaths(call: Call, worktree: Repository): Promise<string[] | undefined> {
  const sourceRoot = getRepositoryHome(worktree.commonDir);
  const rules = isLinked(worktree) ? readIncludeRules(sourceRoot, worktree.config) : undefined;
  const source = rules === undefined ? undefined : await openWorkingTreeAt(call, sourceRoot);
  if (rules === undefined || !source) return undefined;
  const paths = (await source.workTree.listIncluded(call, rules, source.root)).filter((path) => !path.endsWith('/'));
  if (paths.length <= MAX_FILES_LISTED_PER_DIRECTORY) return paths;
  const { commit: head } = await source.refs.readHead(call);
  const { ignored } = await source.workTree.takeSnapshot(call, { head, isPartial: false, skipsNewFilesOver: 0 });
  const ignoredPaths = new Set(ignored.map((path) => path.toString('latin1')));
  return compactPaths(paths, (directory) => ignoredPaths.has(directory));
}

/** The stored list. For a worktree without one, such as an earlier release made, it is derived once. */
export async function loadProtectedPaths(call: Call, worktree: Repository): Promise<PathSet> {
  const stored = readProtectedPaths(worktree.gitDir);
  if (stored) return new Set(stored);
  const derived = await deriveProtectedPaths(call, worktree);
  try {
    if (derived) writeProtectedPaths(worktree, derived, linkSync);
  } catch {
    // Another process stored a list first, or the next call derives it again.
  }
  return new Set(derived);
}

/** The `paths` that are protected and not allowed. */
export const filterProtectedPaths = (paths: string[], protectedPaths: PathSet, allowedPaths: PathSet): string[] =>
  paths.filter((path) => coversPath(protectedPaths, path) && !coversPath(allowedPaths, path));

export const createProtectedPathError = (action: string, remedy: string, paths: string[]): TaskdiffError =>
  createPathsError(
    'dirty',
    `cannot ${action} protected paths, which were ignored when .worktreeinclude copied them or a restore kept them; ` +
      `${remedy}, or name them in allowPaths`,
    [...new Set(paths)].sort().map(decodePath),
  );
