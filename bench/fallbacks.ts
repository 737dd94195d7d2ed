import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as taskdiff from 'taskdiff';
import { gitDiffs } from './git-diffs.js';
import type { Bench } from './measure.js';
import { refreshIndexes } from './agent.js';
import { discardTasks, startTask, createCopiedIndexContext } from './worktrees.js';

async function measureAbortLatency(
  startCall: (signal: AbortSignal) => Promise<unknown>,
  abortAfter: number,
): Promise<number> {
  const controller = new AbortController();
  const settled = startCall(controller.signal).catch(() => {});
  await sleep(abortAfter);
  const abortedAt = performance.now();
  controller.abort();
  await settled;
  return performance.now() - abortedAt;
}

/** Measures the fallback backends, and the latency of an abort. */
export async function benchFallbacks(bench: Bench): Promise<void> {
  const agent = await startTask(bench, 'fallback');
  const { directory } = agent;
  await refreshIndexes(directory);
  const context = createCopiedIndexContext(agent.makeInitialEdits().directory);
  const editFile = (): void => agent.appendToFiles();
  const git = await bench.measureMedian({ before: editFile, run: () => gitDiffs.worktreeShortstat(context, 'main') });
  for (const [label, engine, goal] of [
    ['without nodegit', 'auto', 3],
    ['on git alone', 'git', 1 / 1.3],
  ] as const) {
    const previous = taskdiff.configure({ engine, repository: 'git' });
    bench.reportRow({
      call: `worktreeShortstat ${label}`,
      git,
      goal,
      ours: await bench.measureMedian({ before: editFile, run: () => taskdiff.worktreeShortstat(directory, 'main') }),
    });
    taskdiff.configure(previous);
  }

  // A file that would take minutes to hash keeps each call busy.
  truncateSync(join(directory, agent.editedPaths[0] ?? ''), 2 ** 38);
  const silentApi = taskdiff.createTaskWorktrees({ onWarning: () => {} });
  const calls: ((signal: AbortSignal) => Promise<unknown>)[] = [
    (signal) => silentApi.worktreeDiff(directory, 'main', Infinity, { signal }),
    (signal) => silentApi.autosaveCommit(directory, 'periodic', { signal }),
    (signal) => silentApi.removeWorktree(bench.repository, directory, undefined, { signal }),
    (signal) => silentApi.createWorktree(bench.repository, 'aborted', 'main', { signal }),
    (signal) => taskdiff.captureWorkspaceBaseline(directory, join(bench.scratch, 'aborted.git'), signal),
    (signal) => taskdiff.captureFastPathBaseline(directory, { signal }),
  ];
  const times: number[] = [];
  for (const startCall of calls) times.push(await measureAbortLatency(startCall, bench.files / 100));
  bench.reportRow({ call: 'slowest call to settle after an abort', ours: Math.max(...times), unit: 'ms', goal: 100 });
  await discardTasks(bench);
}
