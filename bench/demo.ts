// Prints a task's diff, and its time compared with git's. A repository passed as an argument is not modified.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { worktreeDiff, worktreeDiffStat } from 'taskdiff';
import { createAlternateObjectDirectory, copyIndex, PLAIN_INDEX_CONFIG } from '../src/backends/git-cli/scratch.js';
import { runCall } from '../src/util/call.js';
import { escapeControlsInLines } from '../src/util/escape.js';
import { runGitSync, isolateGit, type CommandContext, stopRunner } from './commands.js';
import { gitDiffs } from './git-diffs.js';
import { measureMedianTime } from './measure.js';
import { refreshIndexes, cloneForBench, Agent } from './agent.js';
import { generateRepository } from './trees.js';

const SHOWN_LINES = 60;

async function createDemoTask(scratch: string): Promise<string> {
  isolateGit();
  const [origin, repository, worktree] = ['origin.git', 'repository', 'task'].map((name) => join(scratch, name)) as [
    string,
    string,
    string,
  ];
  await generateRepository(origin, { files: 2000, bytes: 4000 });
  cloneForBench(origin, repository);
  runGitSync(repository, 'worktree', 'add', '-b', 'task', worktree);
  await refreshIndexes(worktree);
  console.log('Made a repository of 2,000 files, and a task that edits 20 and adds 5.\n');
  return new Agent(worktree).makeInitialEdits().directory;
}

/** Redirects the index and object writes of `git add -N` to `scratch`. */
async function createReadOnlyContext(directory: string, scratch: string): Promise<CommandContext> {
  const runRevParse = (option: string): string => runGitSync(directory, 'rev-parse', '--path-format=absolute', option);
  const location = {
    root: runRevParse('--show-toplevel'),
    gitDir: runRevParse('--git-dir'),
    commonDir: runRevParse('--git-common-dir'),
  };
  const index = join(scratch, 'index');
  await copyIndex(location, index);
  await runCall('demo', directory, undefined, (call) =>
    createAlternateObjectDirectory(call, location.commonDir, runRevParse('--show-object-format'), scratch),
  );
  const configParameters = PLAIN_INDEX_CONFIG.map((setting) => `'${setting}'`).join(' ');
  return {
    cwd: location.root,
    env: {
      GIT_INDEX_FILE: index,
      GIT_OBJECT_DIRECTORY: scratch,
      GIT_OPTIONAL_LOCKS: '0',
      GIT_CONFIG_PARAMETERS: configParameters,
    },
  };
}

async function printComparison(directory: string, base: string, scratch: string): Promise<void> {
  const patch = await worktreeDiff(directory, base);
  if (patch.startsWith('(diff failed:')) throw new Error(patch);
  const lines = escapeControlsInLines(patch).split('\n');
  console.log(lines.slice(0, SHOWN_LINES).join('\n'));
  if (lines.length > SHOWN_LINES) console.log(`… and ${lines.length - SHOWN_LINES} more lines\n`);
  console.log(` ${(await worktreeDiffStat(directory, base)) || 'No changes.'}\n`);

  const context = await createReadOnlyContext(directory, scratch);
  const isSamePatch = patch === (await gitDiffs.worktreeDiff(context, base));
  const git = await measureMedianTime({ run: () => gitDiffs.worktreeDiff(context, base) }, 1);
  const ours = await measureMedianTime({ run: () => worktreeDiff(directory, base) }, 1);
  console.log(
    `git commands ${git.toFixed(1)} ms, taskdiff ${ours.toFixed(1)} ms: ${(git / ours).toFixed(1)}x, for a repeated call.`,
  );
  console.log(isSamePatch ? 'The two patches are the same.' : 'The two patches differ.');
}

const [path, base = 'main'] = process.argv.slice(2);
const scratch = mkdtempSync(join(tmpdir(), 'taskdiff-demo-'));
try {
  await printComparison(
    path ? resolve(process.env.INIT_CWD ?? '', path) : await createDemoTask(scratch),
    base,
    scratch,
  );
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  stopRunner();
  rmSync(scratch, { recursive: true, force: true });
}
