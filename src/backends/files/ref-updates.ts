// Updates a ref in the files format, with the same locks as git, acquired in the same order. libgit2 is unsafe for
// this: to delete a ref it rewrites `packed-refs` from a copy that it read before locking, which reverts a concurrent
// `git pack-refs`.
import { appendFileSync, mkdirSync, renameSync, rmdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Call } from '../../util/call.js';
import { UnsupportedError, requireSupported } from '../../util/fallback.js';
import { getErrno, lstatIfExists, syncToDisk, unlinkIfExists } from '../../platform/files.js';
import { type Lock, withLock } from '../../platform/lock.js';
import { type Identity, formatSignature } from '../../git/identity.js';
import type { Location } from '../../git/location.js';
import { getStateDirectory } from '../../git/state-directory.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { readRefFile, parseSymbolicTarget } from '../../git/ref-text.js';
import { trimGit } from '../../git/text.js';
import { findPackedRef, iteratePackedRefs, readPackedRefsWithout } from './packed-refs.js';
import { readRef } from './ref-files.js';
import type { RefUpdate } from '../../repository/ref-store.js';

/** `git pack-refs` removes the directories that it empties, possibly right after their creation here. */
const MAX_MKDIR_ATTEMPTS = 5;

export const formatReflogLine = (from: string | null, to: string, identity: Identity, message?: string): string =>
  `${from ?? '0'.repeat(to.length)} ${to} ${formatSignature(identity)}${message ? `\t${trimGit(message).replace(/[ \t\r\n]+/g, ' ')}` : ''}\n`;

async function withParentDirectory<T>(
  path: string,
  callback: () => T | Promise<T>,
  hasStarted = (): boolean => false,
): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      mkdirSync(dirname(path), { recursive: true });
      return await callback();
    } catch (error) {
      if (getErrno(error) !== 'ENOENT' || hasStarted() || attempt === MAX_MKDIR_ATTEMPTS) throw error;
    }
  }
}

/** For a name that is both a ref and a prefix of refs, git reports the error, or removes the empty directories. */
function requireNoNameConflict(commonDir: string, ref: string): void {
  const isDirectory = ['', 'logs'].some((root) => lstatIfExists(join(commonDir, root, ref))?.isDirectory());
  let hasConflict = isDirectory || !iteratePackedRefs(commonDir, `${ref}/`).next().done;
  for (let prefix = dirname(ref); prefix.includes('/'); prefix = dirname(prefix))
    hasConflict ||= Boolean(lstatIfExists(join(commonDir, prefix))?.isFile() || findPackedRef(commonDir, prefix));
  requireSupported([hasConflict, `the name ${ref} conflicts with another ref`]);
}

/** Like git, this keeps `refs/<kind>` itself. */
function removeEmptyDirectories(root: string, ref: string): void {
  try {
    for (let prefix = dirname(ref); prefix.split('/').length > 2; prefix = dirname(prefix))
      rmdirSync(join(root, prefix));
  } catch {
    // The directory contains other refs.
  }
}

/** The loose file is also deleted under the lock on `packed-refs`, or a `git pack-refs` could restore the ref. */
function deleteRef(call: Call, commonDir: string, ref: string): Promise<void> {
  const stateDirectory = getStateDirectory(commonDir);
  const deleteLocked = async (lock: Lock): Promise<void> => {
    const remainingRefs = readPackedRefsWithout(commonDir, ref);
    if (remainingRefs) {
      // Not git's `packed-refs.new`: left by a kill, that file would block git permanently.
      const temporaryPath = join(stateDirectory, 'packed-refs');
      unlinkIfExists(temporaryPath);
      writeFileSync(temporaryPath, remainingRefs);
      await syncToDisk(temporaryPath);
      lock.requireHeld();
      renameSync(temporaryPath, join(commonDir, 'packed-refs'));
    }
    // The reflog is deleted last, since it identifies the branch's task.
    for (const root of ['', 'logs']) unlinkIfExists(join(commonDir, root, ref));
  };
  return withLock(call, join(commonDir, 'packed-refs.lock'), deleteLocked, stateDirectory);
}

async function writeRef({ gitDir, commonDir }: Location, update: RefUpdate, to: string, lock: Lock): Promise<void> {
  const { ref, from, identities, message } = update;
  const path = join(commonDir, ref);
  writeFileSync(`${path}.lock`, `${to}\n`);
  if (update.isDurable) await syncToDisk(`${path}.lock`);
  const line = formatReflogLine(from, to, identities.committer, message);
  const log = join(commonDir, 'logs', ref);
  // An interrupted deletion may have left the reflog of an earlier ref with this name.
  if (from === null) unlinkIfExists(log);
  const logs = [...(ref.startsWith(BRANCH_PREFIX) ? [log] : []), ...(update.isHead ? [join(gitDir, 'logs/HEAD')] : [])];
  for (const file of logs) await withParentDirectory(file, () => appendFileSync(file, line));
  lock.renameTo(path);
}

/** Returns false, and changes nothing, if the ref is not at `from`. */
export async function updateRefFile(call: Call, location: Location, update: RefUpdate): Promise<boolean> {
  const { gitDir, commonDir } = location;
  const { ref, from, to } = update;
  const path = join(commonDir, ref);
  const stateDirectory = getStateDirectory(commonDir);
  requireSupported([lstatIfExists(join(commonDir, 'packed-refs'))?.isSymbolicLink(), 'packed-refs is a link']);
  if (from === null) requireNoNameConflict(commonDir, ref);
  mkdirSync(stateDirectory, { recursive: true });

  let hasStarted = false;
  const updateLocked = async (lock: Lock): Promise<boolean> => {
    hasStarted = true;
    const current = readRef(location, ref);
    if (current.ref !== ref) throw new UnsupportedError(`${ref} is a symbolic ref`);
    if (current.id !== from) return false;
    if (update.isHead && parseSymbolicTarget(readRefFile(join(gitDir, 'HEAD'))) !== ref) {
      // git locks and logs each symbolic ref of a chain.
      requireSupported([readRef(location, 'HEAD').ref === ref, `HEAD reaches ${ref} through a symbolic ref`]);
      return false;
    }
    await (to === null ? deleteRef(call, commonDir, ref) : writeRef(location, update, to, lock));
    return true;
  };
  const lockAndUpdate = (): Promise<boolean> =>
    withParentDirectory(
      path,
      () => withLock(call, `${path}.lock`, updateLocked, stateDirectory),
      () => hasStarted,
    );
  const isUpdated = await (update.isHead
    ? withLock(call, join(gitDir, 'HEAD.lock'), lockAndUpdate, stateDirectory)
    : lockAndUpdate());
  if (to === null) for (const root of [commonDir, join(commonDir, 'logs')]) removeEmptyDirectories(root, ref);
  return isUpdated;
}
