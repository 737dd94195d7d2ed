import { expect, onTestFinished, test } from 'vitest';
import { runJsonCommand, createTask, waitUntil, startCommand, runCommand } from '../support/command-line.js';
import { editLine, FILES } from '../support/landing.js';
import { Repo } from '../support/repo.js';

test('status, conflicts, update, land and prune --landed report each stage of a task', () => {
  const main = Repo.create(FILES);
  const [one, two] = ['one', 'two'].map((id) => editLine(createTask(main, id), 'a.txt', 5));
  createTask(main, 'idle');
  editLine(main, 'b.txt', 1).commit();
  expect(runJsonCommand(one, 'status')).toBe(
    'task/one is 0 commits ahead of main, and 1 behind.\nIt has uncommitted work.\n',
  );
  expect(runJsonCommand(one, 'conflicts')).toBe('');
  expect(runCommand(one, 'conflicts', '--with', 'two')).toMatchObject({ status: 3, out: 'a.txt\n' });
  expect(runCommand(main, 'conflicts', '--all')).toMatchObject({ status: 3, out: 'one and two: a.txt\n' });
  expect(runJsonCommand(one.at('src'), 'update', '-s', 'rebase')).toBe('one has been updated from main.\n');
  expect(runJsonCommand(main, 'land', 'one', '-m', 'Done', '--json')).toMatchObject({
    commit: main.id(),
    subject: 'Done',
  });
  expect(runJsonCommand(main, 'land', 'one')).toBe('one has nothing to land.\n');

  expect(runJsonCommand(main, 'list')).toMatch(/BEHIND.*\nidle .* 2 .*\none .* landed\ntwo .* 2 .* 1 conflict\n$/);
  const rejectedLanding = runCommand(two, 'land', '--json');
  expect([rejectedLanding.status, JSON.parse(rejectedLanding.out)]).toMatchObject([
    3,
    { code: 'conflict', paths: ['a.txt'] },
  ]);
  expect(runCommand(main, 'land')).toMatchObject({ status: 2, err: expect.stringContaining('is not in a task') });
  expect(runJsonCommand(main, 'prune', '--landed', '--dry-run')).toBe('would remove one\n');
  expect(runJsonCommand(main, 'prune', '--landed', '--keep', 'one', '--json').removed).toEqual([]);
  expect(runJsonCommand(main, 'prune', '--landed', '--json').removed).toEqual(['one']);
});

test('watch reports changes of the base, and the start and end of a merge', async () => {
  const main = Repo.create(FILES);
  const task = editLine(createTask(main, 'one'), 'a.txt', 5).commit();
  const watch = startCommand(main, ['watch', '--json']);
  onTestFinished(() => void watch.child.kill());
  const waitForRow = (row) =>
    waitUntil(() => expect(JSON.parse(watch.out.trimEnd().split('\n').at(-1))).toMatchObject(row));
  await waitForRow({ ahead: 1, behind: 0, conflicts: [], operation: null });
  editLine(main, 'a.txt', 5).commit();
  await waitForRow({ behind: 1, conflicts: ['a.txt'] });
  task.git('merge', '--no-commit', '--strategy=ours', 'main');
  await waitForRow({ operation: 'merge' });
  task.commit();
  await waitForRow({ operation: null, behind: 0, conflicts: [] });
  main.git('merge', 'task/one');
  await waitForRow({ landed: true });
});
