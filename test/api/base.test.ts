// In each case the task has added one line.
import { expect, test } from 'vitest';
import { openWorktree, worktreeShortstat } from '../../src/index.js';
import { forEachImplementation } from '../support/implementations.js';
import { expectCode, ONE_LINE, openTestProject } from '../support/project.js';
import { generateLines, Repo } from '../support/repo.js';

const addLine = (repo) => repo.write({ mine: 'x\n' }).commit('mine');

async function expectOneLine(task) {
  expect(await task.counts()).toEqual(ONE_LINE);
  expect(await worktreeShortstat(task.path, task.base)).toEqual(ONE_LINE);
}

forEachImplementation(() => {
  test('counts() excludes unpushed commits of the local base after the remote advances', async () => {
    const origin = Repo.create();
    const { main, create } = await openTestProject(
      origin
        .clone()
        .write({ unpushed: generateLines(300) })
        .commit(),
    );
    const { task, repo } = await create();
    addLine(repo);
    origin.write({ theirs: 'x\n' }).commit();
    main.git('fetch');
    await expectOneLine(task);
  });

  test('counts() is unchanged after a shallow fetch of a tip without a merge base', async () => {
    const origin = Repo.create().commit();
    const { main, create } = await openTestProject(origin.clone('--depth=1'));
    const { task, repo } = await create('one', { base: 'origin/main' });
    addLine(repo);
    origin
      .write({ theirs: generateLines(400) })
      .commit()
      .commit();
    main.git('fetch', '--depth=1');
    await expectOneLine(task);
    await expectCode((await openWorktree(main.dir)).counts(), 'not_found', 'shallow');
  });

  test.each([
    ['a remote of another name', ['-o', 'upstream'], 'main', 'upstream/main'],
    ['an upstream of another name', [], 'trunk', 'origin/main'],
  ])('counts() is unchanged after a rebase onto %s', async (_, options, base, onto) => {
    const origin = Repo.create();
    const { main, create } = await openTestProject(origin.clone(...options));
    if (base !== 'main') main.git('branch', '-m', base);
    const { task, repo } = await create();
    addLine(repo);
    origin.write({ theirs: generateLines(500) }).commit();
    await expectOneLine(task);
    main.git('fetch', '--all');
    repo.git('rebase', onto);
    await expectOneLine(task);
  });

  test('counts() is unchanged after the parent task is squash-merged and removed', async () => {
    const { main, create } = await openTestProject();
    const first = await create('a');
    first.repo.write({ first: generateLines(50) }).commit();
    const { task, repo } = await create('b', { base: 'task/a' });
    addLine(repo);
    main.git('merge', '--squash', 'task/a');
    main.commit();
    await first.task.remove();
    await expectOneLine(task);
  });

  test('create() prefers a local or remote-tracking branch to a tag of the same name', async () => {
    const origin = Repo.create();
    origin.git('tag', 'main');
    origin.git('tag', 'dev');
    origin.write({ later: generateLines(200) }).commit();
    origin.git('branch', 'dev', 'HEAD');
    const { main, create } = await openTestProject(origin.clone());
    for (const base of [undefined, 'main', 'dev']) {
      const { task, repo } = await create(`from-${base}`, { base });
      expect([task.base, repo.id()]).toEqual([base ?? 'main', main.id()]);
      addLine(repo);
      await expectOneLine(task);
    }
  });

  test('counts() ignores a fork point that is no longer an ancestor of the task', async () => {
    const { main, create } = await openTestProject(
      Repo.create()
        .write({ dropped: generateLines(9) })
        .commit(),
    );
    const { task, repo } = await create();
    addLine(repo);
    main.git('reset', '--hard', 'HEAD~');
    await expectOneLine(task);
    repo.git('rebase', '--onto', 'main', 'HEAD~');
    await expectOneLine(task);
  });

  test('counts() excludes the changes of the base during a merge', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    addLine(repo);
    main.write({ theirs: generateLines(70) }).commit();
    repo.git('merge', '--no-commit', 'main');
    expect(await task.counts()).toEqual(ONE_LINE);
  });

  test('openWorktree defaults base to the default branch of the remote, or else to HEAD', async () => {
    const origin = Repo.create();
    origin.git('checkout', '-b', 'develop');
    origin.write({ more: generateLines(5) }).commit();
    const clone = origin.clone();
    clone.git('branch', 'main', 'origin/main');
    const worktree = await openWorktree(clone.dir);
    expect([worktree.base, await worktree.stat()]).toEqual(['origin/develop', '']);
    addLine(clone);
    expect(await worktree.counts()).toEqual(ONE_LINE);
    expect(await openWorktree(origin.dir)).toMatchObject({ base: 'HEAD', path: origin.dir });
    await expectCode(openWorktree(origin.dir, { base: 'gone' }), 'not_found', 'gone');
  });
});
