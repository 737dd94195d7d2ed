import * as fs from 'node:fs';
import { expect, test, vi } from 'vitest';
import { createWorktree, openProject } from '../../src/index.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { isGitAtLeast, generateLines, Repo } from '../support/repo.js';
import { listBranches, collectGarbage, expectFsckClean, readFileStates, readTaskState } from '../support/tasks.js';

const MEBIBYTE = 1024 * 1024;
const DAY_MS = 24 * 60 * 60 * 1000;
const createRepoWithIgnoreRules = () =>
  Repo.create({ '.gitignore': '.env*\nnotes/\nnode_modules/\n*.bin\n', 'a.txt': generateLines(10) });
const readFullState = (repo) => ({
  ...readTaskState(repo),
  index: repo.git('ls-files', '--stage', '-v'),
  status: repo.git('status'),
});
const listIgnoredFileCopies = (main) => fs.readdirSync(main.path('.git/taskdiff/ignored'));

async function removeAndRecover({ main, project }, task) {
  const before = readFullState(new Repo(task.path));
  expect(await task.remove()).toEqual({ id: task.id, saved: true, dropped: [] });
  collectGarbage(main);
  expect(await project.recover(task.id)).toMatchObject({ ...task });
  expect(readFullState(new Repo(task.path))).toEqual(before);
  expectFsckClean(main);
}

