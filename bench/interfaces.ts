// Times each method of the main API through the library, the server and the command, against equivalent git commands.
import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { captureWorkspaceBaseline, computeWorkspaceDiff, openProject, type Project, type Task } from 'taskdiff';
import { runCommand } from './command-line.js';
import { runProcess, runGit, runGitSync } from './commands.js';
import { gitDiffs } from './git-diffs.js';
import { findConflictsByGit, landByGit, readStatusByGit, createPersistentIndexContext } from './landing.js';
import { autosaveByGit } from './lifecycle.js';
import { type Bench, computeMedian, timeCall } from './measure.js';
import { createGitUndo, getSnapshotStore, getStoreOption } from './review.js';
import { startServer } from './server.js';
import { refreshIndexes, type Agent } from './agent.js';
import { captureByGit, diffByGit, createHermeticGit } from './workspace.js';
import { createCopiedIndexContext } from './worktrees.js';

interface Job {
  /** The server method, which is called with the task's `path`. */
  method: string;
  params?: object;
  command?: string;
  runLibrary(this: void): Promise<unknown>;
  runGit(this: void): Promise<unknown>;
  /** Runs before each call, untimed. The default edits one file. */
  before?(this: void): unknown;
  /** True if the call writes or deletes an entire working tree. */
  isHeavy?: boolean;
}

const SAMPLES = { light: 9, heavy: 3 };
const RECOVERIES = 'refs/taskdiff/recovery';

function createReadJobs(bench: Bench, project: Project, task: Task, agent: Agent): Job[] {
  const [inTask, copiedIndex, persistentIndex] = [
    { cwd: task.path },
    createCopiedIndexContext(task.path),
    createPersistentIndexContext(bench, task),
  ];
  const file = agent.editedPaths[0] as string;
  const base = runGitSync(task.path, 'merge-base', 'main', 'HEAD');
  const listRecoveries = (): Promise<string> =>
    runGit(inTask, 'for-each-ref', '--format=%(refname) %(contents)', RECOVERIES);
  return [
    {
      method: 'worktree.counts',
      command: 'diff timed --shortstat',
      runLibrary: () => task.counts(),
      runGit: () => gitDiffs.worktreeShortstat(copiedIndex, 'main'),
    },
    {
      method: 'worktree.stat',
      command: 'diff timed --stat',
      runLibrary: () => task.stat(),
      runGit: () => gitDiffs.worktreeDiffStat(copiedIndex, 'main'),
    },
    {
      method: 'worktree.patch',
      command: 'diff timed',
      runLibrary: () => task.patch(),
      runGit: () => gitDiffs.worktreeDiff(copiedIndex, 'main'),
    },
    {
      method: 'worktree.changes',
      command: 'changes timed --json',
      runLibrary: () => task.changes(),
      runGit: () => gitDiffs.collectChanges(copiedIndex, 'main'),
    },
    {
      method: 'worktree.readFile',
      params: { file, at: 'base' },
      runLibrary: () => task.readFile(file, { at: 'base' }),
      runGit: () => runGit(inTask, 'cat-file', 'blob', `${base}:${file}`),
    },
    {
      method: 'worktree.commits',
      command: 'log timed',
      runLibrary: () => task.commits(),
      runGit: () => runGit(inTask, 'log', 'main..HEAD'),
    },
    {
      method: 'worktree.status',
      command: 'status timed',
      runLibrary: () => task.status(),
      runGit: () => readStatusByGit(inTask),
    },
    {
      method: 'worktree.conflicts',
      command: 'conflicts timed',
      runLibrary: () => task.conflicts(),
      runGit: () => findConflictsByGit(persistentIndex),
    },
    {
      method: 'worktree.sizeBytes',
      runLibrary: () => task.sizeBytes(),
      runGit: () => runProcess(inTask, 'du', '-sk', '.'),
    },
    {
      method: 'task.inspect',
      runLibrary: () => task.inspect(),
      runGit: () => runGit(inTask, 'rev-parse', 'HEAD', '--abbrev-ref', 'HEAD'),
    },
    {
      method: 'project.tasks',
      runLibrary: () => project.tasks(),
      runGit: () => runGit(inTask, 'worktree', 'list', '--porcelain'),
    },
    {
      method: 'project.recoveries',
      command: 'recover',
      runLibrary: () => project.recoveries(),
      runGit: listRecoveries,
    },
    {
      method: 'project.prune',
      params: { keep: ['timed'] },
      command: 'prune --keep timed',
      runLibrary: () => project.prune({ keep: ['timed'] }),
      runGit: () => runGit(inTask, 'worktree', 'prune').then(listRecoveries),
    },
  ];
}

