import { ok } from 'node:assert';
import { tracingChannel } from 'node:diagnostics_channel';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '../src/util/call.js';

/** Sleeps, and returns the CPU milliseconds used meanwhile. Asserts that at least `watchedFiles` were statted. */
export async function measureIdleCpuTime(milliseconds: number, watchedFiles: number): Promise<number> {
  let statted = 0;
  const countStats = (call: unknown): void => void (statted += (call as Call).counters.filesStatted);
  const { asyncEnd } = tracingChannel('taskdiff');
  asyncEnd.subscribe(countStats);
  const before = process.cpuUsage();
  await sleep(milliseconds);
  const { user, system } = process.cpuUsage(before);
  asyncEnd.unsubscribe(countStats);
  ok(statted >= watchedFiles, `the watches statted ${statted} of ${watchedFiles} files`);
  return (user + system) / 1000;
}
