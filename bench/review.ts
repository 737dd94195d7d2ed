// Times review and undo calls. git reuses a private index across calls, which is its fastest setup.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { openWorktree, type Worktree } from 'taskdiff';
import { runGit, runGitSync, type CommandContext } from './commands.js';
import { type Bench, selectGoal, computeMedian } from './measure.js';
import { refreshIndexes, type Agent } from './agent.js';

const MANY_CHECKPOINTS = 1000;

interface UndoClient {
  agent: Agent;
  createCheckpoint(): Promise<string>;
  restoreCheckpoint(commit: string): Promise<unknown>;
}

export const getSnapshotStore = (bench: Bench): string => join(bench.repository, '.git/taskdiff/snapshots');
export const getStoreOption = (bench: Bench): string => `--git-dir=${getSnapshotStore(bench)}`;

export function createGitUndo(bench: Bench, cwd: string): Omit<UndoClient, 'agent'> {
  const context: CommandContext = { cwd, env: { GIT_INDEX_FILE: join(bench.scratch, 'review-index') } };
  copyFileSync(
    runGitSync(cwd, 'rev-parse', '--path-format=absolute', '--git-path', 'index'),
    join(bench.scratch, 'review-index'),
  );
  let count = 0;
  async function createCheckpoint(): Promise<string> {
    await runGit(context, 'add', '-A');
    const tree = (await runGit(context, 'write-tree')).trim();
    const commit = (await runGit(context, 'commit-tree', '-p', 'HEAD', '-m', 'checkpoint', tree)).trim();
    await runGit(context, 'update-ref', `refs/peer/${++count}`, commit);
    return commit;
  }
  const restoreCheckpoint = (commit: string): Promise<string> =>
    createCheckpoint().then(() => runGit(context, 'read-tree', '--reset', '-u', commit));
  return { createCheckpoint, restoreCheckpoint };
}

const createTaskdiffUndo = (bench: Bench, tree: Worktree): UndoClient => ({
  agent: bench.createAgent(tree.path).makeInitialEdits(),
  createCheckpoint: async () => (await tree.checkpoint()).commit,
  restoreCheckpoint: (commit) => tree.restore({ commit }),
});

async function benchUndo(bench: Bench, ours: UndoClient, theirs: UndoClient): Promise<void> {
  const snapshotTree = async (client: UndoClient): Promise<string> =>
    runGitSync(client.agent.directory, getStoreOption(bench), 'rev-parse', `${await client.createCheckpoint()}^{tree}`);
  const [ourStart, theirStart] = [await ours.createCheckpoint(), await theirs.createCheckpoint()];
  const expected = await snapshotTree(theirs);
  strictEqual(await snapshotTree(ours), expected);

  // Both agents write the same lines. Offset one, so that neither finds its objects already stored.
  theirs.agent.appendToFiles(20);
  const timeCheckpoint = (client: UndoClient): Promise<number> =>
    bench.measureMedian({ before: () => client.agent.appendToFiles(5), run: () => client.createCheckpoint() });
  bench.reportRow({
    call: 'checkpoint, 5 files edited',
    goal: selectGoal(bench, 3, 3, 4),
    git: await timeCheckpoint(theirs),
    ours: await timeCheckpoint(ours),
  });

  const timeRestore = (client: UndoClient, commit: string): Promise<number> =>
    bench.measureMedian({ before: () => client.agent.appendToFiles(20), run: () => client.restoreCheckpoint(commit) });
  bench.reportRow({
    call: 'restore, 20 files',
    goal: selectGoal(bench, 2.5, 3, 5),
    git: await timeRestore(theirs, theirStart),
    ours: await timeRestore(ours, ourStart),
  });
  deepStrictEqual([await snapshotTree(ours), await snapshotTree(theirs)], [expected, expected]);
}

