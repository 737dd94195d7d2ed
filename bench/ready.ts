// Times `project.create` from a spare, with copied ignored files, and with submodules.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openProject, type Project, type Task } from 'taskdiff';
import { runProcess, runGit, runGitSync } from './commands.js';
import { advanceBase, BASE_AHEAD } from './landing.js';
import { type Bench, selectGoal, measureRounds, timeCall } from './measure.js';
import { refreshIndexes } from './agent.js';
import { getCachedRepository } from './trees.js';
import { removePeerByGit } from './worktrees.js';

const MODULE_FILES = 50_000;
const SUBMODULE = { files: 800, bytes: 16_600 };
const SUBMODULES = ['one', 'two', 'three'];

/** Times a create, checks the task, and removes it. */
async function timeCreate(project: Project, checkTask: (task: Task) => void = () => {}): Promise<number> {
  const elapsedMs = await timeCall(() => project.create('ready'));
  // Replenishing the pool in the background would slow the next measurement.
  await project.prepare({ count: 0 });
  const task = await project.task('ready');
  deepStrictEqual([runGitSync(task.path, 'status', '--porcelain'), runGitSync(task.path, 'diff', 'main')], ['', '']);
  checkTask(task);
  await task.remove({ discardWork: true });
  return elapsedMs;
}

async function benchSpares(bench: Bench): Promise<void> {
  const { repository } = bench;
  const [project, agent] = [await openProject(repository), bench.createAgent(repository)];
  const [start, peer] = [runGitSync(repository, 'rev-parse', 'main'), `${repository}.worktrees/.peer`];
  const times = await measureRounds(bench, async () => {
    const theirs = await timeCall(() => runGit({ cwd: repository }, 'worktree', 'add', '-b', 'peer', peer, 'main'));
    await removePeerByGit(bench, peer);
    const plain = await timeCreate(project);
    await project.prepare({ count: 1 });
    await advanceBase(bench, agent, BASE_AHEAD);
    return { theirs, plain, fromSpare: await timeCreate(project) };
  });
  bench.reportRow({
    call: 'create, with no spare',
    goal: selectGoal(bench, 3, 3, 2.5),
    git: times.theirs,
    ours: times.plain,
  });
  const call = `create, from a spare ${BASE_AHEAD} commits old`;
  bench.reportRow({ call, goal: selectGoal(bench, 4, 15, 50), git: times.theirs, ours: times.fromSpare });
  runGitSync(repository, 'reset', '--quiet', '--hard', start);
  await refreshIndexes(repository);
}

function createMinimalRepository({ scratch }: Bench, name: string): string {
  const root = join(scratch, name);
  runGitSync(scratch, 'init', '--quiet', root);
  writeFileSync(join(root, '.gitignore'), 'node_modules/\n');
  runGitSync(root, 'add', '.');
  runGitSync(root, 'commit', '--quiet', '-m', 'start');
  return root;
}

/** Compares the entire `create` with `cp -a` alone. */
async function benchCopies(bench: Bench): Promise<void> {
  const root = createMinimalRepository(bench, 'modules');
  writeFileSync(join(root, '.worktreeinclude'), 'node_modules/\n');
  for (let i = 0; i < MODULE_FILES; i++) {
    const subdirectory = join(root, `node_modules/package${Math.floor(i / 50)}/lib${Math.floor(i / 10) % 5}`);
    if (i % 10 === 0) mkdirSync(subdirectory, { recursive: true });
    writeFileSync(join(subdirectory, `file${i}.js`), 'x'.repeat(200 << (i % 8)));
  }
  const [project, copy] = [await openProject(root), join(bench.scratch, 'modules-copy')];
  const checkFileCount = ({ path }: Task): void =>
    strictEqual(execFileSync('find', [join(path, 'node_modules'), '-type', 'f', '-printf', '.']).length, MODULE_FILES);
  const times = await measureRounds({ ...bench, files: MODULE_FILES }, async () => {
    const theirs = await timeCall(() => runProcess({ cwd: root }, 'cp', '-a', 'node_modules', copy));
    rmSync(copy, { recursive: true });
    return { git: theirs, ours: await timeCreate(project, checkFileCount) };
  });
  bench.reportRow({ call: 'create, copying 50,000 files, against cp -a', goal: 2, ...times });
}

/** Compares the entire `create` with `git submodule update` alone. */
async function benchSubmodules(bench: Bench): Promise<void> {
  const [root, url] = [createMinimalRepository(bench, 'super'), await getCachedRepository(SUBMODULE)];
  const submodule = ['-c', 'protocol.file.allow=always', 'submodule'];
  for (const name of SUBMODULES) runGitSync(root, ...submodule, 'add', url, name);
  runGitSync(root, 'commit', '--quiet', '-m', 'submodules');
  const [project, peer] = [await openProject(root), join(bench.scratch, 'super-peer')];
  const checkTask = ({ path }: Task): void =>
    strictEqual(/^[-+]/m.test(runGitSync(path, 'submodule', 'status')), false);
  const times = await measureRounds(bench, async () => {
    runGitSync(root, 'worktree', 'add', '--detach', peer, 'main');
    const theirs = await timeCall(() => runGit({ cwd: peer }, ...submodule, 'update', '--init'));
    runGitSync(root, 'worktree', 'remove', '--force', peer);
    return { git: theirs, ours: await timeCreate(project, checkTask) };
  });
  bench.reportRow({ call: 'create, with 3 submodules of 800 files', goal: 3, ...times });
}

export async function benchReady(bench: Bench): Promise<void> {
  await benchSpares(bench);
  if (bench.files > 2000) return;
  await benchCopies(bench);
  await benchSubmodules(bench);
}
