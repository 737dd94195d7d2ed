// A merging `update({ keepConflicts: true })` exposes the paths that `conflicts()` lists.
import { chmodSync } from 'node:fs';
import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { editLine, FILES } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { writeAddAllTree } from '../support/tasks.js';

async function setUp() {
  const { main, create, warnings } = await openTestProject(Repo.create(FILES));
  return { main, warnings, ...(await create()) };
}

async function expectExposedPaths(task, paths) {
  expect(await task.conflicts()).toEqual(paths);
  expect((await expectCode(task.update({ keepConflicts: true }), 'conflict')).paths).toEqual(paths);
  expect((await task.status()).unmerged).toEqual(paths);
}

function editBothFiles(main, repo) {
  editLine(editLine(main, 'a.txt', 5), 'b.txt', 5).commit();
  editLine(editLine(repo, 'a.txt', 5).commit(), 'b.txt', 5);
}

forEachEngine(() => {
  test.for(['merge', 'rebase'])(
    'committed and pending conflicts show together, and %s --abort keeps both edits',
    async (command) => {
      const { main, task, repo } = await setUp();
      if (command === 'rebase') {
        main.write({ dropped: 'dropped\n' }).commit();
        await task.update();
        main.git('reset', '--hard', 'HEAD~');
      }
      editBothFiles(main, repo);
      const tree = writeAddAllTree(repo);
      await expectExposedPaths(task, ['a.txt', 'b.txt']);
      repo.git(command, '--abort');
      expect(writeAddAllTree(repo)).toBe(tree);
    },
  );

  test('pending work that the pre-commit hook rejects stays uncommitted', async () => {
    const { main, task, repo, warnings } = await setUp();
    editBothFiles(main, repo);
    chmodSync(main.write({ '.git/hooks/pre-commit': '#!/bin/sh\nexit 1\n' }).path('.git/hooks/pre-commit'), 0o755);
    const head = repo.id();
    expect((await expectCode(task.update({ keepConflicts: true }), 'conflict')).paths).toEqual(['a.txt']);
    repo.git('merge', '--abort');
    expect([repo.id(), repo.git('status', '--porcelain'), warnings.length]).toEqual([head, ' M b.txt', 1]);
  });

  test('an intent-to-add path is kept, even an ignored one', async () => {
    const { main, task, repo } = await setUp();
    editLine(main, 'a.txt', 5).commit();
    editLine(repo, 'a.txt', 5).commit().write({ 'new.log': 'new\n' }).git('add', '-Nf', 'new.log');
    await expectExposedPaths(task, ['a.txt']);
    repo.write({ 'a.txt': 'resolved\n' }).commit();
    await task.land();
    expect(main.read('new.log')).toBe('new\n');
  });

  test('an untracked file conflicts with one that the base adds', async () => {
    const { main, task, repo } = await setUp();
    main.write({ new: 'base\n' }).commit();
    repo.write({ new: 'task\n' });
    await expectExposedPaths(task, ['new']);
    expect(repo.read('new')).toMatch(/base\n=+\ntask/);
  });

  test('an unstaged rename conflicts at its new path', async () => {
    const { main, task, repo } = await setUp();
    editLine(main, 'a.txt', 5).commit();
    editLine(repo, 'a.txt', 5).git('mv', 'a.txt', 'moved.txt');
    repo.git('reset');
    await expectExposedPaths(task, ['moved.txt']);
  });

  test('an untracked file conflicts with a rename of its directory', async () => {
    const { main, task, repo } = await setUp();
    main.git('mv', 'src', 'lib');
    main.commit();
    repo.write({ 'src/new': 'new\n' });
    await expectExposedPaths(task, ['lib/new']);
  });
});
