import { expect, test } from 'vitest';
import { Repo } from '../support/repo.js';
import { findLinesInRefs, findLinesInWorktrees } from './surviving-lines.js';

const sortUnique = (lines) => [...new Set(lines)].sort();

/** Leaves a commit with `line` that only the reflog of HEAD names. */
function abandonCommit(repo, line) {
  const start = repo.git('branch', '--show-current') || repo.id();
  repo.git('checkout', '--detach');
  repo.write({ abandoned: `${line}\n` }).commit();
  repo.git('checkout', start);
}

test('finds lines that only the reflog or the index of a worktree or its submodule has', () => {
  const main = Repo.create();
  main.git('submodule', 'add', Repo.create().dir, 'sub');
  const worktree = main.commit().addWorktree();
  worktree.git('submodule', 'update', '--init');
  abandonCommit(worktree, 'owed:reflog;');
  abandonCommit(worktree.at('sub'), 'owed:submodule;');
  worktree.write({ staged: 'owed:index;\n' }).git('add', 'staged');
  worktree.write({ staged: null, sub: null });

  expect(findLinesInRefs(main)).toEqual([]);
  expect(sortUnique(findLinesInWorktrees(main))).toEqual(['owed:index;', 'owed:reflog;', 'owed:submodule;']);
});

test('reads the reflog of a worktree whose branch is deleted', () => {
  const main = Repo.create();
  const worktree = main.addWorktree('task');
  abandonCommit(worktree, 'owed:reflog;');
  worktree.git('update-ref', '-d', 'refs/heads/task');
  expect(findLinesInWorktrees(main)).toEqual(['owed:reflog;']);
});

test('finds lines in every stash entry, and none in the commits of a removed worktree', () => {
  const main = Repo.create();
  for (const line of ['owed:first;', 'owed:second;']) main.write({ 'a.txt': `${line}\n` }).git('stash');
  main.addWorktree('kept');
  const removed = main.addWorktree('removed');
  abandonCommit(removed, 'owed:lost;');
  main.git('worktree', 'remove', removed.dir);

  expect(sortUnique(findLinesInRefs(main))).toEqual(['owed:first;', 'owed:second;']);
  expect(findLinesInWorktrees(main)).toEqual([]);
});

test('throws if a reflog names a missing commit', () => {
  const main = Repo.create();
  const worktree = main.addWorktree();
  abandonCommit(worktree, 'owed:reflog;');
  const commit = worktree.id('HEAD@{1}');
  main.write({ [`.git/objects/${commit.slice(0, 2)}/${commit.slice(2)}`]: null });
  expect(() => findLinesInWorktrees(main)).toThrow(`bad object ${commit}`);
});
