// Sets of literal files and directories, as byte paths relative to the root of a working tree.
import { relative, resolve } from 'node:path';
import { encodePath, listParents } from './byte-paths.js';
import { requireArgument } from '../util/errors.js';

/** The member `.` is the whole working tree. */
export type PathSet = ReadonlySet<string>;

/** Validates and normalizes the option `optionName`. An absolute path must be inside `root`. */
export function parsePathSet(root: string, optionName: string, paths: readonly string[] = []): PathSet {
  requireArgument(Array.isArray(paths), `${optionName} must be an array of paths`);
  return new Set(
    paths.map((path: unknown) => {
      const isPath = typeof path === 'string' && /^[^\0]+$/.test(path);
      const normalized = isPath ? relative(root, resolve(root, path)) : '..';
      requireArgument(
        !/^\.\.(\/|$)/.test(normalized),
        `${optionName} contains ${JSON.stringify(path)}, which is not a path inside ${root}`,
      );
      return encodePath(normalized) || '.';
    }),
  );
}

/** The outermost member of `set` that is `path` or a directory that contains it. */
export const findCoveringPath = (set: PathSet, path: string): string | undefined =>
  set.size === 0 ? undefined : ['.', ...listParents(path), path].find((candidate) => set.has(candidate));

export const coversPath = (set: PathSet, path: string): boolean => findCoveringPath(set, path) !== undefined;
