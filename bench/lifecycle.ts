import { deepStrictEqual, strictEqual } from 'node:assert';

import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import {
  autosaveCommit,
  branchFor,
  createWorktree,
  flushRemovals,
  openProject,
  recoverWorktree,
  removeWorktree,
  WORKTREES_DIR,
  worktreeShortstat,
  worktreeSizeBytes,
} from 'taskdiff';
import { runProcess, runGit, runGitSync, type CommandContext } from './commands.js';
import { type Bench, measureRounds, type Row, selectGoal, timeCall, type Timing } from './measure.js';
import { refreshIndexes } from './agent.js';
import { discardTasks, removePeerByGit, startTask } from './worktrees.js';

async function benchCreateAndRemove(bench: Bench): Promise<void> {
  const main = { cwd: bench.repository };
  const peer = join(bench.repository, '.ai/peer');
  const bindGitCreate = (workers: number) => (): Promise<string> =>
    runGit(main, '-c', `checkout.workers=${workers}`, 'worktree', 'add', '-b', 'peer', peer, 'main');
  const removeByGit = (): Promise<void> => removePeerByGit(bench, peer);
  const times = await measureRounds(bench, async (round) => {
    let path = '';
    const gitCreated = await timeCall(bindGitCreate(1));
    const gitRemoved = await timeCall(removeByGit);
    const created = await timeCall(async () => ({ path } = await createWorktree(main.cwd, 'ours', 'main')));
    if (round === 0)
      deepStrictEqual(
        [runGitSync(path, 'status', '--porcelain'), runGitSync(path, 'write-tree')],
        ['', runGitSync(main.cwd, 'rev-parse', 'main^{tree}')],
      );
    const removed = await timeCall(() => removeWorktree(main.cwd, path, branchFor('ours')));
    strictEqual(existsSync(path), false);
    const parallel = await timeCall(bindGitCreate(availableParallelism()));
    await timeCall(removeByGit);
    return { gitCreated, gitRemoved, created, removed, parallel };
  });
  bench.reportRow({
    call: 'createWorktree',
    ours: times.created,
    git: times.gitCreated,
    goal: 2,
    others: { 'git with checkout.workers': times.parallel },
  });
  bench.reportRow({ call: 'removeWorktree', ours: times.removed, git: times.gitRemoved, goal: 1.5 });
}

/** Times removal and recovery of a task with one commit and uncommitted edits, which the removal must save. */
export async function benchRecovery(bench: Bench): Promise<void> {
  const main = { cwd: bench.repository };
  const peer = { cwd: join(bench.repository, '.ai/peer') };
  const { path, branch } = await createWorktree(main.cwd, 'saved', 'main');
  await runGit(main, '-c', 'checkout.workers=0', 'worktree', 'add', '-b', 'peer', peer.cwd, 'main');
  const tasks = [bench.createAgent(path).makeInitialEdits(), bench.createAgent(peer.cwd).makeInitialEdits()];
  for (const { directory } of tasks) runGitSync(directory, 'commit', '--quiet', '--all', '-m', directory);
  // Make the contents differ, or git would skip writing the objects that taskdiff has already stored.
  tasks[1]?.appendToFiles(20);

  const removeByGit = async (): Promise<void> => {
    await runGit(peer, 'add', '-A');
    const commit = await runGit(
      peer,
      'commit-tree',
      '-p',
      'HEAD',
      '-m',
      'save',
      (await runGit(peer, 'write-tree')).trim(),
    );
    await runGit(main, 'update-ref', 'refs/saved', commit.trim());
    await removePeerByGit(bench, peer.cwd);
  };
  const recoverByGit = async (): Promise<void> => {
    await runGit(main, 'worktree', 'add', '-b', 'peer', peer.cwd, 'refs/saved^');
    await runGit(peer, 'read-tree', '-u', '--reset', 'refs/saved');
    await runGit(peer, 'read-tree', '--reset', 'HEAD');
  };
  const project = await openProject(main.cwd, { worktreesDir: WORKTREES_DIR });
  const removeTask = (): Promise<void> => removeWorktree(main.cwd, path, branch);
  const recoverTask = (): Promise<unknown> => recoverWorktree(main.cwd, 'saved');
  const times = await measureRounds(bench, async () => {
    for (const task of tasks) task.appendToFiles(20);
    // An agent's task is older than the second in which its index was written, and an orchestrator has diffed it.
    await refreshIndexes(path, peer.cwd);
    await worktreeShortstat(path, 'main');
    const before = runGitSync(path, 'diff');
    const gitRemoved = await timeCall(removeByGit);
    let removed = 0;
    const freed = await timeCall(async () => {
      const started = performance.now();
      await removeTask();
      removed = performance.now() - started;
      await flushRemovals(main.cwd);
    });
    const [gitRecovered, recovered] = [await timeCall(recoverByGit), await timeCall(recoverTask)];
    strictEqual(runGitSync(path, 'diff'), before);
    await removeTask();
    await project.prepare({ count: 1, base: 'main' });
    const fromSpare = await timeCall(recoverTask);
    // Replenishing the pool in the background would slow the next measurement.
    await project.prepare({ count: 0 });
    strictEqual(runGitSync(path, 'diff'), before);
    return { gitRemoved, removed, freed, gitRecovered, recovered, fromSpare };
  });
  for (const [call, ours, git, goal] of [
    ['removeWorktree, with work to save', times.removed, times.gitRemoved, selectGoal(bench, 4, 15, 40)],
    ['removeWorktree, until the disk is free', times.freed, times.gitRemoved, 1],
    ['recoverWorktree, with no spare', times.recovered, times.gitRecovered, selectGoal(bench, 2, 2.5, 2.5)],
    ['recoverWorktree, from a spare', times.fromSpare, times.gitRecovered, selectGoal(bench, 4, 10, 30)],
  ] as const)
    bench.reportRow({ call, ours, git, goal });
  for (const [directory, name] of [
    [path, branch],
    [peer.cwd, 'peer'],
  ] as const)
    await removeWorktree(main.cwd, directory, name, { discardWork: true });
}

