import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { runJsonCommand, createTask, waitUntil, startCommand, runCommand } from '../support/command-line.js';
import { generateLines, Repo } from '../support/repo.js';
import { listBranches, readFileStates, countLinkedWorktrees, createShellScript } from '../support/tasks.js';

test('a task is created, listed, saved, removed and recovered', () => {
  const main = Repo.create();
  const task = createTask(main, 'one').write({ 'a.txt': generateLines(8), new: 'x\n' });
  const sizeBytes = parseInt(execFileSync('du', ['-sk', task.dir]).toString()) * 1024;
  expect(runJsonCommand(task, 'list', '--json')).toMatchObject([
    { runId: 'one', branch: 'task/one', base: 'main', stat: { adds: 1, dels: 2, files: 2 }, sizeBytes },
  ]);
  expect(runJsonCommand(main, 'list')).toMatch(
    /^TASK +BRANCH +BASE +FILES +ADDS +DELS +SIZE\none +task\/one +main +2 +\+1 +-2 +\d+ KiB\n$/,
  );

  expect(runJsonCommand(task, 'save', '--reason', 'pre-PR')).toBe('committed\n');
  expect(task.git('log', '-1', '--format=%s')).toBe('cezar autosave (pre-PR)');
  expect(runJsonCommand(main, 'save', 'one', '--json').result).toBe('nothing-to-do');

  const files = readFileStates(task.write({ unsaved: 'y\n' }));
  expect(runJsonCommand(main, 'remove', 'one', '--json')).toEqual({
    removed: ['one'],
    saved: ['one'],
    dropped: [],
    kept: [],
    warnings: [],
  });
  expect([task.has(), listBranches(main)]).toEqual([false, ['main']]);
  expect(runJsonCommand(main, 'recover', '--json')).toMatchObject([{ runId: 'one' }]);
  expect(runJsonCommand(main, 'recover', 'one')).toBe(`${task.dir}\n`);
  expect(readFileStates(task)).toEqual(files);

  task.write({ unsaved: 'later\n' });
  runJsonCommand(task, 'remove', task.dir);
  runJsonCommand(main, 'recover', 'one', '--commit', runJsonCommand(main, 'recover').trim().split(' ').at(-1));
  expect(readFileStates(task)).toEqual(files);
});

test('create applies --worktrees-dir and --branch-prefix', () => {
  const main = Repo.create();
  const namingArgs = ['--worktrees-dir', 'tasks', '--branch-prefix', 'agent/'];
  expect(runJsonCommand(main, 'create', 'a-long-run-id', ...namingArgs, '--json')).toEqual({
    id: 'a-long-run-id',
    base: 'main',
    path: main.path('tasks/a-long-run-id'),
    branch: 'agent/a-long-run-id',
    baseBranch: 'main',
  });
  runJsonCommand(main, 'remove', 'a-long-run-id');
  expect(listBranches(main)).toEqual(['main']);
});

test('create reads the naming options from git config, and --json errors include a code', () => {
  const main = Repo.create().config({
    'taskdiff.worktreesDir': '.ai/cezar/worktrees',
    'taskdiff.branchPrefix': 'cez/',
  });
  expect(runJsonCommand(main, 'create', 'one', '--json')).toMatchObject({
    path: main.path('.ai/cezar/worktrees/one'),
    branch: 'cez/one',
  });
  const getErrorCode = (...args) => JSON.parse(runCommand(main, ...args, '--json').out).code;
  expect([
    getErrorCode('diff', 'two'),
    getErrorCode('create', 'a/b'),
    getErrorCode('create'),
    getErrorCode('prune', '--keep', 'two'),
  ]).toEqual(['not_found', 'invalid_argument', 'invalid_argument', 'not_found']);
});

test('save refuses conflict markers, and commits the main checkout only if it is named', () => {
  const main = Repo.create().write({ private: 'x\n' });
  createTask(main, 'one').write({ 'a.txt': '<<<<<<< a\n=======\n>>>>>>> b\n' });
  expect(runCommand(main, 'save', 'one')).toMatchObject({
    status: 3,
    err: expect.stringContaining('conflict markers'),
  });
  expect(runCommand(main, 'save').status).toBe(2);
  expect(main.git('status', '--porcelain')).toBe('?? private');
  expect(runJsonCommand(main, 'save', '.')).toBe('committed\n');
});

