import { expect, test } from 'vitest';
import { runJsonCommand, createTask, runCommand } from '../support/command-line.js';
import { Repo } from '../support/repo.js';
import { createShellScript } from '../support/tasks.js';

function getFailure(repo, ...args) {
  const { status, out } = runCommand(repo, ...args, '--json');
  return [status, JSON.parse(out).code];
}

test('land accepts the version from diff --json or changes, and refuses a stale version or base', () => {
  const main = Repo.create();
  const task = createTask(main, 'one').write({ 'new.txt': 'reviewed\n' });
  const { version } = runJsonCommand(task, 'diff', '--json');
  expect(runJsonCommand(task, 'changes')).toContain(`\nversion ${version}\n`);
  expect(runJsonCommand(task, 'diff', '--json', '-U1').version).toBe(version);
  task.write({ 'new.txt': 'not reviewed\n' });
  expect(getFailure(task, 'land', '--expected-version', version)).toEqual([3, 'stale']);

  const testedBase = main.id();
  main.write({ 'other.txt': 'other\n' }).commit();
  task.write({ 'new.txt': 'reviewed\n' });
  expect(getFailure(task, 'land', '--expected-base', testedBase)).toEqual([3, 'stale']);
  expect(getFailure(task, 'land', '--strategy', 'fast-forward')).toEqual([3, 'diverged']);
  runJsonCommand(task, 'land', '--expected-version', version, '--expected-base', main.id());
  expect(main.read('new.txt')).toBe('reviewed\n');
});

test('a failing hook exits with 1, and land --no-verify skips it', () => {
  const main = Repo.create().write({ '.git/hooks/pre-commit': createShellScript('exit 1') });
  const task = createTask(main, 'one').write({ 'new.txt': 'new\n' });
  expect(getFailure(task, 'land')).toEqual([1, 'hook_failed']);
  runJsonCommand(task, 'land', '--no-verify');
  expect(main.read('new.txt')).toBe('new\n');
});

test('set-base changes the branch on which a task lands', () => {
  const main = Repo.create();
  main.git('branch', 'develop');
  const task = createTask(main, 'one').write({ 'new.txt': 'new\n' });
  expect(runJsonCommand(main, 'set-base', 'one', 'develop')).toBe('The base of one is now develop.\n');
  expect(getFailure(task, 'set-base', 'missing')).toEqual([1, 'not_found']);
  expect(runJsonCommand(task, 'land', '--json').commit).toBe(main.id('develop'));
});

test('status reports a base that has diverged from its upstream', () => {
  const main = Repo.create();
  const upstream = createTask(main, 'upstream').write({ 'theirs.txt': 'theirs\n' }).commit();
  main.git('remote', 'add', 'origin', main.dir);
  main.git('update-ref', 'refs/remotes/origin/main', upstream.id());
  main.write({ 'ours.txt': 'ours\n' }).commit();
  expect(runJsonCommand(createTask(main, 'one'), 'status')).toContain('main and its upstream have diverged.\n');
});
