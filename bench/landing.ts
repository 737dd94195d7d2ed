// Times status, conflicts and landing. The base is ahead of the task, and a file is edited before each call.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { appendFileSync, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { openProject, type Project, type Task } from 'taskdiff';
import { runProcess, runGit, runGitSync, type CommandContext } from './commands.js';
import { type Bench, selectGoal, measureRounds, timeCall } from './measure.js';
import { buildStatLoop } from './stat-loop.js';
import { refreshIndexes, type Agent } from './agent.js';

export const BASE_AHEAD = 20;
const FAR_AHEAD = 5000;
const PAIRED_TASKS = 32;

/** Adds `count` commits to main. Each edits one of 20 files; the task edits two of them, forcing a content merge. */
export async function advanceBase({ repository }: Bench, agent: Agent, count: number): Promise<void> {
  const tip = runGitSync(repository, 'rev-parse', 'main');
  const start = Number(runGitSync(repository, 'log', '-1', '--format=%ct', tip));
  const paths = [...agent.editedPaths.slice(-2), ...agent.listUneditedPaths(BASE_AHEAD - 2)];
  const texts = paths.map((path) => runGitSync(repository, 'cat-file', 'blob', `${tip}:${path}`));
  const commits = Array.from({ length: count }, (_, i) => {
    const content = `// base ${i}\n${texts[i % paths.length]}\n`;
    const header = `commit refs/heads/ahead\ncommitter B <b@example.com> ${start + i + 1} +0000\ndata 5\nbase\n`;
    const file = `M 100644 inline ${paths[i % paths.length]}\ndata ${Buffer.byteLength(content)}\n${content}\n`;
    return `${header}${i === 0 ? `from ${tip}\n` : ''}${file}`;
  });
  await runGit({ cwd: repository, input: commits.join('') }, 'fast-import', '--quiet');
  runGitSync(repository, 'merge', '--quiet', '--ff-only', 'ahead');
  runGitSync(repository, 'branch', '--delete', 'ahead');
}

/** Returns a context in which git reuses a private copy of the task's index across calls. */
export function createPersistentIndexContext({ scratch }: Bench, task: Task): CommandContext {
  const index = join(scratch, `kept-index-${task.id}`);
  copyFileSync(runGitSync(task.path, 'rev-parse', '--path-format=absolute', '--git-path', 'index'), index);
  return { cwd: task.path, env: { GIT_INDEX_FILE: index } };
}

async function snapshotByGit(context: CommandContext): Promise<string> {
  await runGit(context, 'add', '-A');
  const tree = (await runGit(context, 'write-tree')).trim();
  return (await runGit(context, 'commit-tree', '-p', 'HEAD', '-m', 'files', tree)).trim();
}

const MERGE_TREE = ['merge-tree', '--write-tree', '--name-only', '--no-messages'];

export async function findConflictsByGit(context: CommandContext): Promise<string[]> {
  const { output } = await runProcess(context, 'git', ...MERGE_TREE, 'main', await snapshotByGit(context));
  return output.split('\n').slice(1, -1);
}

export const readStatusByGit = (context: CommandContext): Promise<unknown[]> =>
  Promise.all([
    runGit(context, 'rev-list', '--count', '--left-right', 'HEAD...main'),
    runGit(context, '--no-optional-locks', 'status', '--porcelain=v2', '-z'),
    runGit(context, 'merge-base', 'main', 'HEAD'),
    runProcess(context, 'git', ...MERGE_TREE, 'main', 'HEAD'),
  ]);

async function benchPolls(bench: Bench, task: Task, agent: Agent, isFarAhead: boolean): Promise<void> {
  const [plain, persistentIndex] = [{ cwd: task.path }, createPersistentIndexContext(bench, task)];
  const timeAfterEdit = (runCall: () => Promise<unknown>): Promise<number> =>
    bench.measureMedian({ before: () => agent.appendToFiles(), run: runCall });
  const reportPoll = (call: string, goal: number | undefined, theirs: number, ours: number): void =>
    bench.reportRow({
      call: isFarAhead ? `${call}, the base 5,000 ahead` : call,
      goal: isFarAhead ? undefined : goal,
      git: theirs,
      ours,
    });

  agent.appendToFiles();
  const first = await timeCall(() => task.status());
  const { ahead, behind } = await task.status();
  strictEqual(`${ahead}\t${behind}\n`, (await readStatusByGit(plain))[0]);
  const statusOfGit = await timeAfterEdit(() => readStatusByGit(plain));
  reportPoll('status, first call after a move', undefined, statusOfGit, first);
  reportPoll('status', selectGoal(bench, 5, 4, 2.5), statusOfGit, await timeAfterEdit(() => task.status()));
  deepStrictEqual(await task.conflicts(), await findConflictsByGit(persistentIndex));
  reportPoll(
    'conflicts',
    selectGoal(bench, 5, 5, 3.5),
    await timeAfterEdit(() => findConflictsByGit(persistentIndex)),
    await timeAfterEdit(() => task.conflicts()),
  );
  if (isFarAhead) return;
  const watch = await task.watch();
  reportPoll(
    'status under a watch',
    selectGoal(bench, 10, 20, 100),
    statusOfGit,
    await timeAfterEdit(() => task.status()),
  );
  await watch.close();
}

