import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { createTaskWorktrees } from '../../src/index.js';
import { waitForBackgroundWork } from '../../src/util/background.js';
import { Repo, makeTemporaryDirectory } from './repo.js';

export const ID = 'run-0001-long';
export const BRANCH = 'cez/run-0001';

/** A repository, and the task calls with their warnings collected. Its removals also wait for the background deletion. */
export function createFlatProject(files?, options = {}) {
  const main = files instanceof Repo ? files : Repo.create(files);
  const warnings = [];
  const calls = createTaskWorktrees({ onWarning: (message) => warnings.push(message), ...options });
  const removeWorktree = (...args) => calls.removeWorktree(...args).finally(waitForBackgroundWork);
  return {
    ...calls,
    removeWorktree,
    pruneOrphans: (...args) => calls.pruneOrphans(...args).finally(waitForBackgroundWork),
    main,
    warnings,
    at: (id = ID) => new Repo(calls.worktreePathFor(main.dir, id)),
    create: async (id = ID, base = 'main', callOptions?) =>
      new Repo((await calls.createWorktree(main.dir, id, base, callOptions)).path),
    save: (task) => calls.autosaveCommit(task.dir, 'periodic'),
    remove: (task, callOptions?) => removeWorktree(main.dir, task.dir, BRANCH, callOptions),
    recoveries: () => calls.listRecoveries(main.dir),
    recover: async (id = ID, callOptions?) => new Repo((await calls.recoverWorktree(main.dir, id, callOptions)).path),
  };
}

export const createShellScript = (body) => ({ executable: `#!/bin/sh\n${body}\n` });
export const listBranches = (repo) => repo.git('for-each-ref', '--format=%(refname:short)', 'refs/heads').split('\n');
export const countLinkedWorktrees = (repo) =>
  repo.git('worktree', 'list', '--porcelain').match(/^worktree /gm).length - 1;

/** Each file's mode and content, excluding `.git`. */
export function readFileStates(repo, prefix = '') {
  return fs
    .readdirSync(repo.path(prefix))
    .sort()
    .filter((name) => name !== '.git')
    .flatMap((name) => {
      const path = repo.path(prefix + name);
      const stat = fs.lstatSync(path);
      const content = stat.isFile()
        ? fs.readFileSync(path, 'latin1')
        : stat.isSymbolicLink()
          ? fs.readlinkSync(path)
          : '';
      return [
        `${prefix}${name} ${stat.mode.toString(8)} ${content}`,
        ...(stat.isDirectory() ? readFileStates(repo, `${prefix}${name}/`) : []),
      ];
    });
}

/** Lists taskdiff's leftover locks, journals and temporary files. If `tasks` is true, task records are excluded. */
export const listLeftoverFiles = (main, { tasks = false } = {}) =>
  main
    .snapshot()
    .filter((line) =>
      /\.lock |\.keep |^\.git\/taskdiff\/(?!tasks |ignored( |\/\d)|snapshots( |\/(?!snapshots-writer)))|taskdiff[-.]/.test(
        line,
      ),
    )
    .filter((line) => !(tasks && /^\.git\/(taskdiff\/tasks\/|worktrees\/.*\/taskdiff-protected-paths )/.test(line)));

export function expectFsckClean(repo) {
  expect(repo.git('fsck', '--strict', '--no-dangling', '--no-progress')).toBe('');
}

export function expectClean(repo) {
  // First without a refresh, so that the index's stat data must be right.
  expect(repo.git('diff-files', '--name-only')).toBe('');
  expect(repo.git('status', '--porcelain', '--untracked-files=all')).toBe('');
  expect(repo.git('write-tree')).toBe(repo.id('HEAD^{tree}'));
  expectFsckClean(repo);
}

/** The tree that `git add -A` would stage. */
export function writeAddAllTree(repo) {
  const indexPath = repo.gitPath('index');
  const env = { GIT_INDEX_FILE: `${indexPath}.oracle` };
  fs.copyFileSync(indexPath, env.GIT_INDEX_FILE);
  fs.utimesSync(env.GIT_INDEX_FILE, 1, 1);
  repo.run(['add', '-A', '--sparse'], { env });
  const tree = repo.run(['write-tree'], { env }).trim();
  fs.rmSync(env.GIT_INDEX_FILE);
  return tree;
}

export function collectGarbage(main) {
  main.git('reflog', 'expire', '--expire=now', '--all');
  main.git('gc', '--prune=now');
}

export const readTaskState = (task) => ({
  files: readFileStates(task),
  head: task.id(),
  branch: task.git('branch', '--show-current'),
  status: task.git('status', '--porcelain'),
});

/** Runs `command` in a shell loop. The returned function stops the loop and resolves to its output. */
export function repeatCommand(repo, command) {
  const stopFile = join(makeTemporaryDirectory(), 'stop');
  const loop = `i=0; until [ -e '${stopFile}' ]; do i=$((i+1)); ${command}; done; true`;
  const running = promisify(execFile)('sh', ['-c', loop], { cwd: repo.dir });
  const stopLoop = () => (fs.writeFileSync(stopFile, ''), running);
  onTestFinished(stopLoop);
  return stopLoop;
}
