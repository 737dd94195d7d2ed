// The worktrees that the suites work in.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import * as taskdiff from 'taskdiff';
import { runGit, runGitSync, type CommandContext } from './commands.js';
import type { Bench } from './measure.js';
import type { Agent } from './agent.js';

export function addWorktree(bench: Bench, name: string): string {
  const directory = join(bench.scratch, name);
  runGitSync(bench.repository, '-c', 'checkout.workers=0', 'worktree', 'add', '--quiet', '-b', name, directory, 'main');
  return directory;
}

/** `git add -N` writes the index, so git uses a copy. taskdiff then still sees new files as untracked. */
export function createCopiedIndexContext(directory: string): CommandContext {
  const index = runGitSync(directory, 'rev-parse', '--path-format=absolute', '--git-path', 'index');
  copyFileSync(index, `${index}.peer`);
  return { cwd: directory, env: { GIT_INDEX_FILE: `${index}.peer` } };
}

export const startTask = async (bench: Bench, id: string): Promise<Agent> =>
  bench.createAgent((await taskdiff.createWorktree(bench.repository, id, 'main')).path);
export const discardTasks = (bench: Bench): Promise<string[]> =>
  taskdiff.pruneOrphans(bench.repository, new Set(), { discardWork: true });

/** Removes the worktree at `path` and its branch `peer` with git. */
export async function removePeerByGit(bench: Bench, path: string): Promise<void> {
  await runGit({ cwd: bench.repository }, 'worktree', 'remove', '--force', path);
  await runGit({ cwd: bench.repository }, 'branch', '-D', 'peer');
}