test('remove exits with 1 and deletes nothing for an argument that is not a removable task', { tags: ['slow'] }, () => {
  const main = Repo.create({ 'src/a': 'x\n' });
  createTask(main, 'samestart-1');
  runJsonCommand(main, 'remove', 'samestart-1', '--keep-branch');
  main.git('worktree', 'lock', createTask(main, 'locked').dir);
  for (const task of ['samestart-2', 'src', './src', '.', '', 'locked'])
    expect(runCommand(main, 'remove', task).status).toBe(1);
  expect([main.has('src/a'), countLinkedWorktrees(main), listBranches(main)]).toEqual([
    true,
    1,
    ['main', 'task/locked', 'task/samestart-1'],
  ]);
});

test('remove keeps a task whose work cannot be saved, unless --discard-work is given', () => {
  const main = Repo.create();
  const task = createTask(main, 'one');
  task.git('init', 'nested');
  task.write({ 'nested/work': 'x\n' });
  expect(runCommand(main, 'remove', 'one')).toMatchObject({
    status: 1,
    out: '',
    err: expect.stringContaining('--discard-work'),
  });
  expect(task.has('nested/work')).toBe(true);
  expect(runJsonCommand(main, 'remove', 'one', '--discard-work')).toBe('removed one\n');
});

test('prune requires a valid selection option, and --dry-run changes nothing', { tags: ['slow'] }, () => {
  const main = Repo.create();
  const [one, two] = [createTask(main, 'one'), createTask(main, 'two').write({ new: 'x\n' })];
  const before = main.snapshot();
  for (const args of [[], ['one'], ['--keep', one.dir], ['--all', '--keep', 'one']])
    expect(runCommand(main, 'prune', ...args).status).toBe(2);
  expect(runJsonCommand(main, 'prune', '--keep', 'one', '--dry-run')).toBe('would remove two\n');
  expect(main.snapshot()).toEqual(before);
  expect(runJsonCommand(main, 'prune', '--keep', 'one', '--json')).toMatchObject({ removed: ['two'], saved: ['two'] });
  expect([one.has(), two.has()]).toEqual([true, false]);
});

test("list prints each task's error in its row, and exits with 1", () => {
  const main = Repo.create();
  main.git('branch', 'doomed');
  createTask(main, 'one', '--base', 'doomed').git('commit', '--amend', '-m', 'another root');
  createTask(main, 'two').write({ '.git': null });
  createTask(main, 'well');
  main.git('branch', '-D', 'doomed');
  const { status, out } = runCommand(main, 'list');
  expect(status).toBe(1);
  expect(out).toMatch(/^one .* unknown base ref: doomed\ntwo .* unlinked\nwell .* \+0 /m);
});

test('watch prints a line when a task is created, changed or removed', async () => {
  const main = Repo.create();
  const one = createTask(main, 'one');
  const watch = startCommand(main, ['watch', '--json']);
  onTestFinished(() => void watch.child.kill());
  const waitForEvent = (event) =>
    waitUntil(() => expect(JSON.parse(watch.out.trimEnd().split('\n').at(-1))).toMatchObject(event));
  await waitForEvent({ event: 'task', runId: 'one', stat: { files: 0 } });
  one.write({ new: generateLines(3) });
  await waitForEvent({ runId: 'one', stat: { adds: 3, dels: 0, files: 1 } });
  runJsonCommand(main, 'remove', 'one');
  await waitForEvent({ event: 'removed', runId: 'one' });
  createTask(main, 'two').write({ 'a.txt': null });
  await waitForEvent({ runId: 'two', stat: { dels: 10 } });
  watch.child.kill('SIGINT');
  expect([await watch.ended, watch.err]).toEqual([130, '']);
});

test('create rolls back on SIGTERM', async () => {
  const main = Repo.create();
  main.write({ '.git/hooks/post-checkout': createShellScript(`touch ${main.path('.git/began')}; sleep 60`) });
  const create = startCommand(main, ['create', 'one']);
  await waitUntil(() => expect(main.has('.git/began')).toBe(true));
  create.child.kill('SIGTERM');
  expect([await create.ended, countLinkedWorktrees(main), listBranches(main)]).toEqual([143, 0, ['main']]);
});

test('doctor reports the engine that handles the repository, and exits with 1 without git', async () => {
  const repo = Repo.create().config({ 'core.ignoreStat': true });
  expect(runJsonCommand(repo, 'doctor')).toMatch(
    /^addon +ok +loaded$.*^diffs +note +git, because core.ignorestat is set$/ms,
  );
  const withoutGit = startCommand(Repo.create(), ['doctor', '--json'], { env: { PATH: '/nowhere' } });
  expect(await withoutGit.ended).toBe(1);
  expect(JSON.parse(withoutGit.out)).toContainEqual({
    name: 'git',
    status: 'problem',
    detail: 'git is not on the PATH',
  });
});
