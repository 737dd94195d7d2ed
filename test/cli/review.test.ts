import { expect, test } from 'vitest';
import { FILES } from '../support/checkpoints.js';
import { runJsonCommand, createTask, runCommand } from '../support/command-line.js';
import { generateLines, Repo } from '../support/repo.js';

test('diff accepts git’s options for a range, and paths relative to the working directory', () => {
  const main = Repo.create(FILES);
  const task = createTask(main, 'one').write({ 'a.txt': generateLines(11), 'src/b.c': generateLines(6, ' b') });
  task.commit('the work').write({ 'a.txt': generateLines(12) });
  const expected = task.run(['diff', '-U1', '-w', 'main', 'HEAD', '--', 'src/b.c']);
  expect(runJsonCommand(main, 'diff', 'one', '--to', 'head', '-U1', '-w', '--', 'src/b.c')).toBe(expected);
  expect(runJsonCommand(task.at('src'), 'diff', '--from', 'main', '--to', 'HEAD', '-U', '1', '-w', '--', 'b.c')).toBe(
    expected,
  );
  expect(runJsonCommand(task, 'diff', '--from', 'index', '--stat')).toBe(task.run(['diff', '--stat']));
  expect(runCommand(main, 'diff', 'one', 'a.txt').err).toContain('paths go after --');
  expect(runCommand(main, 'diff', 'one', '--from', 'nothing').err).toContain('no such commit: nothing');

  expect(runJsonCommand(main, 'log', 'one')).toMatch(new RegExp(`\n${task.id().slice(0, 12)} .* the work\n$`));
  expect(runJsonCommand(task, 'log', '--json')).toMatchObject([{ commit: task.id(), subject: 'the work' }]);
});

test('checkpoint, checkpoints and restore create, list, restore and drop checkpoints', () => {
  const main = Repo.create(FILES);
  const task = createTask(main, 'one');
  const commit = runJsonCommand(main, 'checkpoint', 'one', '--label', 'the start').trim();
  expect(runJsonCommand(task, 'checkpoints')).toMatch(new RegExp(`\n${commit.slice(0, 12)} .* the start\n$`));

  task.write({ 'a.txt': 'edited\n', 'src/b.c': 'edited\n' });
  expect(runJsonCommand(task.at('src'), 'restore', commit.slice(0, 12), '--json', '--', '.').changed).toEqual([
    'src/b.c',
  ]);
  const [, undo] = /^Restored 1 file\. To undo that, restore (\w+)\.\n$/.exec(
    runJsonCommand(main, 'restore', 'one', commit),
  );
  expect(task.git('status', '--porcelain')).toBe('');
  runJsonCommand(task, 'restore', undo);
  expect(task.read('a.txt')).toBe('edited\n');
  expect(runJsonCommand(task, 'checkpoints', '--drop')).toBe('Dropped 4 checkpoints.\n');
});
