// Submodule checkouts that the agent's own git commands have left out of date with their gitlinks.
import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';

async function setUp() {
  const main = Repo.create({ a: 'a\n' });
  main.git('submodule', 'add', Repo.create({ code: '1\n' }).dir, 'lib');
  const { create, warnings } = await openTestProject(main.commit());
  const { task, repo } = await create();
  return { main, task, warnings, repo: repo.write({ a: 'task\n' }).commit(), oldGitlink: main.id('HEAD:lib') };
}

function bumpSubmodule(repo, version = 2) {
  repo
    .at('lib')
    .write({ code: `${version}\n` })
    .commit();
  return repo.commit('bump');
}

const listChangedPaths = async (task) => (await task.changes()).files.map(({ path }) => path);

async function expectLandedPaths({ main, task }, paths, options?) {
  expect(await listChangedPaths(task)).toEqual(paths);
  await task.land(options);
  expect(main.git('diff', '--name-only', 'HEAD~', 'HEAD').split('\n')).toEqual(paths);
}

forEachEngine(() => {
  test.for(['merge', 'rebase'])(
    "after the agent's git %s, land rejects, and update moves the checkout",
    async (command) => {
      const context = await setUp();
      const { main, task, repo } = context;
      const tip = bumpSubmodule(main).id();
      repo.git(command, 'main');
      expect((await expectCode(task.land(), 'dirty', 'stale submodule')).paths).toEqual(['lib']);
      expect([main.id(), repo.git('status', '--porcelain')]).toEqual([tip, ' M lib']);
      await task.update();
      await expectLandedPaths(context, ['a']);
    },
  );

  test('a restore with head moves the checkout back, and its undo moves it forward', async () => {
    const { main, task, repo, oldGitlink } = await setUp();
    const checkpoint = await task.checkpoint();
    const newGitlink = bumpSubmodule(main).id('HEAD:lib');
    await task.update();
    const { undo } = await task.restore(checkpoint, { head: true });
    expect([repo.at('lib').id(), await listChangedPaths(task)]).toEqual([oldGitlink, ['a']]);
    await task.restore(undo, { head: true });
    expect([repo.at('lib').id(), await listChangedPaths(task)]).toEqual([newGitlink, ['a']]);
  });

  test('a restore with head undoes local changes in a submodule, and its undo has them', async () => {
    const { main, task, repo, warnings } = await setUp();
    const checkpoint = await task.checkpoint();
    bumpSubmodule(main);
    await task.update();
    repo.at('lib').write({ code: 'edited\n' });
    const { undo } = await task.restore(checkpoint, { head: true });
    expect([repo.read('lib/code'), repo.git('status', '--porcelain'), warnings]).toEqual(['1\n', '', []]);
    await task.restore(undo);
    expect(repo.read('lib/code')).toBe('edited\n');
  });

  test('a committed stale gitlink lands only with allowPaths', async () => {
    const context = await setUp();
    const { main, task, repo } = context;
    bumpSubmodule(main);
    repo.git('merge', 'main');
    repo.commit();
    await expectCode(task.land({ strategy: 'fast-forward' }), 'dirty', 'allowPaths');
    await expectLandedPaths(context, ['a', 'lib'], { allowPaths: ['lib'] });
  });

  test("land rejects after the agent's rebase onto an amended bump", async () => {
    const { main, task, repo } = await setUp();
    main.at('lib').write({ code: '2\n' }).commit();
    main.git('commit', '--all', '--amend', '--no-edit');
    repo.git('rebase', '--onto', 'main', 'HEAD~');
    await expectCode(task.land(), 'dirty', 'stale submodule');
  });

  test('a deliberate revert of the bump survives an update, and lands', async () => {
    const context = await setUp();
    const { main, task, repo, oldGitlink } = context;
    bumpSubmodule(main);
    await task.update();
    repo.at('lib').git('checkout', oldGitlink);
    await task.update();
    await expectLandedPaths(context, ['a', 'lib']);
  });

  test("update removes the checkout of a submodule that the agent's merge has deleted", async () => {
    const context = await setUp();
    const { main, task, repo } = context;
    main.git('rm', 'lib');
    main.commit();
    repo.git('merge', 'main');
    await task.update();
    await expectLandedPaths(context, ['a']);
  });

  test('after git merge --abort, the next update follows a further bump', async () => {
    const { main, task, repo } = await setUp();
    bumpSubmodule(main.write({ a: 'base\n' }));
    await expectCode(task.update({ keepConflicts: true }), 'conflict');
    repo.git('merge', '--abort');
    bumpSubmodule(main, 3);
    expect((await expectCode(task.update({ keepConflicts: true }), 'conflict')).paths).toEqual(['a']);
    expect(repo.read('lib/code')).toBe('3\n');
  });

  test("a stopped rebase keeps the checkout of the task's own later bump", async () => {
    const context = await setUp();
    const { main, task, repo } = context;
    bumpSubmodule(repo);
    main.write({ a: 'base\n' }).commit();
    await expectCode(task.update({ strategy: 'rebase', keepConflicts: true }), 'conflict');
    repo.write({ a: 'resolved\n' }).git('add', 'a');
    repo.run(['rebase', '--continue'], { env: { GIT_EDITOR: ':' } });
    await expectLandedPaths(context, ['a', 'lib']);
  });
});
