import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import { openProject } from '../../src/index.js';
import { runJsonCommand } from '../support/command-line.js';
import { mountFileSystem } from '../support/file-systems.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, ONE_LINE, openTestProject } from '../support/project.js';
import { Repo, waitForClockTick } from '../support/repo.js';
import { startServer } from '../support/server.js';
import { countLinkedWorktrees, expectFsckClean, listBranches } from '../support/tasks.js';

const SLOW = { tags: ['slow'] };
const INSIDE = { worktreesDir: '.taskdiff/worktrees' };

function createRepositoryAt(parent, name, files = { 'a.txt': 'a\n' }) {
  const repo = parent.at(name).write(files);
  repo.git('init');
  return repo.commit('base');
}

/** Creates `<parent>/old/app`, whose task `one` has one uncommitted line. */
async function createLayout({ hasSubmodule = false, options = {} } = {}) {
  const parent = new Repo();
  const main = createRepositoryAt(parent, 'old/app');
  if (hasSubmodule) {
    const outer = Repo.create();
    outer.git('submodule', 'add', Repo.create().dir, 'inner');
    main.git('submodule', 'add', outer.commit().dir, 'lib');
    main.commit().git('submodule', 'update', '--init', '--recursive');
  }
  const context = await openTestProject(main, options);
  const { task, repo } = await context.create();
  return { ...context, parent, task, repo: repo.write({ mine: 'x\n' }) };
}

const copyPath = (parent, from, to) => execFileSync('cp', ['-a', parent.path(from), parent.path(to)]);
const readLinks = (main, repo) => [repo.read('.git'), main.read('.git/worktrees/one/gitdir')];

/** Each moves or copies paths below the parent, and gives the new paths of the repository and of the task. */
const MOVES = [
  ['alone', { 'old/app': 'new' }, 'new', 'old/app.worktrees/one'],
  ['with its parent', { old: 'new' }, 'new/app', 'new/app.worktrees/one'],
  [
    'and renamed with its tasks',
    { 'old/app': 'old/new', 'old/app.worktrees': 'old/new.worktrees' },
    'old/new',
    'old/new.worktrees/one',
  ],
];