async function createUndoJobs(bench: Bench, task: Task, agent: Agent): Promise<Job[]> {
  const [inTask, peer] = [{ cwd: task.path }, createGitUndo(bench, task.path)];
  const { commit } = await task.checkpoint();
  const listCheckpoints = (format: string): Promise<string> =>
    runGit(inTask, getStoreOption(bench), 'for-each-ref', `--format=${format}`, 'refs/taskdiff/checkpoints');
  return [
    {
      method: 'worktree.checkpoints',
      command: 'checkpoints timed',
      runLibrary: () => task.checkpoints(),
      runGit: () => listCheckpoints('%(refname) %(contents)'),
    },
    {
      method: 'worktree.checkpoint',
      command: 'checkpoint timed',
      before: () => agent.appendToFiles(5),
      runLibrary: () => task.checkpoint(),
      runGit: () => peer.createCheckpoint(),
    },
    {
      method: 'worktree.restore',
      params: { to: { commit } },
      command: `restore timed ${commit}`,
      before: () => agent.appendToFiles(20),
      runLibrary: () => task.restore({ commit }),
      runGit: () => peer.restoreCheckpoint(commit),
    },
    {
      method: 'worktree.dropCheckpoints',
      command: 'checkpoints timed --drop',
      before: () => task.checkpoint(),
      runLibrary: () => task.dropCheckpoints(),
      runGit: async () =>
        runGit({ ...inTask, input: await listCheckpoints('delete %(refname)') }, 'update-ref', '--stdin'),
    },
  ];
}

function createLandingJobs(bench: Bench, task: Task, agent: Agent): Job[] {
  const inTask = { cwd: task.path };
  function moveBase(): void {
    appendFileSync(join(bench.repository, agent.listUneditedPaths(1)[0] as string), '\n');
    runGitSync(bench.repository, 'commit', '--quiet', '--all', '--message', 'base');
    agent.appendToFiles();
  }
  function resetTask(): void {
    runGitSync(task.path, 'reset', '--quiet', '--hard', 'main');
    moveBase();
    agent.appendToFiles(20);
  }
  return [
    {
      method: 'worktree.commit',
      params: { message: 'work' },
      command: 'save timed',
      before: () => agent.appendToFiles(20),
      runLibrary: () => task.commit('work'),
      runGit: () => autosaveByGit(inTask),
    },
    {
      method: 'task.update',
      command: 'update timed',
      before: moveBase,
      runLibrary: () => task.update(),
      runGit: () => runGit(inTask, 'merge', '--no-edit', 'main'),
    },
    {
      method: 'task.land',
      command: 'land timed',
      before: resetTask,
      runLibrary: () => task.land(),
      runGit: () => landByGit(bench, task),
    },
  ];
}

function createLifecycleJobs(bench: Bench, project: Project, agent: Agent): Job[] {
  const [id, branch, recoveryRef] = ['made', 'task/made', 'refs/peer/made'];
  const [main, inTask] = [{ cwd: bench.repository }, { cwd: join(`${bench.repository}.worktrees`, id) }];
  const pruneTasks = (): Promise<unknown> => project.prune({ keep: ['timed'], discardWork: true });
  const addWorktreeByGit = (start: string): Promise<string> =>
    runGit(main, 'worktree', 'add', '-b', branch, inTask.cwd, start);
  async function ensureRecovery(): Promise<void> {
    await pruneTasks();
    if ((await project.recoveries()).length > 0) return;
    const task = await project.create(id);
    for (const path of agent.editedPaths) appendFileSync(join(task.path, path), '\n');
    await task.remove();
    await runGit(main, 'fetch', '--quiet', getSnapshotStore(bench), `+${RECOVERIES}/${id}:${recoveryRef}`);
  }
  async function recoverByGit(): Promise<void> {
    await addWorktreeByGit(`${recoveryRef}^`);
    await runGit(inTask, 'read-tree', '-u', '--reset', recoveryRef);
    await runGit(inTask, 'read-tree', '--reset', 'HEAD');
  }
  const removeByGit = (): Promise<string> =>
    runGit(main, 'worktree', 'remove', inTask.cwd).then(() => runGit(main, 'branch', '-D', branch));
  return [
    {
      method: 'project.create',
      command: `create ${id}`,
      before: pruneTasks,
      runLibrary: () => project.create(id),
      runGit: () => addWorktreeByGit('main'),
    },
    {
      method: 'task.remove',
      command: `remove ${id}`,
      before: () => pruneTasks().then(() => project.create(id)),
      runLibrary: async () => (await project.task(id)).remove(),
      runGit: removeByGit,
    },
    {
      method: 'project.recover',
      command: `recover ${id}`,
      before: ensureRecovery,
      runLibrary: () => project.recover(id),
      runGit: recoverByGit,
    },
  ].map((job) => ({ ...job, params: { id }, isHeavy: true }));
}

