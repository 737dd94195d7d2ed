// A task directory that has lost its `.git` must never resolve to the enclosing checkout.
import { dirname, join, relative, sep } from 'node:path';
import { TaskdiffError } from '../util/errors.js';
import { readIfAccessible } from '../platform/files.js';
import type { Location } from './location.js';

/** The drop-in API's worktrees directory, relative to the repository's root. */
export const WORKTREES_DIR = '.ai/cezar/worktrees';
/** The main API's worktrees directory if none can be beside the repository, and its default up to 0.3.0. */
export const TASKS_DIR = '.taskdiff/worktrees';
/** The content of a worktrees directory's `.gitignore`. Its first line also marks the entry in `info/exclude`. */
export const WORKTREES_DIRECTORY_MARKER = '# Task worktrees, kept by taskdiff.\n*\n';

/** The ignore pattern that matches only `directory`, which is relative to the root of the working tree. */
export const toIgnorePattern = (directory: string): string =>
  `/${directory.replace(/[\\*?[ ]/g, '\\$&').replaceAll('\n', '?')}/`;

/** The `info/exclude` entry for a worktrees directory. */
export const formatExcludeEntry = (directory: string): string =>
  WORKTREES_DIRECTORY_MARKER.replace('*', () => toIgnorePattern(directory));

/** `worktreesDir` is a worktrees directory that need not have a marker. */
export function isWorktreesDirectory(
  directory: string,
  { root, commonDir }: Location,
  worktreesDir = WORKTREES_DIR,
): boolean {
  const readText = (...parts: string[]): string => readIfAccessible(join(...parts))?.toString() ?? '';
  return (
    [worktreesDir, TASKS_DIR].some((name) => directory.endsWith(join(sep, name))) ||
    readText(directory, '.gitignore').includes(WORKTREES_DIRECTORY_MARKER) ||
    readText(commonDir, 'info/exclude').includes(formatExcludeEntry(relative(root, directory)))
  );
}

/** Throws if `start` is in a task's directory, from which git would discover the working tree `location`. */
export function requireOutsideTasks(start: string, location: Location, worktreesDir?: string): void {
  for (let directory = start; directory.length > location.root.length; directory = dirname(directory)) {
    if (isWorktreesDirectory(dirname(directory), location, worktreesDir))
      throw new TaskdiffError(
        'not_found',
        `the worktree has lost its .git: ${directory}; creating its task again repairs it`,
      );
  }
}
