// Computes a task's diff with git, as the oracle for the library.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import * as taskdiff from '../../src/index.js';
import { makeTemporaryDirectory } from './repo.js';

const STATUSES = { A: 'added', M: 'modified', T: 'modified', D: 'deleted', R: 'renamed', C: 'copied' };

/** Runs `git add -N .` on a copy of the index, and passes `callback` a function that runs `git diff` on that copy. */
export function withGitDiff(repo, ancestor, callback, takesPaths = false) {
  const temporaryDirectory = makeTemporaryDirectory();
  const env = { GIT_INDEX_FILE: join(temporaryDirectory, 'index') };
  const indexPath = repo.gitPath('index');
  if (fs.existsSync(indexPath)) {
    fs.copyFileSync(indexPath, env.GIT_INDEX_FILE);
    // git misses a same-size edit within one second. With an index this old it reads every file.
    fs.utimesSync(env.GIT_INDEX_FILE, 1, 1);
  }
  repo.run(['add', '-N', '--sparse', '--ignore-errors', '.'], { env, mayFail: true });
  try {
    return callback((...args) => repo.run(['diff', ancestor, ...args, ...(takesPaths ? [] : ['--'])], { env }));
  } finally {
    fs.rmSync(temporaryDirectory, { recursive: true });
  }
}

function listFiles(runDiff, renames) {
  const names = runDiff('--name-status', '-z', ...renames).split('\0');
  const counts = runDiff('--numstat', '-z', ...renames).split('\0');
  const files = [];
  while (names.length > 1) {
    const status = STATUSES[names.shift()[0]];
    const hasOldPath = status === 'renamed' || status === 'copied';
    const [adds, dels] = counts.splice(0, hasOldPath ? 3 : 1)[0].split('\t');
    const oldPathField = hasOldPath ? { oldPath: names.shift() } : {};
    files.push({
      ...oldPathField,
      path: names.shift(),
      status,
      adds: Number(adds) || 0,
      dels: Number(dels) || 0,
      binary: adds === '-',
    });
  }
  return files;
}

export function readGitResults(repo, ancestor) {
  const renames = repo.tryGit('config', 'diff.renames') === 'false' ? ['-M'] : [];
  return withGitDiff(repo, ancestor, (runDiff) => {
    const summary = runDiff('--shortstat');
    const parseCount = (word) => Number(new RegExp(`(\\d+) ${word}`).exec(summary)?.[1] ?? 0);
    const patch = runDiff();
    return {
      patch,
      stat: runDiff('--stat').trim(),
      counts: { adds: parseCount('insertion'), dels: parseCount('deletion'), files: parseCount('file') },
      files: listFiles(runDiff, renames),
      filePatches: renames.length > 0 ? runDiff(...renames) : patch,
    };
  });
}

export async function readOurResults(
  dir,
  base,
  { collectChanges, worktreeDiff, worktreeDiffStat, worktreeShortstat } = taskdiff,
) {
  const counts = await worktreeShortstat(dir, base);
  const patch = await worktreeDiff(dir, base, Infinity);
  const stat = await worktreeDiffStat(dir, base);
  const result = await collectChanges(dir, base, { patchCap: Infinity });
  const files = result.ok ? result.changes.files : [{ patch: result.error }];
  return {
    patch,
    stat,
    counts,
    files: files.map(({ patch: _, image: __, ...file }) => file),
    filePatches: files.map((file) => file.patch).join(''),
  };
}

/** Compares all four calls with git, and returns the library's results. */
export async function expectSameAsGit(repo, base = 'main', ancestor = repo.git('merge-base', base, 'HEAD')) {
  const ours = await readOurResults(repo.dir, base);
  const theirs = readGitResults(repo, ancestor);
  expect(ours.patch).toBe(theirs.patch);
  expect(ours).toEqual(theirs);
  return ours;
}

export const listResultPaths = (results) => results.files.map((file) => file.path);