export async function landByGit({ repository }: Bench, task: Task): Promise<void> {
  const [inTask, inBase] = [{ cwd: task.path }, { cwd: repository }];
  await runGit(inTask, 'add', '-A');
  await runGit(inTask, 'commit', '-m', 'work');
  await runGit(inBase, 'merge', '--squash', task.branch);
  await runGit(inBase, 'commit', '-m', 'work');
}

async function benchLand(bench: Bench, project: Project): Promise<void> {
  const { repository } = bench;
  const task = await project.create('landing');
  const agent = bench.createAgent(task.path);
  let round = 0;
  async function timeLanding(landTask: () => Promise<unknown>): Promise<number> {
    runGitSync(task.path, 'reset', '--quiet', '--hard', 'main');
    await advanceBase(bench, agent, BASE_AHEAD);
    await refreshIndexes(repository, task.path);
    // Warm the caches, as a board that polls the task would.
    await task.status();
    for (const path of agent.editedPaths) appendFileSync(join(task.path, path), `// round ${++round}\n`);
    const elapsedMs = await timeCall(landTask);
    strictEqual(runGitSync(repository, 'diff', '--name-only', 'main~').split('\n').length, agent.editedPaths.length);
    return elapsedMs;
  }
  const times = await measureRounds(bench, async () => ({
    git: await timeLanding(() => landByGit(bench, task)),
    ours: await timeLanding(() => task.land({ message: 'work' })),
  }));
  bench.reportRow({ call: 'land', goal: 2, ...times });
  await task.remove({ discardWork: true });
}

/** Each task has committed nine files of its own, and is editing one that every fourth task edits too. */
async function benchPairs(bench: Bench, project: Project, agent: Agent): Promise<void> {
  const paths = agent.listUneditedPaths(10 * PAIRED_TASKS);
  const tasks: Task[] = [];
  while (tasks.length < PAIRED_TASKS) tasks.push(await project.create(`pair${tasks.length}`));
  for (const [i, task] of tasks.entries()) {
    for (const path of paths.slice(10 * i + 1, 10 * i + 10)) appendFileSync(join(task.path, path), `// ${task.id}\n`);
    await task.commit('work');
  }
  await refreshIndexes(...tasks.map(({ path }) => path));
  const contexts = tasks.map((task) => createPersistentIndexContext(bench, task));
  const editTasks = (): void =>
    tasks.forEach(({ path, id }, i) => appendFileSync(join(path, paths[10 * (i % 4)] as string), `// ${id}\n`));
  async function countConflictsByGit(): Promise<number> {
    const commits = await Promise.all(contexts.map(snapshotByGit));
    const input = commits.flatMap((one, i) => commits.slice(i + 1).map((other) => `${one} ${other}\n`)).join('');
    const output = await runGit({ cwd: bench.repository, input }, ...MERGE_TREE, '--stdin');
    return output.split('\0').filter((field) => field === '0').length;
  }
  editTasks();
  strictEqual((await project.conflicts()).length, await countConflictsByGit());
  const statLoop = buildStatLoop(bench, ...tasks.map(({ path }) => path));
  const { theirs, ours, floor, overFloor } = await measureRounds(bench, async () => {
    editTasks();
    const theirs = await timeCall(countConflictsByGit);
    // Flush git's writes, so that they slow neither taskdiff nor the stat loop.
    execFileSync('sync');
    const ours = await bench.measureMedian({ before: editTasks, run: () => project.conflicts() });
    const floor = statLoop.measureMedian();
    return { theirs, ours, floor, overFloor: ours / floor };
  });
  const call = `project.conflicts, ${PAIRED_TASKS} tasks`;
  bench.reportRow({ call, goal: 10, git: theirs, ours, others: { 'a bare loop of stat': floor } });
  bench.reportRow({ call: `${call}, over that loop's time`, ours: overFloor, unit: 'x', goal: 1.15 });
  await project.prune({ keep: [], discardWork: true });
}

export async function benchLanding(bench: Bench): Promise<void> {
  const { repository } = bench;
  const start = runGitSync(repository, 'rev-parse', 'main');
  const project = await openProject(repository);
  const task = await project.create('board');
  const agent = bench.createAgent(task.path).makeInitialEdits();
  await task.commit('work');
  await refreshIndexes(task.path);
  await advanceBase(bench, agent, BASE_AHEAD);
  await benchPolls(bench, task, agent, false);
  await advanceBase(bench, agent, FAR_AHEAD - BASE_AHEAD);
  await benchPolls(bench, task, agent, true);
  await task.remove({ discardWork: true });
  runGitSync(repository, 'reset', '--quiet', '--hard', start);

  await benchLand(bench, project);
  if (bench.files >= 2000 && bench.files < 20_000) await benchPairs(bench, project, agent);
  runGitSync(repository, 'reset', '--quiet', '--hard', start);
  await refreshIndexes(repository);
}
