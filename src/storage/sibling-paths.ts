// The temporary paths beside a worktree. Its files are at `trash` while they are built or being removed, and then at
// `deleting` until the background has deleted them. So no later call finds a partial worktree at its path. Earlier
// releases moved them to `aside` (quarantine) while they were saved.
import { renameSync, rmdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrno, listIfExists, lstatIfExists, unlinkIfExists } from '../platform/files.js';
import { releaseWorkingTree } from '../backends/select.js';
import { getTaskKey } from './journal.js';

const KINDS = ['aside', 'trash', 'deleting', 'clock', 'spare'] as const;
type Kind = (typeof KINDS)[number];
/** FAT's timestamps have a resolution of two seconds. */
const MAX_CLOCK_RESOLUTION_MS = 2100;

export const getSiblingPathIn = (directory: string, kind: Kind, key: string): string =>
  join(directory, `.taskdiff-${kind}-${key}`);
export const getSiblingPath = (path: string, kind: Kind): string =>
  getSiblingPathIn(dirname(path), kind, getTaskKey(path));

/** The task's key, if `name` is that of such a path. */
export const parseSiblingKey = (name: string): string | undefined =>
  new RegExp(`^\\.taskdiff-(?:${KINDS.join('|')})-(.+)`, 's').exec(name)?.[1];

/** Returns where the files are now. overlayfs cannot rename a directory of its lower layer, which then stays. */
export function moveDirectory(directory: string, target: string): string {
  releaseWorkingTree(directory);
  try {
    if (lstatIfExists(directory)) renameSync(directory, target);
    return target;
  } catch (error) {
    if (getErrno(error) === 'EXDEV') return directory;
    throw error;
  }
}

/** A ctime, in milliseconds, that is later than each change so far, and no later than any to come. */
export async function readFileSystemTime(path: string): Promise<number> {
  const probe = getSiblingPath(path, 'clock');
  const readProbeTime = (): number => {
    writeFileSync(probe, '');
    return Math.floor(statSync(probe).ctimeMs);
  };
  try {
    const [first, deadline] = [readProbeTime(), performance.now() + MAX_CLOCK_RESOLUTION_MS];
    for (;;) {
      const now = readProbeTime();
      if (now > first || performance.now() > deadline) return now;
      await sleep(1);
    }
  } finally {
    unlinkIfExists(probe);
  }
}

/** Moves the entries that `target` lacks. True if that emptied `source`, which is then deleted. */
function mergeDirectory(source: string, target: string): boolean {
  for (const name of listIfExists(source)) {
    const [from, to] = [join(source, name), join(target, name)];
    if (!lstatIfExists(from)) continue;
    if (!lstatIfExists(to)) renameSync(from, to);
    else if ([from, to].every((path) => lstatIfExists(path)?.isDirectory())) mergeDirectory(from, to);
  }
  try {
    rmdirSync(source);
    return true;
  } catch {
    return false;
  }
}

/** False if something is at the target. */
function tryRename(directory: string, target: string): boolean {
  try {
    renameSync(directory, target);
    return true;
  } catch (error) {
    if (['ENOTEMPTY', 'EEXIST', 'ENOTDIR'].includes(getErrno(error) ?? '')) return false;
    throw error;
  }
}

/** Moves `directory` to an unused, visible path beside the worktree's `path`, and returns that. */
export function renameToFoundPath(directory: string, path: string): string {
  for (let number = 1; ; number++) {
    const foundPath = join(dirname(path), `${basename(path).slice(0, 50)}-found-${number}`);
    if (lstatIfExists(foundPath)) continue;
    renameSync(directory, foundPath);
    return foundPath;
  }
}

/** A program may have written to the path while the worktree was away. Its files are kept. */
export function renameIntoWorktreePath(directory: string, path: string, warn: (message: string) => void): void {
  if (directory === path) return;
  releaseWorkingTree(directory);
  const displacedPaths: string[] = [];
  while (!tryRename(directory, path)) displacedPaths.push(renameToFoundPath(path, path));
  // Only now, since recovery deletes whatever is still at the `trash` path.
  for (const displacedPath of displacedPaths) {
    const isPlainDirectory = lstatIfExists(displacedPath)?.isDirectory() && !lstatIfExists(join(displacedPath, '.git'));
    if (!isPlainDirectory || !mergeDirectory(displacedPath, path))
      warn(`the files that occupied ${path} are now in ${displacedPath}`);
  }
}
