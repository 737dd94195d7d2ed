// Tasks that are based on another task's branch.
import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { editLine, FILES } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { expectLanding, listChangedPaths } from '../support/reviewed.js';
import { Repo } from '../support/repo.js';

/** The child deletes a file that the parent added, and edits a line that the parent edited. */
async function createStack() {
  const project = await openTestProject(Repo.create(FILES));
  const parent = await project.create('parent');
  editLine(parent.repo, 'a.txt', 1).write({ added: 'a\n', stays: 's\n' }).commit();
  const child = await project.create('child', { base: 'task/parent' });
  editLine(child.repo, 'a.txt', 1).write({ added: null }).commit();
  return { ...project, parent, child };
}

const CHILD_PATHS = ['a.txt', 'added'];

forEachEngine(() => {
  test.for([undefined, 'merge', 'rebase'])(
    'a child lands only its own change after its parent; update: %s',
    async (strategy) => {
      const { main, project, parent, child } = await createStack();
      await parent.task.land();
      expect(await project.conflicts()).toEqual([]);
      if (strategy) await child.task.update({ strategy });
      await expectLanding(parent.repo, child.task, CHILD_PATHS);
      await expectLanding(main, parent.task, CHILD_PATHS);
      expect((await child.task.status()).landed).toBe(true);
    },
  );

  test('the child of a landed and removed task gets that task’s base', async () => {
    const { main, project, parent, child } = await createStack();
    await parent.task.land();
    await parent.task.remove();
    expect([child.task.base, (await project.task('child')).base]).toEqual(['main', 'main']);
    await expectLanding(main, child.task, CHILD_PATHS);
  });

  test.for([true, false])(
    'a child that is recovered after its parent’s removal gets that task’s base; parent landed: %s',
    async (hasParentLanded) => {
      const { main, project, parent, child } = await createStack();
      await child.task.remove();
      if (hasParentLanded) await parent.task.land();
      await parent.task.remove();
      const task = await project.recover('child');
      expect([task.base, await listChangedPaths(task)]).toEqual(['main', CHILD_PATHS]);
      if (hasParentLanded) await expectLanding(main, task, CHILD_PATHS);
      else await expectCode(task.land(), 'conflict');
    },
  );

  test('the commits of a removed task that has not landed become its child’s', async () => {
    const { main, parent, child } = await createStack();
    await parent.task.remove();
    await expectLanding(main, child.task, ['a.txt', 'stays']);
  });

  test('a child that landed on its parent stays landed only if the parent does', async () => {
    for (const parentLands of [true, false]) {
      const { parent, child } = await createStack();
      await child.task.land();
      editLine(parent.repo, 'a.txt', 1, 'edited again').commit();
      if (parentLands) await parent.task.land();
      expect((await child.task.status()).landed).toBe(true);
      await parent.task.remove();
      expect((await child.task.status()).landed).toBe(parentLands);
      expect(await listChangedPaths(child.task)).toEqual(parentLands ? [] : ['a.txt', 'stays']);
    }
  });

  test('a child keeps its base when the removal keeps the branch', async () => {
    const { parent, child } = await createStack();
    await parent.task.remove({ keepBranch: true });
    expect([child.task.base, await listChangedPaths(child.task)]).toEqual(['task/parent', CHILD_PATHS]);
  });

  test('setBase keeps the diff, and an update then moves the commits', async () => {
    const { main, create } = await createStack();
    const { task, repo } = await create('other', { base: 'task/parent' });
    const head = repo.write({ mine: 'mine\n' }).commit().id();
    const { version } = await task.changes();
    expect((await task.setBase('main')).base).toBe('main');
    expect([repo.id(), (await task.changes()).version]).toEqual([head, version]);
    await task.update();
    expect([repo.id('HEAD~'), repo.has('stays')]).toEqual([main.id(), false]);
    await expectLanding(main, task, ['mine']);
  });

  test('after setBase and the parent’s removal, the former base’s commits are not the child’s', async () => {
    const { main, create, parent } = await createStack();
    main.git('switch', '--create', 'release');
    main.write({ 'release-only': 'r\n' }).commit().git('switch', 'main');
    const { task, repo } = await create('moved', { base: 'release' });
    repo.write({ own: 'own\n' }).commit();
    await task.setBase('task/parent');
    await parent.task.remove();
    await expectLanding(main, task, ['own']);
  });

  test('a restore with head to before setBase restores the ancestor', async () => {
    const { create } = await createStack();
    const { task, repo } = await create('moved');
    repo.write({ first: 'first\n' });
    await task.land({ strategy: 'merge' });
    const checkpoint = await task.checkpoint();
    repo.write({ second: 'second\n' });
    await task.land({ strategy: 'merge' });
    await task.setBase('task/parent');
    await task.restore(checkpoint, { head: true });
    expect(await listChangedPaths(task)).toEqual([]);
  });

  test('setBase rejects an unknown base and a cycle', async () => {
    const { parent } = await createStack();
    await expectCode(parent.task.setBase('gone'), 'not_found', 'gone');
    for (const base of ['task/parent', 'task/child'])
      await expectCode(parent.task.setBase(base), 'invalid_argument', base);
    expect(parent.task.base).toBe('main');
  });
});
