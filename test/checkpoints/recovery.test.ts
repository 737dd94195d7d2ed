import { expect, test } from 'vitest';
import { openProject, openWorktree } from '../../src/index.js';
import { listCheckpointRefs, FILES } from '../support/checkpoints.js';
import { forEachEngine } from '../support/implementations.js';
import { Repo } from '../support/repo.js';
import { collectGarbage, expectFsckClean } from '../support/tasks.js';

/** Creates a task whose only work is in its checkpoints. */
async function createTaskWithUndoneWork() {
  const main = Repo.create(FILES);
  const project = await openProject(main.dir);
  const task = await project.create('one');
  const start = await task.checkpoint({ label: 'start' });
  new Repo(task.path).write({ idea: 'an idea\n' });
  return { main, project, task, undo: (await task.restore(start)).undo };
}

forEachEngine(() => {
  test('remove() saves the checkpoints in the recovery, and recover() restores them', async () => {
    const { main, project, task, undo } = await createTaskWithUndoneWork();
    const before = await (await openWorktree(task.path)).checkpoints();
    expect(before).toHaveLength(2);
    expect(await task.remove()).toMatchObject({ saved: true });
    expect(listCheckpointRefs(main)).toEqual([]);
    collectGarbage(main);

    const recovered = await project.recover('one');
    expect(await recovered.checkpoints()).toEqual(before);
    await recovered.restore(undo);
    expect(new Repo(recovered.path).read('idea')).toBe('an idea\n');
    expectFsckClean(main);
  });

  test('remove() with discardWork drops the checkpoints, and a new task with the same id has none', async () => {
    const { main, project, task } = await createTaskWithUndoneWork();
    await task.remove({ discardWork: true });
    expect([listCheckpointRefs(main), await (await project.create('one')).checkpoints()]).toEqual([[], []]);
  });
});