/** `git status` represents the conflict check. The check's scan of changed files for markers is omitted. */
export async function autosaveByGit(context: CommandContext): Promise<void> {
  await runGit(context, 'status', '--porcelain');
  await runGit(context, 'add', '-A');
  if ((await runProcess(context, 'git', 'diff', '--cached', '--quiet')).status === 0) return;
  await runGit(context, 'commit', '--no-verify', '-m', 'cezar autosave (periodic)');
}

export async function benchLifecycle(bench: Bench): Promise<void> {
  await benchCreateAndRemove(bench);
  const [ours, theirs] = [await startTask(bench, 'ours'), await startTask(bench, 'theirs')];
  await refreshIndexes(ours.directory, theirs.directory);
  const saveByTaskdiff = (): Promise<string> => autosaveCommit(ours.directory, 'periodic');
  const saveByGit = (): Promise<void> => autosaveByGit({ cwd: theirs.directory });
  for (const task of [ours, theirs]) task.makeInitialEdits();
  await Promise.all([saveByTaskdiff(), saveByGit()]);
  strictEqual(
    runGitSync(ours.directory, 'rev-parse', 'HEAD^{tree}'),
    runGitSync(theirs.directory, 'rev-parse', 'HEAD^{tree}'),
  );

  const compareTimings = async (
    call: string,
    goal: number,
    ourTiming: Timing,
    peer: Timing,
    others?: Row['others'],
  ): Promise<void> =>
    bench.reportRow({
      call,
      goal,
      others,
      git: await bench.measureMedian(peer),
      ours: await bench.measureMedian(ourTiming),
    });
  // Make the contents differ, or git would skip writing the objects that taskdiff has already stored.
  theirs.appendToFiles(20);
  const saveEdits = async (): Promise<void> => strictEqual(await saveByTaskdiff(), 'committed');
  await compareTimings(
    'autosaveCommit, 20 edited files',
    4,
    { before: () => ours.appendToFiles(20), run: saveEdits },
    { before: () => theirs.appendToFiles(20), run: saveByGit },
  );
  await refreshIndexes(ours.directory, theirs.directory);
  const status = await bench.measureMedian({ run: () => runGit({ cwd: theirs.directory }, 'status', '--porcelain') });
  await compareTimings(
    'autosaveCommit, clean tree',
    4,
    { run: saveByTaskdiff },
    { run: saveByGit },
    { 'git status alone': status },
  );

  const runDu = async (): Promise<number> =>
    parseInt((await runProcess({ cwd: ours.directory }, 'du', '-sk', '.')).output) * 1024;
  strictEqual(await worktreeSizeBytes(ours.directory), await runDu());
  await compareTimings(
    'worktreeSizeBytes, against du',
    2,
    { run: () => worktreeSizeBytes(ours.directory) },
    { run: runDu },
  );
  await discardTasks(bench);
}
