// Load and soak benchmarks: concurrent polling, and resource growth over many calls.
import { strictEqual } from 'node:assert';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';

import * as taskdiff from 'taskdiff';

import { gitDiffs } from './git-diffs.js';
import type { Bench } from './measure.js';
import { refreshIndexes, type Agent } from './agent.js';
import { discardTasks, startTask, createCopiedIndexContext } from './worktrees.js';

const WORKTREE_COUNT = 32;
const POLLING_DURATION_MS = 5000;

/** Edits and polls all tasks in concurrent loops. Returns the milliseconds per poll. */
async function pollTasks(tasks: Agent[], pollTask: (task: Agent, i: number) => Promise<unknown>): Promise<number> {
  await Promise.all(tasks.map(pollTask));
  const started = performance.now();
  let pollCount = 0;
  const runPollLoop = async (task: Agent, i: number): Promise<void> => {
    for (; performance.now() - started < POLLING_DURATION_MS; pollCount++) {
      task.appendToFiles();
      await pollTask(task, i);
    }
  };
  await Promise.all(tasks.map(runPollLoop));
  return (performance.now() - started) / pollCount;
}

/** Runs only on trees of 2,000 to 20,000 files. */
export async function benchLoad(bench: Bench): Promise<void> {
  if (bench.files < 2000 || bench.files > 20_000) return;
  const tasks: Agent[] = [];
  while (tasks.length < WORKTREE_COUNT) tasks.push(await startTask(bench, `load${tasks.length}`));
  await refreshIndexes(...tasks.map((task) => task.directory));
  const contexts = tasks.map((task) => createCopiedIndexContext(task.makeInitialEdits().directory));
  const git = await pollTasks(tasks, (task, i) =>
    gitDiffs.worktreeShortstat(contexts[i] ?? { cwd: task.directory }, 'main'),
  );
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  const ours = await pollTasks(tasks, async (task) =>
    strictEqual((await taskdiff.worktreeShortstat(task.directory, 'main'))?.files, 25),
  );
  delay.disable();
  bench.reportRow({ call: `${WORKTREE_COUNT} worktrees polled concurrently, per poll`, ours, git, goal: 8 });
  bench.reportRow({ call: 'event-loop delay meanwhile, p99', ours: delay.percentile(99) / 1e6, unit: 'ms', goal: 10 });
  await discardTasks(bench);
}

/** Reports the growth in memory and file descriptors, excluding the first fifth of `steps`, which warms the heap. */
async function measureGrowth(
  bench: Bench,
  label: string,
  steps: number,
  runStep: (i: number) => Promise<unknown>,
): Promise<void> {
  const readUsage = (): [number, number] => [process.memoryUsage.rss() / 1e6, readdirSync('/dev/fd').length];
  let before = readUsage();
  for (let i = 0; i < steps; i++) {
    if (i === steps / 5) before = readUsage();
    await runStep(i);
  }
  const after = readUsage();
  bench.reportRow({ call: `${label}: memory growth`, ours: after[0] - before[0], unit: 'MB', goal: 20 });
  bench.reportRow({ call: `${label}: descriptor growth`, ours: after[1] - before[1], unit: 'files', goal: 0 });
}

/** Runs only on trees of under 2,000 files, where calls are fastest. */
export async function benchSoak(bench: Bench): Promise<void> {
  if (bench.files >= 2000) return;
  const { directory } = (await startTask(bench, 'soak')).makeInitialEdits();
  const calls = [taskdiff.worktreeShortstat, taskdiff.worktreeDiff, taskdiff.worktreeDiffStat, taskdiff.collectChanges];
  writeFileSync(join(directory, 'counter'), '');
  await measureGrowth(bench, '50,000 calls', 50_000, async (i) => {
    writeFileSync(join(directory, 'counter'), `${i}\n`, { flag: 'r+' });
    await calls[i % calls.length]?.(directory, 'main');
  });
  await measureGrowth(bench, '500 creates and removals', 500, async (i) => {
    const { path, branch } = await taskdiff.createWorktree(bench.repository, `c${i}`, 'main');
    await taskdiff.removeWorktree(bench.repository, path, branch);
  });
  await discardTasks(bench);
}
