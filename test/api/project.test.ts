import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createWorktree, listWorktrees, openProject, openWorktree } from '../../src/index.js';
import { runCommand } from '../support/command-line.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, ONE_LINE, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { listBranches, countLinkedWorktrees, createShellScript } from '../support/tasks.js';

forEachEngine(() => {
  test('tasks() distinguishes ids with a common prefix, and includes the tasks of the drop-in calls', async () => {
    const { main, project, create, ids } = await openTestProject();
    for (const id of ['fix-login-test', 'fix-login-bug', 'upgrade.node']) await create(id);
    const dropInWorktree = await createWorktree(main.dir, 'flat', 'main');
    main.addWorktree('users');
    expect(await ids()).toEqual(['fix-login-bug', 'fix-login-test', 'flat', 'upgrade.node']);
    expect(await project.task('upgrade.node')).toMatchObject({
      path: main.getTasksDirectory().path('upgrade.node'),
      branch: 'task/upgrade.node',
      base: 'main',
    });
    expect(await project.create('flat')).toMatchObject({ path: dropInWorktree.path, branch: dropInWorktree.branch });
    expect(await listWorktrees(main.dir)).toHaveLength(1);
  });

  test('prune() removes the tasks outside keep in every worktrees directory, and reports those that it kept', async () => {
    const { main, project, create, ids } = await openTestProject();
    await create('stays');
    (await create('dirty')).repo.write({ new: 'x\n' });
    main.git('worktree', 'lock', (await create('locked')).repo.dir);
    await createWorktree(main.dir, 'flat', 'main');
    main.addWorktree('users');
    const kept = [{ id: 'locked', code: 'locked', message: expect.stringContaining('it is locked') }];
    await expectCode(project.prune({ keep: ['stays', 'mistyped'] }), 'not_found', 'mistyped');
    expect(await project.prune({ keep: ['stays'], dryRun: true })).toMatchObject({
      removed: [{ id: 'dirty' }, { id: 'flat' }],
      kept,
    });
    expect(countLinkedWorktrees(main)).toBe(5);
    const removed = [
      { id: 'dirty', saved: true, dropped: [] },
      { id: 'flat', saved: false, dropped: [] },
    ];
    expect(await project.prune({ keep: ['stays'] })).toEqual({ removed, kept });
    expect([await ids(), listBranches(main)]).toEqual([
      ['locked', 'stays'],
      ['main', 'task/locked', 'task/stays', 'users'],
    ]);
    expect(await project.recoveries()).toMatchObject([{ id: 'dirty', savedAt: expect.any(Date) }]);
  });

  test('watch() emits each existing task, and then the changes by this or another process', async () => {
    const { main, project, create, warnings } = await openTestProject();
    const { repo } = await create();
    const watch = await project.watch();
    onTestFinished(watch.close);
    const events = [];
    const iteration = (async () => {
      for await (const event of watch) events.push(event);
    })();
    const waitForEvent = (event) => vi.waitFor(() => expect(events.at(-1)).toMatchObject(event), { timeout: 20_000 });
    await waitForEvent({ id: 'one', stat: { files: 0 } });
    repo.write({ new: 'x\n' });
    await waitForEvent({ id: 'one', stat: ONE_LINE });
    runCommand(main, 'create', 'two');
    await waitForEvent({ id: 'two', stat: { files: 0 } });
    await (await project.task('one')).remove();
    await waitForEvent({ id: 'one', removed: true });
    // After this delay, the watch is idle until the kernel reports a change.
    await sleep(500);
    runCommand(main, 'create', 'three');
    await waitForEvent({ id: 'three', stat: { files: 0 } });
    await watch.close();
    await iteration;
    expect(warnings).toEqual([]);
  });
});

test('options override taskdiff.worktreesDir and taskdiff.branchPrefix', async () => {
  const externalDirectory = new Repo();
  const main = Repo.create().config({ 'taskdiff.worktreesDir': externalDirectory.dir, 'taskdiff.branchPrefix': 'ai/' });
  expect((await (await openTestProject(main)).create()).task).toMatchObject({
    path: externalDirectory.path('one'),
    branch: 'ai/one',
  });
  const { create, ids } = await openTestProject(main, { worktreesDir: 'jobs', branchPrefix: '' });
  expect((await create('two')).task).toMatchObject({ path: main.path('jobs/two'), branch: 'two' });
  expect(await ids()).toEqual(['one', 'two']);
});

test.each([
  ['bare', '--bare'],
  ['with a separate git directory', `--separate-git-dir=${new Repo().path('git')}`],
])('openProject inside a task finds the same project if the repository is %s', async (_, option) => {
  const { main, create } = await openTestProject(Repo.create().clone(option));
  const { task, repo } = await create();
  const { project, ids } = await openTestProject(repo);
  expect([project.root, await ids(), task.base]).toEqual([main.dir, ['one'], 'main']);
});

test('invalid arguments reject with the matching error code and change nothing', async () => {
  const { main, project, create } = await openTestProject();
  const { task } = await create();
  const before = [listBranches(main), countLinkedWorktrees(main)];
  const callsByErrorCode = {
    invalid_argument: [
      ...['', '..', 'a/b', 'a b', '.hidden', 'x'.repeat(300), 7, null].map((id) => () => project.create(id)),
      () => project.create('new', { base: '--all' }),
      () => project.create('new', { branch: 'a..b' }),
      () => project.create('new', { onProgress: 1 }),
      () => project.create('new', 'main'),
      () => project.prune(),
      () => project.prune({ keep: 'one' }),
      () => project.tasks({ signal: {} }),
      () => openProject(undefined),
      () => openProject(main.dir, { worktreesDir: '..' }),
      () => openProject(main.dir, { branchPrefix: '-' }),
      () => openWorktree(''),
      () => task.counts({ from: 'yesterday' }),
      () => task.counts({ paths: ['../outside'] }),
      () => task.patch({ context: -1 }),
      () => task.changes({ patchCap: NaN }),
      () => task.commit(' \n'),
      () => task.remove({ discardWork: 'no' }),
    ],
    not_found: [
      () => project.create('new', { base: 'gone' }),
      () => project.task('new'),
      () => project.recover('new'),
      () => task.counts({ from: { commit: 'gone' } }),
      () => openProject(new Repo().dir),
    ],
    exists: [() => project.create('new', { branch: 'main' }), () => project.create('new', { branch: 'task/one' })],
  };
  for (const [code, calls] of Object.entries(callsByErrorCode))
    for (const call of calls) await expectCode(call(), code);
  expect([listBranches(main), countLinkedWorktrees(main), (await project.tasks()).length]).toEqual([...before, 1]);
});

test("an abort rejects with the signal's reason", async () => {
  const { project, create } = await openTestProject();
  const { task } = await create();
  const reason = new Error('enough');
  const options = { signal: AbortSignal.abort(reason) };
  const calls = [
    project.create('two', options),
    project.watch(options),
    task.counts(options),
    task.watch(options),
    task.commit('x', options),
    task.remove(options),
  ];
  for (const result of await Promise.allSettled(calls)) expect(result.reason).toBe(reason);
});

test('a warning has a code and a task id', async () => {
  const { create, warnings } = await openTestProject(
    Repo.create().write({ '.git/hooks/post-checkout': createShellScript('exit 1') }),
  );
  await create();
  expect(warnings).toEqual([{ code: 'hook_failed', message: expect.stringContaining('post-checkout'), task: 'one' }]);
});
