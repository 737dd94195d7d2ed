import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../../util/call.js';
import { getConfiguration } from '../../util/configure.js';
import { lstatIfExists, unlinkIfExists } from '../../platform/files.js';
import { readProcLink, listProcDirectory } from '../../platform/proc.js';
import { INITIALIZING, readLockReason } from '../../git/linked-worktrees.js';

/** Long enough for a live git to get from closing its lock file to renaming it. */
const POLL_INTERVAL_MS = 250;

const hasFileOpen = (pid: string, file: string): boolean =>
  listProcDirectory(`${pid}/fd`).some((descriptor) => readProcLink(`${pid}/fd/${descriptor}`) === file);

/**
 * A `git worktree add` that was killed leaves its `index.lock` in an unfinished worktree, and one
 * that is running has that file open. Waits for the second, and deletes the lock of the first. Without
 * /proc the two look alike, and the lock stays.
 */
export async function reclaimFromKilledGit(call: Call, gitDir: string): Promise<void> {
  const lock = join(gitDir, 'index.lock');
  const deadline = Date.now() + getConfiguration().gitTimeout;
  let idlePollCount = 0;
  while (readLockReason(gitDir) === INITIALIZING && lstatIfExists(lock)?.isFile() && Date.now() < deadline) {
    const processes = listProcDirectory('').filter((name) => /^\d+$/.test(name));
    if (processes.length === 0) return;
    idlePollCount = processes.some((pid) => hasFileOpen(pid, lock)) ? 0 : idlePollCount + 1;
    if (idlePollCount === 2) return unlinkIfExists(lock);
    await sleep(POLL_INTERVAL_MS, undefined, { signal: call.signal });
  }
}
