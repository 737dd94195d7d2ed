import { deepStrictEqual } from 'node:assert';

import * as taskdiff from 'taskdiff';
import type { CommandContext } from './commands.js';
import { gitDiffs } from './git-diffs.js';
import type { Bench } from './measure.js';
import { createNodegitDiffs } from './nodegit-diffs.js';
import { buildStatLoop } from './stat-loop.js';
import { refreshIndexes, type Agent } from './agent.js';
import { addWorktree, createCopiedIndexContext } from './worktrees.js';

type DiffName = keyof typeof gitDiffs;
const DIFF_NAMES = Object.keys(gitDiffs) as DiffName[];

async function assertMatchesGit(name: DiffName, context: CommandContext): Promise<void> {
  const result = await taskdiff[name](context.cwd, 'main');
  const comparable =
    typeof result === 'object' && result && 'changes' in result
      ? result.changes.files.map(({ adds, dels, patch }) => ({ adds, dels, patch }))
      : result;
  deepStrictEqual(comparable, await gitDiffs[name](context, 'main'), `${name} differs from git`);
}

async function compareDiffs(
  bench: Bench,
  agent: Agent,
  context: CommandContext,
  label: string,
  goals: { first: number; repeat?: number; floor?: () => number },
  peers: Partial<Record<DiffName, () => Promise<unknown>>> = {},
): Promise<void> {
  const editFile = (): void => agent.appendToFiles();
  for (const name of DIFF_NAMES) {
    await assertMatchesGit(name, context);
    const runDiff = (): Promise<unknown> => taskdiff[name](agent.directory, 'main');
    const git = await bench.measureMedian({ before: editFile, run: () => gitDiffs[name](context, 'main') });
    const runPeer = peers[name];
    const nodegit = runPeer && { nodegit: await bench.measureMedian({ before: editFile, run: runPeer }) };
    const ours = await bench.measureMedian({ before: editFile, run: runDiff });
    const floor = goals.floor?.();
    const others = { ...nodegit, ...(floor && { 'a bare loop of stat': floor }) };
    bench.reportRow({ call: `${name}${label}`, git, others, goal: goals.repeat, ours });
    if (floor) bench.reportRow({ call: `${name}, over that loop's time`, ours: ours / floor, unit: 'x', goal: 1.15 });
    await taskdiff.releaseCaches();
    const first = await bench.measureMedian({
      before: editFile,
      run: runDiff,
      after: () => void taskdiff.releaseCaches(),
    });
    bench.reportRow({ call: `${name}${label}, first call`, git, goal: goals.first, ours: first });
  }
}

export async function benchDiffs(bench: Bench): Promise<void> {
  const agent = bench.createAgent(addWorktree(bench, 'diffs'));
  await refreshIndexes(agent.directory);
  const context = createCopiedIndexContext(agent.makeInitialEdits().directory);
  const nodegit = await createNodegitDiffs(agent.directory);
  deepStrictEqual(
    (await nodegit.worktreeShortstat()).files,
    (await gitDiffs.worktreeShortstat(context, 'main')).files,
    'nodegit differs from git',
  );
  // On a large tree, stat calls dominate the time, so the goal is relative to a bare stat loop.
  const repeated =
    bench.files > 20_000 ? { floor: buildStatLoop(bench, agent.directory).measureMedian } : { repeat: 8 };
  await compareDiffs(bench, agent, context, '', { first: 2, ...repeated }, nodegit);

  await taskdiff.collectChanges(agent.directory, 'main');
  bench.reportRow({ call: 'resident state', ours: taskdiff.residentBytes() / 1e6, unit: 'MB', goal: 40 });
  if (agent.canRewrite)
    await compareDiffs(bench, agent.rewriteFiles(), context, ', 3,000 changes', { first: 1.5, repeat: 10 });
}
