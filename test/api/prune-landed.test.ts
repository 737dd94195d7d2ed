import * as fs from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Task } from '../../src/api/task.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { listBranches } from '../support/tasks.js';

const listIds = (items) => items.map(({ id }) => id);

async function createLandedTask(create, id) {
  const { task, repo } = await create(id);
  repo.write({ [id]: 'x\n' });
  await task.land({ message: id });
  return repo;
}

forEachEngine(() => {
  test('prune with landed removes only ready tasks that have landed and are not in keep', async () => {
    const { main, project, create, ids } = await openTestProject();
    for (const id of ['kept', 'landed']) await createLandedTask(create, id);
    fs.rmSync((await createLandedTask(create, 'missing')).dir, { recursive: true });
    await create('idle');
    (await create('unlanded')).repo.write({ new: 'x\n' }).commit();
    const options = { keep: ['kept'], landed: true };

    expect(listIds((await project.prune({ ...options, dryRun: true })).removed)).toEqual(['landed']);
    expect(await ids()).toContain('landed');
    expect(await project.prune(options)).toMatchObject({ removed: [{ id: 'landed' }], kept: [] });
    expect(await ids()).toEqual(['idle', 'kept', 'missing', 'unlanded']);
    expect(listBranches(main)).toEqual(['main', 'task/idle', 'task/kept', 'task/missing', 'task/unlanded']);
    await expectCode(project.prune({ keep: [], landed: 'yes' }), 'invalid_argument', 'landed');
  });

  test('prune with landed keeps a task that gains a commit after it was selected', async () => {
    const { project, create, ids } = await openTestProject();
    const repo = await createLandedTask(create, 'one');
    const spy = vi.spyOn(Task.prototype, 'status').mockImplementationOnce(async function (options) {
      const status = await this.status(options);
      expect(status.landed).toBe(true);
      repo.write({ later: 'x\n' }).commit();
      return status;
    });
    onTestFinished(() => spy.mockRestore());
    expect(await project.prune({ keep: [], landed: true })).toEqual({ removed: [], kept: [] });
    expect(await ids()).toEqual(['one']);
  });
});