forEachEngine(({ native }) => {
  test('a conflict at a path that is now a directory is saved', async () => {
    const { main, project, create } = await openTestProject();
    const { task, repo } = await create();
    main.write({ 'a.txt': 'theirs\n' }).commit();
    repo.write({ 'a.txt': 'ours\n' }).commit().tryGit('merge', 'main');
    repo.write({ 'a.txt': null }).write({ 'a.txt/inside': 'kept\n' });
    await task.remove();
    expect([(await (await project.recover('one')).status()).unmerged, repo.read('a.txt/inside')]).toEqual([
      ['a.txt'],
      'kept\n',
    ]);
  });

  const formats = [[], ...(isGitAtLeast(45) ? [['--ref-format=reftable']] : [])];
  test.each(formats.flatMap((format) => ['merge', 'rebase', 'cherry-pick'].map((command) => [command, format])))(
    'an interrupted %s can be continued after recover() %s',
    { tags: ['matrix'] },
    async (command, format) => {
      const context = await openTestProject(Repo.create(undefined, ...format));
      const { task, repo } = await context.create();
      repo.write({ 'a.txt': 'mine\n' }).commit('first').write({ later: 'x\n' }).commit('second');
      context.main.write({ 'a.txt': 'theirs\n' }).commit('theirs');
      repo.tryGit(command, 'main');
      expect(repo.git('ls-files', '--unmerged')).not.toBe('');
      await removeAndRecover(context, task);
      repo.write({ 'a.txt': 'both\n' }).git('add', 'a.txt');
      repo.run([command, '--continue'], { env: { GIT_EDITOR: ':' } });
      expect([repo.git('status', '--porcelain', '--branch'), repo.read('later')]).toEqual(['## task/one', 'x\n']);
      expect(repo.git('rev-list', '--count', 'HEAD')).toBe(command === 'merge' ? '5' : '4');
    },
  );

  test.each([
    ["on the agent's own branch", (repo) => repo.git('checkout', '-b', 'own') + repo.commit()],
    ['detached', (repo) => repo.commit().git('checkout', '--detach')],
    ['in a bisect', (repo) => repo.commit().commit().commit().git('bisect', 'start', 'HEAD', 'main')],
    ['with an intent-to-add file', (repo) => repo.write({ new: 'x\n' }).git('add', '-N', 'new')],
  ])('recover() restores a task %s', async (_, prepare) => {
    const context = await openTestProject();
    const { task, repo } = await context.create('one', { branch: 'chosen' });
    prepare(repo);
    await removeAndRecover(context, task);
  });

  test('recover() detaches HEAD and keeps the agent’s branch if that branch has moved', async () => {
    const { main, project, create } = await openTestProject();
    const { task, repo } = await create();
    repo.git('checkout', '-b', 'own');
    const head = repo.commit().id();
    await task.remove();
    main.git('branch', '-f', 'own', 'main');
    await project.recover('one');
    expect([repo.id(), repo.git('branch', '--show-current'), main.id('own')]).toEqual([head, '', main.id()]);
  });

  test('recover() restores the path, base and branch of a task of the drop-in calls', async () => {
    const context = await openTestProject();
    context.main.git('branch', 'develop');
    new Repo((await createWorktree(context.main.dir, 'a-long-task-id', 'develop')).path).commit();
    const task = await context.project.task('a-long-task-id');
    expect(task).toMatchObject({ base: 'develop', branch: 'cez/a-long-t' });
    await removeAndRecover(context, task);
  });

  test('recover() restores ignored files, which are stored outside the object database', async () => {
    const context = await openTestProject(createRepoWithIgnoreRules());
    const { task, repo } = await context.create();
    repo.write({
      '.env': 'TOKEN=secret\n',
      'notes/deep/plan': { executable: 'plan\n' },
      'notes/link': { link: '/nowhere' },
    });
    fs.chmodSync(repo.path('.env'), 0o600);
    await removeAndRecover(context, task);
    expect(context.main.git('cat-file', '--batch-all-objects', '--batch')).not.toContain('secret');
    const modes = listIgnoredFileCopies(context.main).map(
      (name) => fs.statSync(context.main.path(`.git/taskdiff/ignored/${name}`)).mode & 0o777,
    );
    expect(modes).toEqual([0o700]);
  });

  test("recover() restores the branch's upstream, and the worktree's sparse patterns and config", async () => {
    const main = Repo.create({ top: 'x\n', 'in/a': 'a\n', 'out/b': 'b\n' }).clone();
    const context = await openTestProject(main);
    const { task, repo } = await context.create();
    await context.project.prepare({ count: 1 });
    repo.git('branch', '--set-upstream-to=origin/main');
    repo.git('config', `branch.${task.branch}.description`, '--two\nlines');
    repo.git('sparse-checkout', 'set', 'in');
    repo.git('config', '--worktree', 'user.name', 'Agent');
    repo.write({ 'in/a': 'edited\n' });
    const readSettings = () => [repo.git('config', '--list').split('\n').sort(), repo.git('sparse-checkout', 'list')];
    const before = readSettings();
    await removeAndRecover(context, task);
    expect([readSettings(), repo.has('out'), main.has('out')]).toEqual([before, false, true]);
  });

  test('recover() uses a spare, and on the addon starts no process', async () => {
    const context = await openTestProject(Repo.create({ a: 'a\n', b: 'b\n', c: 'c\n', d: 'd\n' }));
    const { task, repo } = await context.create();
    repo.write({ a: 'committed\n' }).commit().write({ b: 'B\n', c: null, new: 'new\n' });
    await context.project.prepare({ count: 1 });
    const [spareFile] = fs.globSync(repo.path('../.taskdiff-spare-*/files/d'));
    const { ino } = fs.statSync(spareFile);
    const { calls } = await traceCalls(() => removeAndRecover(context, task));
    expect(fs.statSync(repo.path('d')).ino).toBe(ino);
    if (native) expect(calls.find(({ name }) => name === 'project.recover').counters.processesStarted).toBe(0);
    await context.project.prepare({ count: 0 });
  });

  test('remove() keeps every ignored file outside a cache directory, by renaming it', async () => {
    const { project, create } = await openTestProject(createRepoWithIgnoreRules().write({ '.env': 'same\n' }));
    const caches = {
      'node_modules/a/b': 'x',
      'notes/deep/node_modules/c': 'x',
      'notes/target/CACHEDIR.TAG': '',
      'venv/.gitignore': '*\n',
      'venv/pyvenv.cfg': '',
      'venv/lib/d': 'x',
    };
    const first = await create('first');
    first.repo.write(caches);
    expect(await first.task.remove()).toEqual({ id: 'first', saved: false, dropped: [] });

    const { task, repo } = await create();
    repo.write({ '.env': 'same\n', 'notes/deep/plan': 'plan\n', 'notes/large': '', 'notes/only/file': 'x' });
    fs.truncateSync(repo.path('notes/large'), 11 * MEBIBYTE);
    fs.chmodSync(repo.path('notes/deep'), 0o700);
    const [before, { ino }] = [readFileStates(repo), fs.statSync(repo.path('notes/large'))];
    repo.write(caches);
    expect(await task.remove()).toEqual({ id: 'one', saved: true, dropped: [] });
    const [name] = listIgnoredFileCopies(new Repo(project.root));
    expect(fs.statSync(`${project.root}/.git/taskdiff/ignored/${name}/notes/large`).ino).toBe(ino);
    await project.recover('one');
    expect(readFileStates(repo).join() === before.join()).toBe(true);
    expect(await project.recoveries()).toMatchObject([{ id: 'one', earlier: [] }]);
  });

  test('remove() deletes expired recoveries', async () => {
    const { main, project, create } = await openTestProject(createRepoWithIgnoreRules());
    const old = await create('old');
    old.repo.write({ '.env': 'x\n' });
    await old.task.remove();
    await project.flushRemovals();
    for (const [days, expectedCount] of [
      [13, 1],
      [15, 0],
    ]) {
      const { task } = await create();
      const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + days * DAY_MS);
      await task
        .remove()
        .then(() => project.flushRemovals())
        .finally(() => now.mockRestore());
      expect([(await project.recoveries()).length, listIgnoredFileCopies(main).length]).toEqual([
        expectedCount,
        expectedCount,
      ]);
    }
  });
});