forEachEngine(() => {
  test('a task and the main checkout do not find each other’s files', async () => {
    const { main, repo, ids } = await createLayout();
    main.write({ 'node_modules/only-in-main/index.js': '' });
    expect(repo.dir).toBe(`${main.dir}.worktrees/one`);
    expect(() => createRequire(repo.path('x.js')).resolve('only-in-main')).toThrow('Cannot find module');
    main.git('clean', '-ffdx');
    expect([fs.readdirSync(main.dir), repo.read('mine'), await ids()]).toEqual([['.git', 'a.txt'], 'x\n', ['one']]);
  });

  for (const hasSubmodule of [false, true]) {
    const [suffix, options] = hasSubmodule ? [', with submodules', SLOW] : ['', {}];

    test.for(MOVES)(`a repository finds its tasks after it is moved %s${suffix}`, options, async (row) => {
      const [, renames, root, taskPath] = row;
      const { parent } = await createLayout({ hasSubmodule });
      for (const [from, to] of Object.entries(renames)) parent.move(from, to);
      const { main, project, create, ids } = await openTestProject(parent.at(root));
      const [task] = await project.tasks();
      expect(task).toMatchObject({ path: parent.path(taskPath), base: 'main' });
      if (!hasSubmodule) expect(await task.counts()).toEqual(ONE_LINE);
      expect((await create('two')).repo.dir).toBe(main.getTasksDirectory().path('two'));
      await task.land({ message: 'mine' });
      const repo = parent.at(taskPath);
      expect([main.read('mine'), repo.git('status', '--porcelain'), await ids()]).toEqual(['x\n', '', ['one', 'two']]);
      if (hasSubmodule)
        expect(repo.at('lib/inner').git('rev-parse', '--absolute-git-dir', '--show-toplevel')).toBe(
          `${main.path('.git/worktrees/one/modules/lib/modules/inner')}\n${repo.path('lib/inner')}`,
        );
      repo.write({ more: 'y\n' });
      await task.remove();
      expect([await ids(), listBranches(main)]).toEqual([['two'], ['main', 'task/two']]);
      expect([(await project.recover('one')).path, repo.read('more')]).toEqual([repo.dir, 'y\n']);
    });

    test.for(MOVES.slice(1))(`a repository that is copied %s uses its own tasks${suffix}`, options, async (row) => {
      const [, copies, root, taskPath] = row;
      const { parent, main: original } = await createLayout({ hasSubmodule });
      for (const [from, to] of Object.entries(copies)) copyPath(parent, from, to);
      const snapshotOriginal = () => [original.snapshot(), original.getTasksDirectory().snapshot()];
      const before = snapshotOriginal();
      const { main, project } = await openTestProject(parent.at(root));
      const task = await project.task('one');
      expect([task.path, await task.counts()]).toEqual([parent.path(taskPath), ONE_LINE]);
      await task.land({ message: 'mine' });
      if (hasSubmodule) parent.at(taskPath).at('lib/inner').git('branch', 'only-in-copy');
      await project.prune({ keep: [] });
      expect([main.read('mine'), parent.has(taskPath), snapshotOriginal()]).toEqual(['x\n', false, before]);
    });
  }

  test('a removal that was interrupted before a move of the repository and its tasks is completed', SLOW, async () => {
    const { parent, task, project: original } = await createLayout();
    await task.remove();
    // The background deletion has not begun yet.
    copyPath(parent, 'old', 'interrupted');
    await original.flushRemovals();
    parent.write({ old: null });
    const { main, project } = await openTestProject(parent.at('interrupted/app'));
    await project.prune({ keep: [] });
    await project.flushRemovals();
    expect(fs.readdirSync(main.getTasksDirectory().dir)).toEqual(['.gitignore']);
    expect(fs.globSync(main.path('.git/taskdiff/*.journal'))).toEqual([]);
    expect(new Repo((await project.recover('one')).path).read('mine')).toBe('x\n');
  });

  test('a moved repository keeps its tasks if a new clone takes its old path', SLOW, async () => {
    const { parent, main, repo } = await createLayout();
    parent.move('old/app', 'old/app-backup').git('clone', 'old/app-backup', 'old/app');
    const task = await (await openProject(parent.path('old/app-backup'))).task('one');
    expect([task.path, await task.counts()]).toEqual([repo.dir, ONE_LINE]);
    await (await openProject(main.dir)).prune({ keep: [], discardWork: true });
    expect(repo.read('mine')).toBe('x\n');
  });

  test('a task of a moved repository is saved by a removal that no repair preceded', SLOW, async () => {
    const { parent, repo } = await createLayout({ hasSubmodule: true });
    const project = await openProject(parent.move('old/app', 'new').path('new'));
    const task = await project.task('one');
    await expectCode(task.counts(), 'not_found', 'create the task again');
    expect(await task.remove()).toMatchObject({ saved: true });
    await project.recover('one');
    expect(repo.git('status', '--porcelain')).toBe('?? mine');
  });

  test.for([
    ['the default directory', {}],
    ['a configured directory', { worktreesDir: '../tasks' }],
  ])('a copy without its tasks leaves the original’s in %s unchanged', SLOW, async ([, options]) => {
    const { parent, main: original, repo, create: createInOriginal } = await createLayout({ options });
    repo.commit();
    await createInOriginal('two');
    const removed = await createInOriginal('three');
    removed.repo.write({ saved: 'z\n' });
    await removed.task.remove();
    await (await openProject(original.dir)).flushRemovals();
    copyPath(parent, 'old/app', 'old/copy');
    const snapshotOriginal = () => [original.snapshot(), repo.snapshot(), repo.at('../two').snapshot()];
    const before = snapshotOriginal();

    const { main, project, ids } = await openTestProject(parent.at('old/copy'));
    const directory = main.getTasksDirectory();
    expect(await (await project.task('one')).inspect()).toMatchObject({ state: 'missing' });
    await expectCode((await project.task('one')).land(), 'not_found');
    const task = await project.create('one');
    expect([task.path, await task.counts()]).toEqual([directory.path('one'), ONE_LINE]);
    expect((await project.recover('three')).path).toBe(directory.path('three'));
    expect((await project.prune({ keep: [], discardWork: true })).kept).toEqual([]);
    expect([await ids(), countLinkedWorktrees(main), listBranches(main)]).toEqual([[], 0, ['main']]);
    expect([snapshotOriginal(), repo.has('../three')]).toEqual([before, false]);
  });

  test('without the tasks’ directory, only discardWork drops a record or a branch', async () => {
    const { parent, main, project, task, ids } = await createLayout();
    parent.move('old/app.worktrees', 'unmounted');
    await expectCode(task.remove(), 'unsaved_work', 'is absent');
    await expectCode(project.removeWorktree(task.path), 'unsaved_work', 'is absent');
    for (const dryRun of [true, false])
      expect(await project.prune({ keep: [], dryRun })).toMatchObject({ removed: [], kept: [{ id: 'one' }] });
    await project.prune({ keep: ['one'] });
    await expectCode((await openProject(main.dir, INSIDE)).create('one'), 'unsaved_work', 'is absent');
    expect([await ids(), listBranches(main), countLinkedWorktrees(main)]).toEqual([['one'], ['main', 'task/one'], 1]);

    parent.move('unmounted', 'old/app.worktrees');
    expect(await task.counts()).toEqual(ONE_LINE);
    parent.move('old/app.worktrees', 'unmounted');
    await task.remove({ discardWork: true });
    expect([await ids(), listBranches(main), countLinkedWorktrees(main)]).toEqual([[], ['main'], 0]);
  });

  test('an empty or a new directory does not pass for the tasks’ directory', SLOW, async () => {
    const { parent, main, project, task, create, ids } = await createLayout();
    fs.mkdirSync(parent.move('old/app.worktrees', 'unmounted').path('old/app.worktrees'));
    await expectCode(task.remove(), 'unsaved_work', 'is absent');
    await waitForClockTick();
    fs.rmSync((await create('two')).repo.dir, { recursive: true });
    expect(await project.prune({ keep: [] })).toMatchObject({ removed: [{ id: 'two' }], kept: [{ id: 'one' }] });
    expect([await ids(), listBranches(main), countLinkedWorktrees(main)]).toEqual([['one'], ['main', 'task/one'], 1]);
  });

  test('create() recreates a task whose directory was deleted', SLOW, async () => {
    const { main, project, repo } = await createLayout();
    repo.commit();
    fs.rmSync(main.getTasksDirectory().dir, { recursive: true });
    expect(await (await project.create('one')).counts()).toEqual(ONE_LINE);
  });

  test.for([
    ['beside the repository', {}],
    ['inside the repository', INSIDE],
  ])('reading a task %s through another path of the repository rewrites no link', async ([, options]) => {
    const { parent, main, repo } = await createLayout({ options });
    const links = readLinks(main, repo);
    // As in a container, the original path does not exist.
    const project = await openProject(parent.move('old', 'mounted').path('mounted/app'), options);
    const task = await project.task('one');
    expect([await task.counts(), await task.conflicts(), await project.conflicts()]).toEqual([ONE_LINE, [], []]);
    expect([(await task.status()).ahead, await task.checkpoints()]).toEqual([0, []]);
    await (await task.watch()).close();
    parent.move('mounted', 'old');
    expect([readLinks(main, repo), repo.git('status', '--porcelain')]).toEqual([links, '?? mine']);
  });

  test('a bind mount of the repository shares its tasks, and creates new ones inside', SLOW, async ({ skip }) => {
    const { main, repo } = await createLayout();
    const mounted = new Repo(mountFileSystem(skip, ['mount', '--bind', main.dir], 'a bind mount'));
    const links = readLinks(main, repo);
    const { project, create } = await openTestProject(mounted);
    const task = await project.task('one');
    expect([task.path, await task.counts(), readLinks(main, repo)]).toEqual([repo.dir, ONE_LINE, links]);
    expect((await create('two')).repo.dir).toBe(mounted.path('.taskdiff/worktrees/two'));
    expect((await task.commit('mine')).commit).toBe(main.id('task/one'));
  });

  test('tasks, spares and recoveries in .taskdiff/worktrees work beside new tasks', SLOW, async () => {
    const { main, repo, project: earlier, create: createEarlier } = await createLayout({ options: INSIDE });
    const removed = await createEarlier('removed');
    removed.repo.write({ saved: 'z\n' });
    await removed.task.remove();
    await earlier.prepare({ count: 1 });
    const [spare] = fs.globSync(main.path('.taskdiff/worktrees/.taskdiff-spare-*/files/a.txt'));
    const { ino } = fs.statSync(spare);

    const { project, create, ids } = await openTestProject(main);
    expect(await project.spares()).toEqual({ count: 1, base: 'main', ready: 1 });
    const created = (await create('new')).repo;
    expect([created.dir, fs.statSync(created.path('a.txt')).ino]).toEqual([main.getTasksDirectory().path('new'), ino]);
    await project.prepare({ count: 0 });
    expect([(await create('one')).repo.dir, (await project.recover('removed')).path]).toEqual([
      repo.dir,
      removed.repo.dir,
    ]);
    expect([await ids(), removed.repo.read('saved')]).toEqual([['new', 'one', 'removed'], 'z\n']);
    await (await project.task('one')).land({ message: 'mine' });
    expect((await project.prune({ keep: [] })).removed).toHaveLength(3);
    expect([await ids(), main.git('status', '--porcelain'), main.read('mine')]).toEqual([[], '', 'x\n']);
    expectFsckClean(main);
  });
});

