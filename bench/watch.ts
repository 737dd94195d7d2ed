import { deepStrictEqual } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import * as taskdiff from 'taskdiff';
import { computeFullScanInterval } from '../src/backends/native/watched-roots.js';
import { runProcess, runGit, type CommandContext } from './commands.js';
import { gitDiffs } from './git-diffs.js';
import { measureIdleCpuTime } from './idle-cpu.js';
import type { Bench } from './measure.js';
import { refreshIndexes } from './agent.js';
import { addWorktree, createCopiedIndexContext } from './worktrees.js';

const IDLE_WORKTREES = 100;

/** Times git with its fsmonitor daemon and untracked cache. Returns undefined if the daemon is unavailable. */
async function timeWithFsmonitor(
  bench: Bench,
  context: CommandContext,
  editFile: () => void,
): Promise<number | undefined> {
  const env = { ...context.env, GIT_CONFIG_PARAMETERS: "'core.fsmonitor=true' 'core.untrackedCache=true'" };
  const watched = { ...context, env };
  if ((await runProcess(watched, 'git', 'fsmonitor--daemon', 'start')).status !== 0) return undefined;
  try {
    // These put the daemon's token and the cache into the index.
    for (let i = 0; i < 2; i++) await runGit(watched, 'status', '--porcelain');
    return await bench.measureMedian({ before: editFile, run: () => gitDiffs.worktreeShortstat(watched, 'main') });
  } finally {
    await runGit(watched, 'fsmonitor--daemon', 'stop');
  }
}

export async function benchWatch(bench: Bench): Promise<void> {
  const agent = bench.createAgent(addWorktree(bench, 'watch'));
  await refreshIndexes(agent.directory);
  const context = createCopiedIndexContext(agent.makeInitialEdits().directory);
  const editFile = (): void => agent.appendToFiles();
  const plainGit = await bench.measureMedian({
    before: editFile,
    run: () => gitDiffs.worktreeShortstat(context, 'main'),
  });
  const withDaemon = await timeWithFsmonitor(bench, context, editFile);

  const watch = await taskdiff.watchWorktree(agent.directory, 'main');
  const pollCounts = (): Promise<unknown> => taskdiff.worktreeShortstat(agent.directory, 'main');
  editFile();
  deepStrictEqual(await pollCounts(), await gitDiffs.worktreeShortstat(context, 'main'));
  const [call, isLarge, ours] = [
    'worktreeShortstat under a watch',
    bench.files > 20_000,
    await bench.measureMedian({ before: editFile, run: pollCounts }),
  ];
  bench.reportRow({ call, git: plainGit, goal: isLarge ? 100 : undefined, ours });
  if (withDaemon)
    bench.reportRow({
      call: `${call}, against git's fsmonitor`,
      git: withDaemon,
      goal: isLarge ? 200 : undefined,
      ours,
    });

  const changes = watch[Symbol.asyncIterator]();
  await changes.next();
  const delays: number[] = [];
  while (delays.length < 20) {
    const next = changes.next();
    await sleep(30);
    const editedAt = performance.now();
    editFile();
    await next;
    delays.push(performance.now() - editedAt);
  }
  bench.reportRow({
    call: 'from an edit to the iterator, slowest of 20',
    ours: Math.max(...delays),
    unit: 'ms',
    goal: 100,
  });
  await watch.close();
}

/** Runs only on trees of 2,000 to 20,000 files. */
export async function benchIdle(bench: Bench): Promise<void> {
  if (bench.files < 2000 || bench.files > 20_000) return;
  const watches: taskdiff.WorktreeWatch[] = [];
  while (watches.length < IDLE_WORKTREES) {
    watches.push(
      await taskdiff.watchWorktree(
        (await taskdiff.createWorktree(bench.repository, `idle${watches.length}`, 'main')).path,
        'main',
      ),
    );
  }
  const loops = watches.map(async (watch) => {
    for await (const stat of watch) deepStrictEqual(stat.files, 0);
  });
  // Each watch runs one full scan in this interval.
  const idleTime = computeFullScanInterval(IDLE_WORKTREES * bench.files, IDLE_WORKTREES);
  await sleep(5000);
  bench.reportRow({
    call: `${IDLE_WORKTREES} idle watches, share of a core`,
    ours: (100 * (await measureIdleCpuTime(idleTime, IDLE_WORKTREES * bench.files))) / idleTime,
    unit: '%',
    goal: 2,
  });
  await Promise.all([...watches.map((watch) => watch.close()), ...loops]);
  await taskdiff.pruneOrphans(bench.repository, new Set());
}
