// git runs in a process group of its own, so it outlives a killed caller.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../util/call.js';
import { getConfiguration } from '../util/configure.js';
import { TaskdiffError } from '../util/errors.js';
import { listProcDirectory, readProcArguments } from '../platform/proc.js';

const POLL_INTERVAL_MS = 50;

/** Waits for each `git update-ref` from the commit `from` to `to` that /proc lists. A hook can delay one for long. */
export async function waitForOrphanedRefUpdate(call: Call, { from, to }: Record<'from' | 'to', string>): Promise<void> {
  const isRefUpdate = (pid: string): boolean =>
    new Set(readProcArguments(pid)).isSupersetOf(new Set(['update-ref', from, to]));
  const deadline = performance.now() + getConfiguration().gitTimeout;
  for (const pid of listProcDirectory('').filter((name) => /^\d+$/.test(name))) {
    while (isRefUpdate(pid)) {
      if (performance.now() > deadline) {
        const cause = `"git update-ref" to ${to} is still running as process ${pid}`;
        throw new TaskdiffError('in_progress', `cannot recover a killed landing: ${cause}; retry once that has exited`);
      }
      await sleep(POLL_INTERVAL_MS, undefined, { signal: call.signal });
    }
  }
}
