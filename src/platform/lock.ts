// Locks among processes and threads. A lock is a plain file, as git's are. Its owner first creates an
// empty "claim" file that bears the owner's name, and then hard-links that to the lock's path. So a
// lock never exists without a known owner, needs no disk block, and can be proved stale.
import { linkSync, readlinkSync, renameSync, type Stats, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../util/call.js';
import { getConfiguration } from '../util/configure.js';
import { TaskdiffError } from '../util/errors.js';
import { getErrno, listIfExists, lstatIfExists, readIfExists, unlinkIfExists } from './files.js';
import { isAlive, isOwnerName, createOwnerName } from './lock-owner.js';
import { computeShortHash } from '../util/short-hash.js';

/** How long another program's lock is waited for. */
export const FOREIGN_LOCK_TIMEOUT_MS = 2000;
const MAX_RETRY_DELAY_MS = 50;
/** An owner touches its lock this often, and counts as dead after `STALE_LOCK_TIMEOUT_MS` without that. */
const HEARTBEAT_INTERVAL_MS = 2000;
const STALE_LOCK_TIMEOUT_MS = 20_000;

export class LockHeldError extends TaskdiffError {
  constructor(message: string) {
    super('locked', message);
  }
}

export interface Lock {
  /** Throws if the lock was taken over, which happens to a process that was frozen for long. */
  requireHeld(): void;
  /** Releases the lock by renaming it, as git does to put a ref in place. */
  renameTo(target: string): void;
}

// Some file systems allow no colon in a name.
const toClaimName = (owner: string): string => owner.replaceAll(':', '.');
const listOwners = (directory: string, fileNames = listIfExists(directory)): string[] =>
  fileNames.map((name) => name.replaceAll('.', ':')).filter(isOwnerName);

/** Undefined if the lock is another program's, or gone. */
function findLockOwner(path: string, claimsDirectory: string): string | undefined {
  const lock = lstatIfExists(path);
  if (!lock) return undefined;
  if (lock.nlink > 1) {
    const findOwnerIn = (directory: string): string | undefined =>
      listOwners(directory).find((owner) => lstatIfExists(join(directory, toClaimName(owner)))?.ino === lock.ino);
    // 0.3.0 kept the claims of a worktree's locks beside those.
    return findOwnerIn(claimsDirectory) ?? findOwnerIn(dirname(path));
  }
  try {
    // A worktree of format 1 may have been left with a symbolic link for its lock.
    const text = lock.isSymbolicLink() ? readlinkSync(path) : lock.size < 128 ? readIfExists(path)?.toString() : '';
    return text && isOwnerName(text) ? text : undefined;
  } catch {
    return undefined;
  }
}

/** Returns the new stat. Its ctime is the file system's own time, which all containers agree on. */
function touchFile(path: string): Stats | undefined {
  try {
    utimesSync(path, new Date(), new Date());
  } catch {
    // The file was deleted with its directory.
  }
  return lstatIfExists(path);
}

function isStale(owner: string, file: string, now: () => number): boolean {
  const alive = isAlive(owner);
  return alive === undefined ? (lstatIfExists(file)?.ctimeMs ?? Infinity) < now() - STALE_LOCK_TIMEOUT_MS : !alive;
}

/** A second lock keeps two concurrent reclaimers from deleting each other's new lock. */
function reclaimLock(call: Call, path: string, owner: string, claimsDirectory: string): Promise<void> {
  return withLock(call, join(claimsDirectory, `taskdiff-reclaim-${computeShortHash(owner)}.lock`), () => {
    if (findLockOwner(path, claimsDirectory) === owner) unlinkIfExists(path);
    unlinkIfExists(join(claimsDirectory, toClaimName(owner)));
  });
}

function tryAcquireLock(path: string, claim: string, owner: string): boolean {
  try {
    try {
      linkSync(claim, path);
    } catch (error) {
      if (!['EPERM', 'ENOSYS', 'ENOTSUP', 'EXDEV'].includes(getErrno(error) ?? '')) throw error;
      // Without hard links, the lock's content names the owner.
      writeFileSync(path, owner, { flag: 'wx' });
    }
    return true;
  } catch (error) {
    if (getErrno(error) === 'EEXIST') return false;
    throw error;
  }
}

async function acquireLock(
  call: Call,
  path: string,
  claimsDirectory: string,
  self: string,
  isNonBlocking: boolean,
): Promise<void> {
  const claim = join(claimsDirectory, toClaimName(self));
  const started = performance.now();
  let lastKnownOwnerAt = started;
  for (let delayMs = 1; !tryAcquireLock(path, claim, self); delayMs = Math.min(2 * delayMs, MAX_RETRY_DELAY_MS)) {
    const fileTime = touchFile(claim)?.ctimeMs ?? 0;
    const owner = findLockOwner(path, claimsDirectory);
    if (owner !== undefined && isStale(owner, path, () => fileTime)) {
      await reclaimLock(call, path, owner, claimsDirectory);
      continue;
    }
    const now = performance.now();
    if (owner !== undefined) lastKnownOwnerAt = now;
    if (
      isNonBlocking ||
      now - lastKnownOwnerAt > FOREIGN_LOCK_TIMEOUT_MS ||
      now - started > Math.max(FOREIGN_LOCK_TIMEOUT_MS, getConfiguration().gitTimeout)
    )
      throw new LockHeldError(`the lock '${path}' is held; if nothing is using the repository, delete it`);
    await sleep(delayMs, undefined, { signal: call.signal, ref: !call.inBackground });
  }
}

/** `claimsDirectory` must be on the same file system as `path`. */
export async function withLock<T>(
  call: Call,
  path: string,
  callback: (lock: Lock) => T | Promise<T>,
  claimsDirectory = dirname(path),
  isNonBlocking = false,
): Promise<T> {
  const self = createOwnerName();
  const claim = join(claimsDirectory, toClaimName(self));
  writeFileSync(claim, '', { flag: 'wx' });
  let inode: number | undefined;
  let heartbeat: NodeJS.Timeout | undefined;
  const isHeld = (): boolean =>
    inode !== undefined && lstatIfExists(path)?.ino === inode && lstatIfExists(claim) !== undefined;
  const requireHeld = (): void => {
    if (!isHeld()) throw new LockHeldError(`the lock '${path}' was taken over by another process`);
  };
  try {
    await acquireLock(call, path, claimsDirectory, self, isNonBlocking);
    inode = lstatIfExists(path)?.ino;
    heartbeat = setInterval(() => [claim, path].forEach(touchFile), HEARTBEAT_INTERVAL_MS).unref();
    return await callback({
      requireHeld,
      renameTo(target) {
        requireHeld();
        renameSync(path, target);
        inode = undefined;
      },
    });
  } finally {
    clearInterval(heartbeat);
    if (isHeld()) unlinkIfExists(path);
    unlinkIfExists(claim);
  }
}

/** `Date.now()` may be skewed, so it only selects candidates. `releaseStaleLocks` confirms them by the file system's time. */
const listSuspectOwners = (claimsDirectory: string, fileNames?: string[]): string[] =>
  listOwners(claimsDirectory, fileNames).filter((owner) =>
    isStale(owner, join(claimsDirectory, toClaimName(owner)), Date.now),
  );

/** `fileNames` is the listing of `claimsDirectory`. */
export const hasStaleClaim = (claimsDirectory: string, fileNames: string[]): boolean =>
  listSuspectOwners(claimsDirectory, fileNames).length > 0;

/** Removes the claims of dead owners, and their locks among the files of `claimsDirectory` and of `listOtherFiles`. */
export async function releaseStaleLocks(
  call: Call,
  claimsDirectory: string,
  listOtherFiles = (): string[] => [],
): Promise<void> {
  const suspects = listSuspectOwners(claimsDirectory);
  if (suspects.length === 0) return;
  const sweepLock = join(claimsDirectory, 'taskdiff-sweep.lock');
  await withLock(call, sweepLock, async () => {
    const fileTime = touchFile(sweepLock)?.ctimeMs ?? 0;
    const files = [...listIfExists(claimsDirectory).map((name) => join(claimsDirectory, name)), ...listOtherFiles()];
    const locks = files.filter((path) => path.endsWith('.lock'));
    for (const owner of suspects) {
      const claim = join(claimsDirectory, toClaimName(owner));
      if (!isStale(owner, claim, () => fileTime)) continue;
      const heldPath = locks.find((path) => findLockOwner(path, claimsDirectory) === owner);
      if (heldPath) await reclaimLock(call, heldPath, owner, claimsDirectory);
      else unlinkIfExists(claim);
    }
  });
}

/** Runs `callback` without the lock if another program holds it, as a killed git does permanently. */
export async function withLockIfFree<T>(
  call: Call,
  path: string,
  callback: () => Promise<T>,
  claimsDirectory: string,
): Promise<T> {
  let hasBegun = false;
  try {
    return await withLock(call, path, () => ((hasBegun = true), callback()), claimsDirectory);
  } catch (error) {
    if (hasBegun || !(error instanceof LockHeldError)) throw error;
    return callback();
  }
}
