import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';

const listChangedPaths = async (task) => (await task.changes()).files.map(({ path }) => path);

/** A task with two commits, and a base that has moved on since it forked. */
async function createTaskWithTwoCommits() {
  const { main, create } = await openTestProject();
  const { task, repo } = await create();
  repo.write({ first: 'first\n' }).commit().write({ second: 'second\n' }).commit();
  main.write({ other: 'other\n' }).commit();
  return { main, task, repo, baseCommit: main.id() };
}

forEachEngine(() => {
  test.for(['squash', 'rebase'])(
    'a %s elsewhere that is undone after an update is the task’s work again',
    async (kind) => {
      const { main, task, baseCommit } = await createTaskWithTwoCommits();
      if (kind === 'squash') main.write({ first: 'first\n', second: 'second\n' }).commit();
      else main.git('cherry-pick', `..${task.branch}`);
      await task.update();
      main.git('reset', '--hard', baseCommit);

      expect(await listChangedPaths(task)).toEqual(['first', 'second']);
      expect(await task.status()).toMatchObject({ landed: false });
      await task.land();
      expect(main.git('diff', '--name-only', baseCommit, 'HEAD')).toBe('first\nsecond');
    },
  );

  test('a landing that a rebase has reduced to one file is the task’s work again when it is undone', async () => {
    const { main, task, repo, baseCommit } = await createTaskWithTwoCommits();
    repo.git('reset', '--soft', 'HEAD~2');
    const { commit } = await task.land();
    main.git('reset', '--hard', baseCommit);
    main.write({ first: 'first\n' }).commit().git('cherry-pick', commit);
    expect(await task.status()).toMatchObject({ landed: true });
    repo.git('reset', '--hard', 'main');
    main.git('reset', '--hard', 'HEAD~');

    expect(await listChangedPaths(task)).toEqual(['second']);
    expect(await task.status()).toMatchObject({ landed: false });
  });

  test('a cherry-pick of the first commit of an undone merge landing leaves only the second', async () => {
    const { main, task, repo } = await createTaskWithTwoCommits();
    await task.update({ strategy: 'rebase' });
    const firstCommit = repo.id('HEAD^');
    await task.land({ strategy: 'merge' });
    main.git('reset', '--hard', 'HEAD^');
    main.git('cherry-pick', '-x', firstCommit);
    expect(await listChangedPaths(task)).toEqual(['second']);
  });

  test('a reset that drops only the base’s side of a landed merge leaves the task landed', async () => {
    const { main, task } = await createTaskWithTwoCommits();
    await task.update();
    await task.land({ strategy: 'fast-forward' });
    main.git('reset', '--hard', 'HEAD^');
    expect([await listChangedPaths(task), (await task.status()).landed]).toEqual([[], true]);
  });

  test.for([false, true])(
    'a task that is reset to the part of its landing that the base kept is landed; reflogs expired: %s',
    async (hasExpired) => {
      const { main, task, repo } = await createTaskWithTwoCommits();
      await task.update({ strategy: 'rebase' });
      await task.land({ strategy: 'fast-forward' });
      main.git('reset', '--hard', 'HEAD^');
      repo.git('reset', '--hard', 'HEAD^');
      if (hasExpired) main.git('reflog', 'expire', '--expire=all', '--all');
      expect((await task.status()).landed).toBe(true);
    },
  );

  test('a dropped commit that had more than the task’s change does not become the task’s', async () => {
    const { main, task, baseCommit } = await createTaskWithTwoCommits();
    main.write({ first: 'first\n', second: 'second\n', token: 'secret\n' }).commit();
    expect(await task.status()).toMatchObject({ landed: true });
    await task.update();
    main.git('reset', '--hard', baseCommit);

    expect(await listChangedPaths(task)).not.toContain('token');
  });

  test('`landed` stays true after `setBase` to a branch that the parent task has landed on', async () => {
    const { create } = await openTestProject();
    const parent = await create('parent');
    const child = await create('child', { base: parent.task.branch });
    child.repo.write({ child: 'child\n' });
    await child.task.land();
    parent.repo.write({ parent: 'parent\n' });
    await parent.task.land();
    await child.task.setBase('main');
    await child.task.update();

    expect(await child.task.status()).toMatchObject({ landed: true });
  });

  test('the first commits of an undone rebase elsewhere are the task’s work after a reset to them', async () => {
    const { main, task, repo, baseCommit } = await createTaskWithTwoCommits();
    main.git('cherry-pick', `..${task.branch}`);
    expect(await task.status()).toMatchObject({ landed: true });
    await task.update();
    main.git('reset', '--hard', baseCommit);
    repo.git('reset', '--hard', 'HEAD^');

    expect(await listChangedPaths(task)).toEqual(['first']);
  });

  test('the undone landing of a removed task becomes part of its child’s change', async () => {
    const { main, create } = await openTestProject();
    const parent = await create('parent');
    parent.repo.write({ parent: 'parent\n' });
    const child = await create('child', { base: parent.task.branch });
    await parent.task.land();
    await child.task.update();
    child.repo.write({ child: 'child\n' });
    main.git('reset', '--hard', 'HEAD^');
    await parent.task.remove();

    expect(await listChangedPaths(child.task)).toEqual(['child', 'parent']);
  });

  test('a commit that the agent takes in after reflog expiry is not the task’s once the base drops it', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    main.git('reflog', 'expire', '--expire=all', '--all');
    main.write({ token: 'secret\n' }).commit();
    repo.git('merge', 'main');
    main.git('reset', '--hard', 'HEAD^');

    expect(await listChangedPaths(task)).toEqual([]);
  });

  test('a second landing is recorded, so that it can be undone after reflog expiry', async () => {
    const { main, task, repo } = await createTaskWithTwoCommits();
    await task.land();
    repo.write({ third: 'third\n' }).commit();
    const upstreamCommit = repo.id();
    main.git('merge', task.branch);
    expect(await task.status()).toMatchObject({ landed: true });
    main.git('remote', 'add', 'origin', main.dir);
    main.git('reflog', 'expire', '--expire=all', '--all');
    main.git('update-ref', 'refs/remotes/origin/main', upstreamCommit);
    main.git('reset', '--hard', 'HEAD^');

    expect(await listChangedPaths(task)).toEqual(['third']);
  });

  test('undoing a fast-forward elsewhere does not make the base’s dropped commits the task’s', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    main.write({ token: 'secret\n' }).commit();
    await task.update();
    repo.write({ work: 'work\n' }).commit();
    main.git('merge', task.branch);
    expect(await task.status()).toMatchObject({ landed: true });
    main.git('reset', '--hard', 'HEAD~2');

    expect(await listChangedPaths(task)).toEqual(['work']);
  });

  test('a reset from the upstream is seen when the reflog has as many entries as before', async () => {
    const origin = Repo.create();
    const { main, create } = await openTestProject(origin.clone());
    const { task } = await create();
    origin.write({ other: 'other\n' }).commit();
    main.git('fetch');
    expect(await task.status()).toMatchObject({ behind: 1, isBaseDiverged: false });
    main.git('merge', 'origin/main');
    main.git('reflog', 'expire', '--expire=all', '--all');
    main.git('reset', '--hard', 'HEAD^');

    expect(await task.status()).toMatchObject({ behind: 0, isBaseDiverged: true });
  });
});
