// Repositories that are unlike a plain source tree. On these the goal is only to be no slower than git.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runGitSync } from './commands.js';
import type { Tree } from './trees.js';

export interface Shape {
  tree: Tree;
  /** Changes the clone before anything is timed. */
  prepareRepository?(this: void, repository: string): void;
  /** Adds untracked or ignored files to a task's worktree. */
  addExtraFiles?(this: void, directory: string): void;
}

const tree = { files: 5000, bytes: 4000 };

const createFileGenerator =
  (subdirectory: string, count: number) =>
  (directory: string): void => {
    for (let i = 0; i < count; i++) {
      const parent = join(directory, subdirectory, `package${Math.floor(i / 200)}`, `lib${Math.floor(i / 20)}`);
      if (i % 20 === 0) mkdirSync(parent, { recursive: true });
      writeFileSync(join(parent, `module${i}.js`), `export const value = ${i};\n`.repeat(20));
    }
  };

/** Puts `count` commits on `origin/main`, which leaves the local branch stale. */
function advanceOrigin(repository: string, count: number): void {
  const head = runGitSync(repository, 'rev-parse', 'main');
  const formatCommit = (i: number): string =>
    `commit refs/remotes/origin/main\ncommitter Bench <bench@example.com> ${1_700_000_001 + i} +0000\ndata 0\n` +
    `${i === 0 ? `from ${head}\n` : ''}M 100644 inline upstream.txt\ndata <<END\n${i}\nEND\n`;
  execFileSync('git', ['fast-import', '--quiet'], {
    cwd: repository,
    input: Array.from({ length: count }, (_, i) => formatCommit(i)).join(''),
  });
}

/** Adds `count` branches and tags over a short history, packed as after a clone. */
function addRefs(repository: string, count: number): void {
  advanceOrigin(repository, 100);
  const commits = runGitSync(repository, 'rev-list', 'origin/main').split('\n');
  const refPrefixes = ['heads/topic', 'remotes/origin/topic', 'tags'];
  const input = Array.from(
    { length: count },
    (_, i) => `create refs/${refPrefixes[i % 3]}/n${i} ${commits[i % commits.length]}\n`,
  ).join('');
  execFileSync('git', ['-c', 'core.logAllRefUpdates=false', 'update-ref', '--stdin'], { cwd: repository, input });
  runGitSync(repository, 'pack-refs', '--all');
}

export const SHAPES: Record<string, Shape> = {
  flat: { tree: { files: 50_000, bytes: 1000, isFlat: true } },
  ignored: { tree, addExtraFiles: createFileGenerator('node_modules', 100_000) },
  untracked: { tree, addExtraFiles: createFileGenerator('generated', 20_000) },
  refs: { tree, prepareRepository: (repository) => addRefs(repository, 50_000) },
  'far-base': { tree, prepareRepository: (repository) => advanceOrigin(repository, 5000) },
};
