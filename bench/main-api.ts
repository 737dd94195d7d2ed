// Times the main API against the flat calls, and with many remotes, tasks and watches.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as taskdiff from 'taskdiff';
import { computeFullScanInterval } from '../src/backends/native/watched-roots.js';
import { runGit, runGitSync } from './commands.js';
import { measureIdleCpuTime } from './idle-cpu.js';
import { type Bench, measureTimeRatio } from './measure.js';
import { buildStatLoop } from './stat-loop.js';
import { refreshIndexes, cloneForBench } from './agent.js';
import { getCachedRepository } from './trees.js';

const REMOTE_COUNT = 20;
const LISTED_TASKS = 1000;
const WATCHED = { projects: 10, tasksEach: 500, files: 200 };
const EDIT_COUNT = 50;

export async function benchMainApi(bench: Bench): Promise<void> {
  const { repository } = bench;
  const task = await (await taskdiff.openProject(repository)).create('api');
  const agent = bench.createAgent(task.path);
  await refreshIndexes(task.path);
  agent.makeInitialEdits();
  deepStrictEqual(await task.counts(), await taskdiff.worktreeShortstat(task.path, 'main'));
  const pairs = {
    counts: 'worktreeShortstat',
    stat: 'worktreeDiffStat',
    patch: 'worktreeDiff',
    changes: 'collectChanges',
  } as const;
  for (const [method, flat] of Object.entries(pairs) as [keyof typeof pairs, (typeof pairs)['stat']][]) {
    const ours = await measureTimeRatio(
      agent,
      () => task[method](),
      () => taskdiff[flat](task.path, 'main'),
    );
    bench.reportRow({ call: `task.${method}, over ${flat}'s time`, ours, unit: 'x', goal: 1.1 });
  }

  // Diff the same task against two names of one commit. Only the second name exists on the remotes.
  const [plain, shared] = ['HEAD', 'main'];
  const remotes = Array.from({ length: REMOTE_COUNT }, (_, i) => `remote${i}`);
  for (const remote of remotes) {
    runGitSync(repository, 'remote', 'add', remote, repository);
    runGitSync(repository, 'update-ref', `refs/remotes/${remote}/${shared}`, shared);
  }
  const withoutCandidates = await taskdiff.openWorktree(task.path, { base: plain });
  await sleep(100);
  const ours = await measureTimeRatio(
    agent,
    () => task.counts(),
    () => withoutCandidates.counts(),
  );
  bench.reportRow({
    call: `task.counts with ${REMOTE_COUNT} remotes, over that with no base to pick`,
    ours,
    unit: 'x',
    goal: 1.05,
  });
  for (const remote of remotes) runGitSync(repository, 'remote', 'remove', remote);
  await task.remove({ discardWork: true });
}

/** Creates a project with `count` small tasks, independent of the benchmark's tree. */
async function createProjectWithTasks({ scratch }: Bench, name: string, count: number): Promise<taskdiff.Project> {
  const root = join(scratch, name);
  cloneForBench(await getCachedRepository({ files: WATCHED.files, bytes: 200 }), root);
  const project = await taskdiff.openProject(root);
  for (let i = 0; i < count; i++) await project.create(`${name}-${i}`);
  return project;
}

/** Runs only with trees of up to 2,000 files. */
export async function benchManyTasks(bench: Bench): Promise<void> {
  if (bench.files > 2000) return;
  const project = await createProjectWithTasks(bench, 'listed', LISTED_TASKS);
  strictEqual((await project.tasks()).length, LISTED_TASKS);
  const call = `project.tasks, ${LISTED_TASKS.toLocaleString('en')} tasks`;
  const theirs = await bench.measureMedian({
    run: () => runGit({ cwd: project.root }, 'worktree', 'list', '--porcelain'),
  });
  bench.reportRow({ call, git: theirs, goal: 3, ours: await bench.measureMedian({ run: () => project.tasks() }) });
}

export async function benchManyWatches(bench: Bench): Promise<void> {
  if (bench.files > 2000) return;
  const projects: taskdiff.Project[] = [];
  while (projects.length < WATCHED.projects)
    projects.push(await createProjectWithTasks(bench, `watched${projects.length}`, WATCHED.tasksEach));
  const tasks = (await Promise.all(projects.map((project) => project.tasks()))).flat();
  const statLoop = buildStatLoop(bench, ...tasks.map(({ path }) => path));
  const watches = await Promise.all(projects.map((project) => project.watch()));
  const seen = new Set<string>();
  let onEvent: (id: string) => void = () => {};
  const loops = watches.map(async (watch) => {
    for await (const { id } of watch) {
      seen.add(id);
      onEvent(id);
    }
  });
  while (seen.size < tasks.length) await sleep(500);
  const label = `${tasks.length.toLocaleString('en')} watched tasks of ${WATCHED.files} files`;
  await sleep(2000);

  let slowest = 0;
  for (const { id, path } of tasks.filter((_, i) => i % (tasks.length / EDIT_COUNT) === 0)) {
    await sleep(30);
    const edited = performance.now();
    appendFileSync(join(path, 'edited'), 'more\n');
    await new Promise<void>((resolve) => (onEvent = (eventId) => void (eventId === id && resolve())));
    slowest = Math.max(slowest, performance.now() - edited);
  }
  bench.reportRow({ call: `${label}, slowest of ${EDIT_COUNT} edits`, ours: slowest, unit: 'ms', goal: 100 });

  // Each watch runs at least one full scan in this interval.
  const idleTime = computeFullScanInterval(tasks.length * WATCHED.files, tasks.length);
  const computeCpuPercent = (cost: number): number => (100 * cost) / idleTime;
  // The first interval includes setup costs: V8 collects garbage, and the kernel may evict inodes after writeback.
  for (const interval of ['first', 'second']) {
    const ours = computeCpuPercent(await measureIdleCpuTime(idleTime, tasks.length * WATCHED.files));
    bench.reportRow({ call: `${label}, share of a core in the ${interval} interval`, ours, unit: '%', goal: 2 });
  }
  const floor = computeCpuPercent(statLoop.measurePassCpuTime());
  bench.reportRow({ call: `${label}, share of a core for a bare loop of stat`, ours: floor, unit: '%' });
  await Promise.all([...watches.map((watch) => watch.close()), ...loops]);
}
