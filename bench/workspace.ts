import { strictEqual } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as taskdiff from 'taskdiff';
import { runGit, runGitSync } from './commands.js';
import { type Bench, measureRounds, timeCall } from './measure.js';
import { refreshIndexes } from './agent.js';
import { addWorktree } from './worktrees.js';

type GitRunner = (...args: string[]) => Promise<string>;

export const createHermeticGit =
  (cwd: string, gitDir: string): GitRunner =>
  (...args) =>
    runGit(
      { cwd },
      '-c',
      'core.fileMode=false',
      '-c',
      'core.quotePath=false',
      `--git-dir=${gitDir}`,
      `--work-tree=${cwd}`,
      ...args,
    );

export async function captureByGit(runCommand: GitRunner): Promise<string> {
  await runCommand('init');
  await runCommand('add', '-A');
  await runCommand('commit', '--quiet', '--allow-empty', '-m', 'baseline');
  return (await runCommand('rev-parse', 'HEAD')).trim();
}

export async function diffByGit(runCommand: GitRunner, ref: string, ...options: string[]): Promise<string> {
  await runCommand('read-tree', ref);
  await runCommand('add', '-A');
  return runCommand('diff', ...options, ref);
}

/** Returns the peak memory, in MB, of a process that runs only one capture. */
function measureCaptureMemory(directory: string, gitDir: string): number {
  const program = `await (await import('taskdiff')).captureWorkspaceBaseline(...process.argv.slice(1));
    console.log(/VmHWM:\\s*(\\d+)/.exec((await import('node:fs')).readFileSync('/proc/self/status'))[1]);`;
  const kibibytes = execFileSync(process.execPath, ['--input-type=module', '-e', program, directory, gitDir], {
    cwd: import.meta.dirname,
  });
  rmSync(gitDir, { recursive: true });
  return (Number(kibibytes) * 1024) / 1e6;
}

export async function benchWorkspace(bench: Bench): Promise<void> {
  const agent = bench.createAgent(addWorktree(bench, 'workspace'));
  const cwd = agent.directory;
  const [ourDir, theirDir] = [join(bench.scratch, 'ours.git'), join(bench.scratch, 'theirs.git')];
  const runHermeticGit = createHermeticGit(cwd, theirDir);
  const head = runGitSync(cwd, 'rev-parse', 'HEAD');
  const index = runGitSync(cwd, 'rev-parse', '--path-format=absolute', '--git-path', 'index');
  await refreshIndexes(cwd);

  async function withTemporaryDirectory<T>(callback: (directory: string) => Promise<T>): Promise<T> {
    const directory = mkdtempSync(join(bench.scratch, 'peer-'));
    return callback(directory).finally(() => rmSync(directory, { recursive: true }));
  }
  const diffFastPathByGit = (): Promise<string> =>
    withTemporaryDirectory(async (gitDir) => {
      const runCommand = createHermeticGit(cwd, gitDir);
      await runCommand('init', '--template=');
      writeFileSync(join(gitDir, 'objects/info/alternates'), join(bench.repository, '.git/objects'));
      return diffByGit(runCommand, head, '--cached');
    });
  const diffInPlaceByGit = async (): Promise<string> => {
    await runGit({ cwd }, 'rev-parse', 'HEAD');
    await runGit({ cwd }, '--no-optional-locks', 'status', '--porcelain', '--untracked-files=normal', '--', '.');
    return withTemporaryDirectory(async (directory) => {
      const context = { cwd, env: { GIT_INDEX_FILE: join(directory, 'index') } };
      copyFileSync(index, context.env.GIT_INDEX_FILE);
      await runGit(context, 'add', '-N', '.');
      return runGit(context, 'diff', '--relative', '--no-textconv', '--ignore-submodules=none', head, '--', '.');
    });
  };
  const diffInPlaceByTaskdiff = async (): Promise<string> => {
    // In a modified worktree the capture rejects, but only after doing the same scan.
    await taskdiff.captureInPlaceBaseline(cwd).catch(() => {});
    return taskdiff.computeInPlaceDiff(cwd, head);
  };

  if (process.platform === 'linux')
    bench.reportRow({
      call: 'captureWorkspaceBaseline, peak memory',
      ours: measureCaptureMemory(cwd, ourDir),
      unit: 'MB',
      goal: 300,
    });
  let [ourRef, theirRef] = ['', ''];
  const times = await measureRounds(bench, async () => {
    await taskdiff.releaseCaches();
    for (const directory of [ourDir, theirDir]) rmSync(directory, { recursive: true, force: true });
    return {
      gitCapture: await timeCall(async () => (theirRef = await captureByGit(runHermeticGit))),
      capture: await timeCall(async () => (ourRef = await taskdiff.captureWorkspaceBaseline(cwd, ourDir))),
      gitFast: await timeCall(async () =>
        strictEqual((await runGit({ cwd }, 'rev-parse', 'HEAD')).trim() + (await diffFastPathByGit()), head),
      ),
      fast: await timeCall(async () => strictEqual((await taskdiff.captureFastPathBaseline(cwd))?.ref, head)),
    };
  });
  bench.reportRow({ call: 'captureWorkspaceBaseline', ours: times.capture, git: times.gitCapture, goal: 6 });
  bench.reportRow({ call: 'captureFastPathBaseline', ours: times.fast, git: times.gitFast, goal: 5 });

  agent.makeInitialEdits();
  const editFile = (): void => agent.appendToFiles();
  async function compareWithGit(
    call: string,
    goal: number,
    runDiff: () => Promise<string>,
    runPeer: () => Promise<string>,
    coldGoal?: number,
  ): Promise<void> {
    strictEqual(await runDiff(), await runPeer(), `${call} differs from git`);
    const gitTime = await bench.measureMedian({ before: editFile, run: runPeer });
    bench.reportRow({
      call,
      goal,
      git: gitTime,
      ours: await bench.measureMedian({ before: editFile, run: runDiff }),
    });
    if (coldGoal === undefined) return;
    await taskdiff.releaseCaches();
    bench.reportRow({
      call: `${call}, first call`,
      goal: coldGoal,
      git: gitTime,
      ours: await bench.measureMedian({
        before: editFile,
        run: runDiff,
        after: () => void taskdiff.releaseCaches(),
      }),
    });
  }
  await compareWithGit(
    'computeWorkspacePatchFastPath',
    20,
    () => taskdiff.computeWorkspacePatchFastPath(cwd, head),
    diffFastPathByGit,
  );
  await compareWithGit(
    'computeWorkspaceDiff',
    5,
    () => taskdiff.computeWorkspaceDiff(ourDir, cwd, ourRef),
    () => diffByGit(runHermeticGit, theirRef),
    5,
  );
  await compareWithGit('the in-place pair', 4, diffInPlaceByTaskdiff, diffInPlaceByGit, 4);
}