test('above taskdiff.recoveryBudget the largest ignored files go first, and dropped names those of the removal', async () => {
  const main = createRepoWithIgnoreRules().config({ 'taskdiff.recoveryBudget': '1k' });
  const { project, create, warnings } = await openTestProject(main);
  async function removeWithSizes(id, sizes) {
    const { task, repo } = await create(id);
    repo.write(Object.fromEntries(sizes.map((size) => [`notes/${size}`, Buffer.alloc(size)])));
    const { dropped } = await task.remove();
    await project.flushRemovals();
    return dropped;
  }
  const listRecoveredFiles = async (id) => fs.globSync('notes/*', { cwd: (await project.recover(id)).path }).sort();
  expect(await removeWithSizes('a', [400])).toEqual([]);
  expect(await removeWithSizes('b', [10, 500, 2000])).toEqual(['notes/2000']);
  expect(await removeWithSizes('c', [20, 300, 390, 600])).toEqual(['notes/600']);
  expect(await listRecoveredFiles('b')).toEqual(['notes/10']);
  expect(await listRecoveredFiles('c')).toEqual(['notes/20', 'notes/300', 'notes/390']);
  expect(warnings).toEqual([]);
  expect(await listRecoveredFiles('a')).toEqual([]);
  expect(warnings).toMatchObject([{ code: 'ignored_files_gone', task: 'a' }]);
});

test('remove() rejects with unsaved_work, locked or not_found and changes nothing', async () => {
  const { main, create } = await openTestProject();
  const { task, repo } = await create();
  repo.git('init', 'nested');
  repo.write({ 'nested/work': 'x\n' });
  await expectCode(task.remove(), 'unsaved_work', 'discardWork');
  main.git('worktree', 'lock', repo.dir);
  await expectCode(task.remove({ discardWork: true }), 'locked');
  await expectCode((await openProject(main.dir)).recover('one'), 'not_found');
  main.git('worktree', 'unlock', repo.dir);
  expect(repo.has('nested/work')).toBe(true);
  expect(await task.remove({ discardWork: true })).toEqual({ id: 'one', saved: false, dropped: [] });
  await expectCode(task.remove(), 'not_found');
  await expectCode(task.counts(), 'not_found');
  expect(listBranches(main)).toEqual(['main']);
});
