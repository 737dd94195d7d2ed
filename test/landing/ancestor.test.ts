// However the base is rewritten, `land` applies exactly the diff that `changes` returns.
import { expect, test } from 'vitest';
import { releaseCaches } from '../../src/index.js';
import { forEachEngine } from '../support/implementations.js';
import { editLine, FILES } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { expectLanding, listChangedPaths, squashBranch } from '../support/reviewed.js';
import { Repo } from '../support/repo.js';
import { collectGarbage } from '../support/tasks.js';

const openClone = async (...options) => {
  const origin = Repo.create(FILES).config({ 'receive.denyCurrentBranch': 'updateInstead' });
  return { origin, ...(await openTestProject(origin.clone(...options))) };
};

/** The task forks from a commit that adds `token`, which an amend then removes from the base. */
async function forkFromDroppedCommit() {
  const { main, create } = await openTestProject(
    Repo.create(FILES).write({ token: 'secret\n', kept: 'kept\n' }).commit(),
  );
  const { task, repo } = await create();
  repo.write({ mine: 'mine\n' }).commit('mine');
  main.git('rm', 'token');
  main.git('commit', '--amend', '--no-edit');
  return { main, task, repo };
}

forEachEngine(() => {
  test('land by squash does not restore a file that a base rewrite dropped, and other strategies reject with diverged', async () => {
    const { main, task } = await forkFromDroppedCommit();
    for (const strategy of ['merge', 'fast-forward'])
      await expectCode(task.land({ strategy }), 'diverged', 'rewritten');
    await expectLanding(main, task, ['mine']);
  });

  test.for(['merge', 'rebase'])(
    'after a rewrite of the base, an update by %s replays only own commits',
    async (strategy) => {
      const { main, task, repo } = await forkFromDroppedCommit();
      await task.update({ strategy });
      expect([repo.id('HEAD~'), repo.has('token')]).toEqual([main.id(), false]);
      await expectLanding(main, task, ['mine'], { strategy: 'fast-forward' });
    },
  );

  test('an update replays own commits that include a merge as one commit', async () => {
    const { main, task, repo } = await forkFromDroppedCommit();
    repo.git('checkout', '-b', 'side', 'HEAD~');
    repo.write({ side: 'side\n' }).commit().git('checkout', 'task/one');
    repo.git('merge', '--no-commit', 'side');
    repo.write({ 'in-merge': 'x\n' }).commit();
    await task.update();
    expect(repo.git('log', '--format=%P', '-1')).toBe(main.id());
    expect(await listChangedPaths(task)).toEqual(['in-merge', 'mine', 'side']);
  });

  test('after a rewrite, a merging update exposes every path that conflicts lists', async () => {
    const { main, task, repo } = await forkFromDroppedCommit();
    for (const path of ['a.txt', 'b.txt']) for (const each of [main, repo]) editLine(each, path, 3).commit();
    const paths = await task.conflicts();
    expect(paths).toEqual(['a.txt', 'b.txt']);
    expect((await expectCode(task.update({ keepConflicts: true }), 'conflict')).paths).toEqual(paths);
    expect(repo.has('token')).toBe(false);
  });

  test.for([
    ['update', ({ task }) => task.update()],
    ['the agent’s merge', ({ repo }) => repo.git('merge', 'main')],
    ['the agent’s rebase', ({ repo }) => repo.git('rebase', 'main')],
  ])(
    'land excludes a base commit that the task integrated by %s and the base then dropped',
    async ([, integrateBase]) => {
      const { main, create } = await openTestProject(Repo.create(FILES));
      const { task, repo } = await create();
      repo.write({ mine: 'mine\n' }).commit();
      main.write({ token: 'secret\n' }).commit();
      await integrateBase({ task, repo });
      main.git('reset', '--hard', 'HEAD~');
      await expectLanding(main, task, ['mine']);
    },
  );

  test('land excludes a base commit before the fork commit when the base drops both', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES).write({ token: 'secret\n' }).commit().commit());
    const { task, repo } = await create();
    main.git('reset', '--hard', 'HEAD~');
    repo.git('reset', '--hard', 'main');
    main.git('reset', '--hard', 'HEAD~');
    repo.write({ mine: 'mine\n' });
    await expectLanding(main, task, ['mine']);
  });

  test('commits that were moved from the base to a branch are the work of a task on that branch', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES).write({ mine: 'mine\n' }).commit());
    main.git('branch', 'fix');
    main.git('reset', '--hard', 'HEAD~');
    await expectLanding(main, (await create('one', { branch: 'fix' })).task, ['mine']);
  });

  test('after pull --rebase, landed tasks have empty diffs, and land only their further work', async () => {
    const { origin, main, create } = await openClone();
    const [first, second] = [await create('first'), await create('second')];
    first.repo.write({ first: '1\n' });
    editLine(second.repo, 'a.txt', 1).write({ second: '2\n' });
    for (const { task } of [first, second]) await task.land();
    editLine(origin, 'a.txt', 20).commit();
    main.git('pull', '--rebase');
    main.write({ first: null, second: null }).commit();
    for (const { task } of [first, second]) {
      expect(await listChangedPaths(task)).toEqual([]);
      expect(await task.status()).toMatchObject({ landed: true, ahead: 0 });
    }
    second.repo.write({ more: 'more\n' });
    await expectLanding(main, second.task, ['more']);
  });

  test.for(['squash', 'merge', 'fast-forward', 'by hand'])(
    'status().landed becomes false, and land reapplies the work, after the base is reset to before a landing (%s)',
    async (strategy) => {
      const { main, create } = await openTestProject(Repo.create(FILES));
      const { task, repo } = await create();
      const start = main.id();
      repo.write({ mine: 'mine\n' }).commit();
      if (strategy === 'by hand') main.git('merge', 'task/one');
      else await task.land({ strategy });
      main.commit('empty');
      await task.update();
      expect((await task.status()).landed).toBe(true);
      main.git('reset', '--hard', start);
      collectGarbage(main);
      expect((await task.status()).landed).toBe(false);
      await expectLanding(main, task, ['mine']);
    },
  );

  test.for([false, true])(
    'a deletion after a squash elsewhere lands; the base has edited the file: %s',
    async (isEdited) => {
      const { main, create } = await openTestProject(Repo.create(FILES));
      const { task, repo } = await create();
      editLine(repo, 'a.txt', 1).write({ extra: 'x\n' }).commit();
      editLine(repo, 'a.txt', 1, 'second').commit();
      if (isEdited) editLine(main, 'a.txt', 20).commit();
      squashBranch(main, 'task/one');
      repo.write({ extra: null }).commit();
      expect((await task.status()).landed).toBe(false);
      await expectLanding(main, task, ['extra']);
    },
  );

  test('status().landed is false for an edit under merge=ours when the base edits the file too', async () => {
    const { main, create } = await openTestProject(Repo.create({ ...FILES, '.gitattributes': 'a.txt merge=ours\n' }));
    main.config({ 'merge.ours.driver': 'true' });
    const { task, repo } = await create();
    editLine(repo, 'a.txt', 1).commit();
    editLine(main, 'a.txt', 20).commit();
    expect([await listChangedPaths(task), (await task.status()).landed]).toEqual([['a.txt'], false]);
  });

  test('status, conflicts, update and land use the local branch when the base has diverged from its upstream', async () => {
    const { origin, main, create } = await openClone();
    const [first, second] = [await create('first'), await create('second')];
    for (const { repo } of [first, second]) editLine(repo, 'a.txt', 1);
    await first.task.land();
    origin.write({ theirs: 'x\n' }).commit();
    main.git('fetch');
    expect(await second.task.status()).toMatchObject({ isBaseDiverged: true, behind: 1 });
    expect(await second.task.conflicts()).toEqual(['a.txt']);
    expect((await expectCode(second.task.update({ keepConflicts: true }), 'conflict')).paths).toEqual(['a.txt']);
    second.repo.write({ 'a.txt': 'resolved\n' }).git('add', 'a.txt');
    await expectLanding(main, second.task, ['a.txt']);
    expect(main.git('stash', 'list')).toBe('');
  });

  test('the tip is the configured upstream while the base is behind it, and a landing fast-forwards to it', async () => {
    const { origin, main, create } = await openClone('--origin', 'upstream');
    const [first, second] = [await create('first'), await create('second')];
    editLine(origin, 'a.txt', 1).commit();
    main.git('fetch');
    editLine(first.repo, 'a.txt', 1);
    expect([await first.task.conflicts(), (await first.task.status()).behind]).toEqual([['a.txt'], 1]);
    editLine(second.repo, 'b.txt', 1);
    expect((await second.task.land({ expectedBase: origin.id() })).parents).toEqual([origin.id()]);
    expect(main.git('status', '--porcelain')).toBe('');
  });

  test('a base that was reset from its upstream stays the tip', async () => {
    const { origin, main, create } = await openClone();
    const { task, repo } = await create();
    repo.write({ mine: 'mine\n' });
    origin.write({ token: 'secret\n' }).commit();
    main.git('fetch');
    expect(await task.status()).toMatchObject({ behind: 1, isBaseDiverged: false });
    main.git('merge');
    main.git('reset', '--hard', 'HEAD~');
    expect(await task.status()).toMatchObject({ behind: 0, isBaseDiverged: true });
    await expectLanding(main, task, ['mine']);
  });

  test('work that the agent pushed to another remote’s branch of the same name still lands', async () => {
    const { origin, main, create } = await openClone();
    main.git('remote', 'add', 'staging', origin.clone('--bare').dir);
    const { task, repo } = await create();
    repo.write({ mine: 'mine\n' }).commit().git('push', 'staging', 'HEAD:main');
    expect((await task.status()).landed).toBe(false);
    await expectLanding(main, task, ['mine']);
  });

  test('a base that is a symbolic ref lands on its target', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES));
    main.git('symbolic-ref', 'refs/heads/master', 'refs/heads/main');
    const { task, repo } = await create('one', { base: 'master' });
    repo.write({ mine: 'mine\n' });
    await expectLanding(main, task, ['mine']);
    expect(main.git('symbolic-ref', 'refs/heads/master')).toBe('refs/heads/main');
  });

  test('landed does not change when reflogs expire, the base grows, or the task is recovered', async () => {
    const { main, project, create } = await openTestProject(Repo.create(FILES));
    const [updated, merged, squashed] = [await create('updated'), await create('merged'), await create('squashed')];
    editLine(squashed.repo, 'a.txt', 1).commit();
    squashBranch(main, 'task/squashed');
    editLine(main, 'a.txt', 1, 'again').commit();
    await updated.task.update();
    merged.repo.git('merge', 'main');
    const readLanded = async () =>
      Promise.all((await project.tasks()).map(async (task) => (await task.status()).landed));
    expect(await readLanded()).toEqual([false, true, false]);
    const commit = 'commit refs/heads/main\ncommitter T <t@example.com> now\ndata 0\n';
    main.run(['fast-import', '--date-format=now'], { input: `${commit}from ${main.id()}\n${commit.repeat(500)}` });
    collectGarbage(main);
    await releaseCaches();
    expect(await readLanded()).toEqual([false, true, false]);
    await squashed.task.remove();
    await project.recover('squashed');
    expect(await readLanded()).toEqual([false, true, false]);
  });
});
