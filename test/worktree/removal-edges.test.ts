// Removal and recovery together with nested repositories, mounts, late writes and a moved repository.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { removeTree } from '../../src/backends/directory-tree.js';
import { runWritingCall } from '../../src/util/call.js';
import { USES_LINUX_CALLS } from '../support/host.js';
import { forEachEngine } from '../support/implementations.js';
import { runCalls, runNode, UNPRIVILEGED } from '../support/node-process.js';
import { findPendingFiles, listSiblings } from '../support/pending-deletion.js';
import { expectCode, openTestProject } from '../support/project.js';
import { makeTemporaryDirectory, Repo } from '../support/repo.js';
import { createFlatProject, ID } from '../support/tasks.js';

const FILES = { '.gitignore': '*.log\n/data\n', a: 'a\n', 'd/b': 'b\n' };

function createWithSubmodule() {
  const main = new Repo(join(makeTemporaryDirectory(), 'app')).write(FILES);
  main.git('init');
  main.git('submodule', 'add', Repo.create(FILES).dir, 'lib/sub');
  return main.commit();
}

forEachEngine(() => {
  test("a recovery keeps a submodule's ignored files, except for its caches", async () => {
    const { project, create, warnings } = await openTestProject(createWithSubmodule());
    const { task, repo } = await create();
    repo.write({ 'lib/sub/d/x.log': 'log\n', 'lib/sub/node_modules/x.log': '', 'lib/own.log': '' });
    expect(await task.remove()).toMatchObject({ saved: true, dropped: [] });
    await project.recover('one');
    expect([repo, repo.at('lib/sub')].map((each) => each.git('status', '--porcelain', '--ignored'))).toEqual([
      '!! lib/own.log',
      '!! d/x.log',
    ]);
    expect([repo.read('lib/sub/d/x.log'), listSiblings(task), warnings]).toEqual(['log\n', ['one'], []]);
  });

  test.each([false, true])(
    'late writes in nested submodules are recovered, after saved: %s',
    { tags: ['slow'] },
    async (saved) => {
      const main = Repo.create(FILES);
      main.git('submodule', 'add', createWithSubmodule().dir, 'outer');
      main.commit().git('submodule', 'update', '--init', '--recursive');
      const { project, create, warnings } = await openTestProject(main);
      const { task, repo } = await create();
      const early = saved ? { 'outer/a': null, 'outer/early': 'early\n', 'outer/lib/sub/a': 'early\n' } : {};
      const late = {
        a: 'late\n',
        'outer/d/b': { executable: 'late\n' },
        'outer/lib/sub/a': 'late\n',
        'outer/lib/sub/new': { link: 'a' },
        'outer/lib/sub/x.log': 'log\n',
      };
      const { task: reference, repo: expected } = await create('reference');
      const readStates = (root) =>
        ['.', 'outer', 'outer/lib/sub'].map((path) => [
          root.at(path).git('status', '--porcelain', '--ignored'),
          root.at(path).git('diff'),
        ]);
      const expectedStates = readStates(expected.write(early).write(late));
      await reference.remove({ discardWork: true });
      await project.flushRemovals();
      repo.write(early);
      expect(await task.remove()).toMatchObject({ saved });
      findPendingFiles(task).write(late);
      await project.recover('one');
      expect([warnings, listSiblings(task), readStates(repo)]).toEqual([[], ['one'], expectedStates]);
    },
  );

  test('a nested clone is deleted, and a warning names the directory of its saved ignored files', async () => {
    const { main, project, create, warnings } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    repo.git('clone', main.dir, 'clone');
    repo.write({ 'clone/x.log': 'log\n' });
    await task.remove();
    await project.recover('one');
    expect([repo.has('clone/x.log'), warnings]).toMatchObject([false, [{ code: 'ignored_files_gone' }]]);
    expect(new Repo(warnings[0].message.split(' are in ')[1]).read('x.log')).toBe('log\n');
  });

  test('a recovery that only a late write causes has the upstream and the sparse patterns', async () => {
    const { project, create } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    repo.git('branch', '--set-upstream-to=main');
    repo.git('sparse-checkout', 'set', '--cone', 'other');
    expect(await task.remove()).toMatchObject({ saved: false });
    findPendingFiles(task).write({ a: 'late\n' });
    await project.recover('one');
    expect([repo.git('status', '--porcelain', '--branch'), repo.git('sparse-checkout', 'list'), repo.has('d')]).toEqual(
      ['## task/one...main\n M a', 'other', false],
    );
  });

  test('a deletion keeps a recent file, unless that is a shared git object', async () => {
    const repo = new Repo(makeTemporaryDirectory()).write({ 'tree/own': '', object: '' });
    fs.chmodSync(repo.path('object'), 0o444);
    fs.linkSync(repo.path('object'), repo.path('tree/object'));
    await runWritingCall('test', repo.dir, undefined, (call) => removeTree(call, repo.path('tree'), 1));
    expect(fs.readdirSync(repo.path('tree'))).toEqual(['own']);
  });
});