/** Each pair of checkpoints is diffed once, so no result comes from a cache. */
async function benchCheckpointDiffs(bench: Bench, tree: Worktree, client: UndoClient): Promise<void> {
  const context = { cwd: tree.path };
  const commits = [await client.createCheckpoint()];
  while (commits.length <= 21) commits.push((client.agent.appendToFiles(5), await client.createCheckpoint()));
  const times = { ours: [] as number[], git: [] as number[] };
  for (const [i, to] of commits.slice(1).entries()) {
    const from = commits[i] as string;
    const started = performance.now();
    const [, , patch] = await Promise.all(
      [['--name-status', '-z'], ['--numstat', '-z'], []].map((options) =>
        runGit(context, getStoreOption(bench), 'diff', ...options, from, to),
      ),
    );
    const halfway = performance.now();
    const { files } = await tree.changes({ from: { commit: from }, to: { commit: to } });
    times.ours.push(performance.now() - halfway);
    times.git.push(halfway - started);
    strictEqual(files.map((file) => file.patch).join(''), patch);
  }
  bench.reportRow({
    call: 'changes between two checkpoints, first call',
    goal: 3,
    git: computeMedian(times.git),
    ours: computeMedian(times.ours),
  });
}

async function benchOneFile(bench: Bench, tree: Worktree, agent: Agent): Promise<void> {
  const context = { cwd: tree.path };
  const path = agent.editedPaths[0] as string;
  const base = runGitSync(tree.path, 'merge-base', 'main', 'HEAD');
  const rows: [string, () => Promise<Buffer>, () => Promise<string>][] = [
    ['one file’s patch', () => tree.patch({ paths: [path] }), () => runGit(context, 'diff', base, '--', path)],
    [
      'readFile at the base',
      () => tree.readFile(path, { at: 'base' }),
      () => runGit(context, 'cat-file', 'blob', `${base}:${path}`),
    ],
  ];
  for (const [call, runOurs, runTheirs] of rows) {
    strictEqual(String(await runOurs()), await runTheirs());
    bench.reportRow({
      call,
      goal: 5,
      git: await bench.measureMedian({ run: runTheirs }),
      ours: await bench.measureMedian({ run: runOurs }),
    });
  }
}

async function benchManyCheckpoints(bench: Bench, client: UndoClient): Promise<void> {
  const start = await client.createCheckpoint();
  const times: number[] = [];
  while (times.length < MANY_CHECKPOINTS) {
    // The file would otherwise grow, and take longer to store.
    if (times.length % 100 === 99) await client.restoreCheckpoint(start);
    client.agent.appendToFiles();
    const started = performance.now();
    await client.createCheckpoint();
    times.push(performance.now() - started);
  }
  const ours = computeMedian(times.slice(-100)) / computeMedian(times.slice(0, 100));
  bench.reportRow({ call: 'the last of 1,000 checkpoints', ours, unit: 'times the first', goal: 1.5 });
}

export async function benchReview(bench: Bench): Promise<void> {
  const [ourPath, theirPath] = [join(bench.scratch, 'review'), join(bench.scratch, 'review-peer')];
  for (const path of [ourPath, theirPath])
    runGitSync(bench.repository, '-c', 'checkout.workers=0', 'worktree', 'add', '--detach', path, 'main');
  await refreshIndexes(ourPath, theirPath);
  const tree = await openWorktree(ourPath, { base: 'main' });
  const ours = createTaskdiffUndo(bench, tree);
  await benchOneFile(bench, tree, ours.agent);
  await benchUndo(bench, ours, {
    agent: bench.createAgent(theirPath).makeInitialEdits(),
    ...createGitUndo(bench, theirPath),
  });
  await benchCheckpointDiffs(bench, tree, ours);
  if (bench.files < 20_000) await benchManyCheckpoints(bench, ours);
  await tree.dropCheckpoints();
  for (const path of [ourPath, theirPath]) runGitSync(bench.repository, 'worktree', 'remove', '--force', path);
}
