// The stored form of the path of a task, or of a worktrees directory. It stays valid if the repository is moved, copied or
// mounted elsewhere, with or without that directory. This is stored data, and docs/formats.md describes it.
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type { Dependencies } from '../platform/dependencies.js';
import { ignoreMissing, listIfExists, statIfExists } from '../platform/files.js';
import { computeShortHash } from '../util/short-hash.js';
import { findDefaultWorktreesDirectory } from '../git/default-directory.js';
import { readGitFile } from '../git/linked-worktrees.js';
import { getRepositoryHome, isSameDirectory, isWithin } from '../git/location.js';

const PARENT_SEGMENT = `${sep}..${sep}`;

/** Identifies `path` in the name of a state file. It is relative if `path` lies in the repository's home. */
export const toPathKey = (commonDir: string, path: string): string =>
  isWithin(path, getRepositoryHome(commonDir)) ? relative(getRepositoryHome(commonDir), path) : path;

/** A path outside the repository's home is stored as `<home>/../<rest>`, which also tells where that home was. */
export function toStoredPath(commonDir: string, path: string): string {
  const home = getRepositoryHome(commonDir);
  const relativePath = relative(home, path);
  return isWithin(path, home) || isAbsolute(relativePath) ? relativePath : home + sep + relativePath;
}

/** Where `relativePath` is if it has moved together with the home: renamed as the home was, or under its old name. */
function listMovedPaths(oldHome: string, home: string, relativePath: string): string[] {
  const segments = relativePath.split(sep);
  const depth = segments.lastIndexOf('..') + 1;
  const getAncestorName = (path: string): string => basename(resolve(path, ...segments.slice(1, depth)));
  const [oldName, name] = [getAncestorName(oldHome), segments[depth] ?? ''];
  const renamed = name.startsWith(`${oldName}.`)
    ? [segments.with(depth, getAncestorName(home) + name.slice(oldName.length))]
    : [];
  return [...renamed, segments].map((each) => resolve(home, ...each));
}

/** During a removal or a recovery, a task's files are at a sibling path that ends in the task's key. */
function hasFiles(path: string): boolean {
  if (statIfExists(path)) return true;
  const suffix = `-${computeShortHash(basename(path))}`;
  return ignoreMissing(() => listIfExists(dirname(path)), 'EACCES')?.some((name) => name.endsWith(suffix)) ?? false;
}

/**
 * In a copy of the repository that lacks the task's files, the result is a path in the copy's own default directory, so
 * that no call touches the original's. `dependencies` receives what the result depends on.
 */
export function fromStoredPath(commonDir: string, stored: string, dependencies?: Dependencies): string {
  const home = getRepositoryHome(commonDir);
  const oldPath = resolve(home, stored);
  const homeLength = isAbsolute(stored) ? stored.indexOf(PARENT_SEGMENT) : -1;
  const oldHome = stored.slice(0, homeLength);
  if (homeLength < 0 || oldHome === home) return oldPath;

  dependencies?.markUncacheable();
  const movedPaths = listMovedPaths(oldHome, home, stored.slice(homeLength + 1));
  const movedPath = movedPaths.find((path) => path !== oldPath && hasFiles(path));
  if (movedPath !== undefined) return movedPath;
  // The task's own link decides, since a new clone may be at the old path of a moved repository.
  const link = readGitFile(oldPath);
  const owner = link === undefined ? join(oldHome, relative(home, commonDir)) : dirname(dirname(link));
  const isCopy = statIfExists(link ?? join(owner, 'HEAD')) && !isSameDirectory(owner, commonDir);
  return isCopy ? join(findDefaultWorktreesDirectory(home), basename(oldPath)) : oldPath;
}
