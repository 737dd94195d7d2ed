// Keeps a copy from being readable by users who cannot read its source. It only ever clears group and other bits.
import { chmodSync, lchownSync, lstatSync, type PathLike, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { listDiskDirectory, listParents, toDiskPath, lstatDiskPath } from '../platform/byte-paths.js';
import { isWithin } from './location.js';

type Permissions = { mode: number; gid: number };

const [GROUP, OTHER, READ, EXECUTE, READ_EXECUTE] = [0o070, 0o007, 0o044, 0o011, 0o055];

function trySetGroup(path: PathLike, gid: number): boolean {
  try {
    lchownSync(path, -1, gid);
    return true;
  } catch {
    return false;
  }
}

/** Whether the mode lets the file's group read or search where other users cannot. */
export const hasGroupOnlyAccess = (mode: number): boolean => ((mode >> 3) & ~mode & READ_EXECUTE & OTHER) !== 0;

const removeGroupOnlyAccess = (mode: number): number => mode & (~GROUP | (mode << 3));

/**
 * Clears the read and search bits of `target` that `source` lacks. A class that cannot reach the content loses all
 * bits.
 */
export function restrictMode(source: Permissions, target: PathLike, stat = lstatSync(target)): void {
  if (stat.isSymbolicLink()) return;
  let allowed = source.mode;
  // The group bits of `source` apply to its own group only.
  if (stat.gid !== source.gid && hasGroupOnlyAccess(allowed) && !trySetGroup(target, source.gid))
    allowed = removeGroupOnlyAccess(allowed);
  let denied = ~allowed & READ;
  for (const userClass of [GROUP, OTHER])
    if ((allowed & userClass & (stat.isDirectory() ? EXECUTE : READ)) === 0) denied |= userClass;
  if ((stat.mode & denied) !== 0) chmodSync(target, stat.mode & 0o7777 & ~denied);
}

/**
 * Restricts the directory `to` by `from` and its ancestors, except those that also contain `boundary`. All are
 * real paths.
 */
export function restrictRoot(from: string, to: string, boundary = to): void {
  for (
    let directory = from;
    directory !== dirname(directory) && !isWithin(boundary, directory);
    directory = dirname(directory)
  ) {
    const stat = statSync(directory, { throwIfNoEntry: false });
    if (!stat) continue;
    if (directory === from) restrictMode(stat, to);
    else {
      // An ancestor only controls whether `from` can be reached, and must not replace the group that `from` gave.
      const { gid } = statSync(to);
      restrictMode({ mode: (stat.gid === gid ? stat.mode : removeGroupOnlyAccess(stat.mode)) | READ, gid }, to);
    }
  }
}

/** Restricts everything below `to` by the same path below `from`. `prefix` is empty or ends in a slash. */
export function restrictTree(from: string, to: string, prefix = ''): void {
  for (const path of listDiskDirectory(to, prefix).map((name) => prefix + name)) {
    const source = lstatDiskPath(from, path);
    if (!source) continue;
    const isDirectory = source.isDirectory();
    const unrestricted = isDirectory ? READ_EXECUTE : READ;
    const isRestricted = (source.mode & unrestricted) !== unrestricted;
    const target = isRestricted || isDirectory ? lstatDiskPath(to, path) : undefined;
    if (target?.isDirectory() !== isDirectory) continue;
    if (isRestricted) restrictMode(source, toDiskPath(to, path), target);
    if (isDirectory) restrictTree(from, to, `${path}/`);
  }
}

/** Restricts each of the byte `paths` and its parent directories, where both sides have them. */
export function restrictPaths(from: string, to: string, paths: Iterable<string>): void {
  const isDirectoryByPath = new Map<string, boolean>();
  const restrictPath = (path: string): boolean => {
    const target = lstatDiskPath(to, path);
    const source = target && lstatDiskPath(from, path);
    if (source) restrictMode(source, toDiskPath(to, path), target);
    return source !== undefined && target?.isDirectory() === true;
  };
  for (const path of paths)
    [...listParents(path), path].every((each) => isDirectoryByPath.getOrInsertComputed(each, restrictPath));
}
