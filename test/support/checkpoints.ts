import * as fs from 'node:fs';
import { join } from 'node:path';
import { openWorktree } from '../../src/index.js';
import { generateLines, Repo } from './repo.js';

export const FILES = {
  'a.txt': generateLines(10),
  'src/b.c': generateLines(5, 'b'),
  'src/lib/c.c': 'c\n',
  '.gitignore': '*.log\nout/\n',
};

/** A linked worktree, and the library's handle on it. */
export async function openTestWorktree(files = FILES) {
  const main = Repo.create(files);
  const repo = main.addWorktree();
  return { main, repo, tree: await openWorktree(repo.dir, { base: 'main' }) };
}

export const readTree = (repo, { commit }) => repo.snapshotGit('rev-parse', `${commit}^{tree}`);
export const countObjects = (repo) =>
  repo.snapshotGit('cat-file', '--batch-all-objects', '--batch-check').split('\n').length;
export const listCheckpointRefs = (repo) =>
  repo.snapshotGit('for-each-ref', 'refs/taskdiff/checkpoints/').split('\n').filter(Boolean);

/** Writes a sparse file of just over 32 MiB. */
export function writeHugeFile(repo, name) {
  fs.truncateSync(join(repo.write({ [name]: 'huge' }).dir, name), 32 * 1024 * 1024 + 1);
}

/** Leaves a merge stopped at a conflict in `a.txt`. */
export function stopInMerge(main, repo) {
  main.write({ 'a.txt': 'theirs\n' }).commit();
  repo.write({ 'a.txt': 'ours\n' }).commit().tryGit('merge', 'main');
}