async function createWorkspaceJobs({ scratch }: Bench, { path }: Task): Promise<Job[]> {
  const [gitDir, theirDir, newGitDir] = [
    join(scratch, 'kept.git'),
    join(scratch, 'kept-peer.git'),
    join(scratch, 'fresh.git'),
  ];
  const [ref, theirRef] = [
    await captureWorkspaceBaseline(path, gitDir),
    await captureByGit(createHermeticGit(path, theirDir)),
  ];
  return [
    {
      method: 'workspace.captureWorkspaceBaseline',
      params: { gitDir: newGitDir },
      command: `workspace baseline ${path} --git-dir ${newGitDir}`,
      isHeavy: true,
      before: () => rmSync(newGitDir, { recursive: true, force: true }),
      runLibrary: () => captureWorkspaceBaseline(path, newGitDir),
      runGit: () => captureByGit(createHermeticGit(path, newGitDir)),
    },
    {
      method: 'workspace.computeWorkspaceDiff',
      params: { gitDir, ref },
      command: `workspace diff ${ref} ${path} --git-dir ${gitDir}`,
      runLibrary: () => computeWorkspaceDiff(gitDir, path, ref),
      runGit: () => diffByGit(createHermeticGit(path, theirDir), theirRef),
    },
  ];
}

export async function benchInterfaces(bench: Bench): Promise<void> {
  const { repository } = bench;
  const start = runGitSync(repository, 'rev-parse', 'main');
  const [project, server] = [await openProject(repository), startServer()];
  const task = await project.create('timed');
  const agent = bench.createAgent(task.path).makeInitialEdits();
  await task.commit('work');
  await refreshIndexes(task.path);

  async function timeJob(
    { before = () => agent.appendToFiles(), isHeavy }: Job,
    runCall: () => Promise<unknown>,
  ): Promise<number> {
    const times: number[] = [];
    while (times.length < SAMPLES[isHeavy ? 'heavy' : 'light']) {
      await before();
      times.push(await timeCall(runCall, isHeavy === true));
    }
    return computeMedian(times);
  }
  async function measureJob(job: Job): Promise<void> {
    const { method, params, command } = job;
    const theirs = await timeJob(job, job.runGit);
    const reportInterface = async (
      interfaceName: string,
      runCall: () => Promise<unknown>,
      goal?: number,
    ): Promise<void> =>
      bench.reportRow({ call: `${method}, ${interfaceName}`, git: theirs, goal, ours: await timeJob(job, runCall) });
    await reportInterface('library', job.runLibrary, 1);
    await reportInterface('server', () => server.callMethod(method, { path: task.path, ...params }), 1);
    if (command) await reportInterface('command', () => runCommand(bench, command));
  }

  for (const job of createReadJobs(bench, project, task, agent)) await measureJob(job);
  for (const job of await createUndoJobs(bench, task, agent)) await measureJob(job);
  for (const job of await createWorkspaceJobs(bench, task)) await measureJob(job);
  for (const job of [...createLandingJobs(bench, task, agent), ...createLifecycleJobs(bench, project, agent)])
    await measureJob(job);
  await server.stopServer();
  await project.prune({ keep: [], discardWork: true });
  runGitSync(repository, 'reset', '--quiet', '--hard', start);
  await refreshIndexes(repository);
}