test.for([0o700, 0o750, 0o2775])('the tasks’ directory has the root’s mode, %i', async (mode) => {
  const main = Repo.create();
  fs.chmodSync(main.dir, mode);
  await (await openProject(main.dir)).create('one');
  expect(fs.statSync(main.getTasksDirectory().dir).mode).toBe(fs.statSync(main.dir).mode);
});

test('the tasks of a nested repository are beside the outermost working tree, and follow its move', async () => {
  const parent = new Repo();
  createRepositoryAt(parent, 'outer');
  createRepositoryAt(parent, 'outer/vendor');
  const inner = createRepositoryAt(parent, 'outer/vendor/lib');
  expect((await (await openProject(inner.dir)).create('one')).path).toBe(parent.path('outer.vendor.lib.worktrees/one'));
  parent.move('outer', 'new').move('outer.vendor.lib.worktrees', 'new.vendor.lib.worktrees');
  const task = await (await openProject(parent.path('new/vendor/lib'))).create('one');
  expect(new Repo(task.path).git('rev-parse', '--show-toplevel')).toBe(parent.path('new.vendor.lib.worktrees/one'));
});

test('tasks are inside the repository if the directory beside it cannot be used', async () => {
  const main = Repo.create();
  fs.writeFileSync(main.getTasksDirectory().dir, '');
  expect((await (await openProject(main.dir)).create('one')).path).toBe(main.path('.taskdiff/worktrees/one'));
});

test('the command and the server read a task through another path, and rewrite no link', SLOW, async () => {
  const { parent, main, repo } = await createLayout();
  const links = readLinks(main, repo);
  const mounted = parent.move('old', 'mounted').at('mounted/app');
  expect(runJsonCommand(mounted, 'diff', 'one', '--shortstat', '--json')).toEqual(ONE_LINE);
  expect(runJsonCommand(mounted, 'status', 'one', '--json')).toMatchObject({ ahead: 0 });
  expect(runJsonCommand(mounted, 'list', '--json')).toMatchObject([{ stat: ONE_LINE }]);
  const server = startServer(mounted);
  expect(await server.callMethod('worktree.counts', { path: mounted.dir, id: 'one' })).toEqual(ONE_LINE);
  parent.move('mounted', 'old');
  expect(readLinks(main, repo)).toEqual(links);
});
