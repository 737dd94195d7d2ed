import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../util/call.js';
import { getErrno, readIfExists, statIfExists } from '../platform/files.js';
import { findObjectDirectory } from './storage.js';

/** git treats an older `gc.pid` as stale. The same limit applies here to `maintenance.lock`. */
const MAX_GC_AGE_MS = 12 * 60 * 60 * 1000;
/** Each step of a gc lists its roots as it starts, so a long gc, or the file of a dead one, needs no longer wait. */
const GC_TIMEOUT_MS = 10_000;
const POLL_INTERVAL_MS = 5;

/** The content of `gc.pid`, if that gc may be running. */
function readGcPid(commonDir: string): string | undefined {
  const file = join(commonDir, 'gc.pid');
  const [content, pid, host] = /^(\d+) (\S+)/.exec(readIfExists(file)?.toString() ?? '') ?? [];
  if (content === undefined || (statIfExists(file)?.mtimeMs ?? 0) < Date.now() - MAX_GC_AGE_MS) return undefined;
  try {
    if (host === hostname()) process.kill(Number(pid), 0);
  } catch (error) {
    if (getErrno(error) === 'ESRCH') return undefined;
  }
  return content;
}

/** Identifies the `git gc` or `git maintenance` that may be running. The latter repacks without a `gc.pid`. */
function findRunningGc(commonDir: string): string | undefined {
  const lock = statIfExists(join(findObjectDirectory(commonDir), 'maintenance.lock'));
  return lock && lock.mtimeMs >= Date.now() - MAX_GC_AGE_MS ? `${lock.ino} ${lock.ctimeMs}` : readGcPid(commonDir);
}

/** Undefined while a gc runs. Otherwise it differs after each gc, since every one writes a pack. */
export function readGcGeneration(commonDir: string): string | undefined {
  if (findRunningGc(commonDir) !== undefined) return undefined;
  const packs = statIfExists(join(findObjectDirectory(commonDir), 'pack'));
  return `${packs?.ino} ${packs?.ctimeMs}`;
}

/**
 * A gc lists the refs first, and then the worktrees' reflogs and indexes. A gc that missed a new ref must still find
 * the worktree, so call this between writing the ref and deleting the worktree.
 */
export async function waitForGc({ signal }: Call, commonDir: string): Promise<void> {
  const [runningGc, deadline] = [findRunningGc(commonDir), performance.now() + GC_TIMEOUT_MS];
  while (runningGc !== undefined && findRunningGc(commonDir) === runningGc && performance.now() < deadline)
    await sleep(POLL_INTERVAL_MS, undefined, { signal });
}