test('a drop-in recovery checks out a submodule that has ignored files', async () => {
  const { create, remove, recover, warnings } = createFlatProject(createWithSubmodule());
  const task = await create();
  task.git('submodule', 'update', '--init');
  await remove(task.write({ 'lib/sub/x.log': 'log\n' }));
  expect([(await recover()).at('lib/sub').git('status', '--porcelain', '--ignored'), warnings]).toEqual([
    '!! x.log',
    [],
  ]);
});

test('a moved repository finishes the deletion of a task with a submodule', async () => {
  const { main, create } = await openTestProject(createWithSubmodule());
  const { task, repo } = await create();
  await runNode(`await (await (await t.openProject(args[0])).task('one')).remove(); process.exit();`, [main.dir]);
  findPendingFiles(task).write({ a: 'late\n' });
  fs.renameSync(main.dir, `${main.dir}-moved`);
  const { project, warnings } = await openTestProject(new Repo(`${main.dir}-moved`));
  await project.recover('one');
  expect([repo.read('a'), listSiblings(task), warnings]).toEqual(['late\n', ['one'], []]);
});

test.for(['d', 'data/set', 'node_modules'])('a removal refuses a bind mount at %s', async (path, { skip }) => {
  skip(!USES_LINUX_CALLS, 'only Linux lists its bind mounts');
  const { main, project, create } = await openTestProject(Repo.create(FILES));
  const { task, repo } = await create();
  fs.mkdirSync(repo.path(path), { recursive: true });
  const mountResult = spawnSync('mount', ['--bind', main.path('d'), repo.path(path)]);
  skip(mountResult.status !== 0, 'this needs the right to mount');
  const unmount = () => spawnSync('umount', [repo.path(path)]);
  onTestFinished(() => void unmount());
  for (const discardWork of [false, true]) await expectCode(task.remove({ discardWork }), 'locked', repo.path(path));
  unmount();
  await task.remove();
  await project.flushRemovals();
  expect(main.read('d/b')).toBe('b\n');
});

test('recovered ignored files keep their mtime, and an ignored repository all its refs', async () => {
  const { main, project, create } = await openTestProject(Repo.create(FILES));
  const { task, repo } = await create();
  repo.git('clone', main.dir, 'data');
  repo.at('data').git('branch', 'node_modules/fix');
  fs.utimesSync(repo.path('data/a'), 1000, 1000);
  await task.remove();
  await project.recover('one');
  expect(fs.statSync(repo.path('data/a')).mtimeMs).toBe(1_000_000);
  expect(repo.at('data').id('node_modules/fix')).toBe(main.id());
});

test('recover() writes no ignored file through a symlink', async () => {
  const { project, create, warnings } = await openTestProject(Repo.create(FILES));
  const { task, repo } = await create();
  const outside = makeTemporaryDirectory();
  repo.write({ 'data/inner/x': 'x\n' });
  await task.remove();
  findPendingFiles(task).write({ data: { link: outside } });
  await project.recover('one');
  expect([fs.readdirSync(outside), warnings]).toMatchObject([[], [{ code: 'ignored_files_gone' }]]);
  expect(new Repo(warnings[0].message.split(' are in ')[1]).read('inner/x')).toBe('x\n');
});

forEachEngine((implementation) => {
  test('a warning names an ignored directory that a recovery cannot read', async () => {
    const { create, main } = createFlatProject(FILES);
    const task = (await create()).write({ 'data/private/x': 'x\n', 'x.log': '' });
    fs.chmodSync(task.path('data/private'), 0);
    const body = 'await calls.removeWorktree(args[0], args[1]); await calls.recoverWorktree(args[0], args[2]);';
    const { warnings } = await runCalls(implementation, body, [main.dir, task.dir, ID], UNPRIVILEGED);
    for (const path of fs.globSync(main.path('.git/taskdiff/ignored/*/data/private'))) fs.chmodSync(path, 0o700);
    expect(warnings).toEqual([expect.stringContaining('data/private; grant read permission')]);
  });
});
