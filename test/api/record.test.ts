import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { autosaveCommit, createWorktree, openProject, openWorktree, removeWorktree } from '../../src/index.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, ONE_LINE, openTestProject } from '../support/project.js';
import { generateLines, Repo } from '../support/repo.js';
import {
  listBranches,
  collectGarbage,
  expectFsckClean,
  readFileStates,
  countLinkedWorktrees,
} from '../support/tasks.js';

const INSIDE = { worktreesDir: '.taskdiff/worktrees' };

/** Creates a task that adds one line to `develop`, which has 300 more lines than `main`. */
async function createTaskFromDevelop(options?) {
  const main = Repo.create();
  main.git('checkout', '-b', 'develop');
  main.write({ big: generateLines(300) }).commit();
  const context = await openTestProject(main, options);
  const { task, repo } = await context.create();
  main.git('checkout', 'main');
  return { ...context, task, repo: repo.write({ mine: 'x\n' }).commit() };
}

forEachEngine(() => {
  test('create() keeps the recorded base of an existing task, even after remove() with keepBranch', async () => {
    const { main, project, task } = await createTaskFromDevelop();
    for (const options of [{}, { base: 'main' }])
      expect(await project.create('one', options)).toMatchObject({ base: 'develop' });
    await task.remove({ keepBranch: true });
    expect(await project.tasks()).toEqual([]);
    expect(await (await project.create('one')).counts()).toEqual(ONE_LINE);
    await createWorktree(main.dir, 'flat', 'develop');
    expect(await createWorktree(main.dir, 'flat', 'HEAD')).toMatchObject({ baseBranch: 'develop' });
  });

  test.each([
    ['is renamed', true, false],
    ['loses its reflog', false, true],
    ['is renamed and loses its reflog', true, true],
  ])('a task keeps its base and branch if the branch %s', async (_, shouldRename, shouldExpireReflog) => {
    const { main, repo } = await createTaskFromDevelop({ branchPrefix: 'agent/' });
    if (shouldRename) repo.git('branch', '-m', 'better-name');
    if (shouldExpireReflog) collectGarbage(main);
    const task = await (await openProject(main.dir)).task('one');
    expect(task).toMatchObject({ base: 'develop', branch: shouldRename ? 'better-name' : 'agent/one' });
    expect(await (await openWorktree(repo.dir)).counts()).toEqual(ONE_LINE);
    await task.remove();
    expect(listBranches(main)).toEqual(['develop', 'main']);
  });

  test('removeWorktree deletes a renamed task branch, and remove() keeps an unrelated branch', async () => {
    const { main, task, repo } = await createTaskFromDevelop();
    const dropInWorktree = await createWorktree(main.dir, 'flat', 'main');
    new Repo(dropInWorktree.path).git('branch', '-m', 'renamed');
    await removeWorktree(main.dir, dropInWorktree.path, dropInWorktree.branch);
    repo.git('checkout', '-b', 'users');
    repo.git('branch', '-D', 'task/one');
    await task.remove();
    expect(listBranches(main)).toEqual(['develop', 'main', 'users']);
  });

  test('create() of an existing task preserves a rebase in progress', async () => {
    const { main, project, repo } = await createTaskFromDevelop();
    const dropInWorktree = new Repo((await createWorktree(main.dir, 'flat', 'main')).path).commit();
    for (const worktree of [repo, dropInWorktree]) worktree.tryGit('rebase', '--exec', 'false', 'HEAD~');
    const before = repo.git('status');
    expect(await project.create('one')).toMatchObject({ path: repo.dir, branch: 'task/one' });
    expect(await createWorktree(main.dir, 'flat', 'main')).toMatchObject({ path: dropInWorktree.dir });
    expect([repo.git('status'), before]).toEqual([before, expect.stringContaining('rebase in progress')]);
  });

  test.each(['create', 'task'])(
    '%s() repairs a task after `git worktree prune` deleted its administrative directory',
    async (call) => {
      const { main, project, repo, ids } = await createTaskFromDevelop();
      const files = readFileStates(repo.write({ 'a.txt': null, big: generateLines(299) }));
      main.getTasksDirectory().move('one', 'away');
      main.git('worktree', 'prune');
      main.getTasksDirectory().move('away', 'one');
      expect(await ids()).toEqual(['one']);
      expect(await (await project[call]('one')).counts()).toEqual({ adds: 1, dels: 11, files: 3 });
      expect([readFileStates(repo), countLinkedWorktrees(main)]).toEqual([files, 1]);
      expect(repo.git('status', '--porcelain', '--branch')).toBe('## task/one\n D a.txt\n M big');
      expectFsckClean(main);
    },
  );

  test.each(['moved', 'copied'])('a task inside the repository works after that is %s', async (relocation) => {
    const { main, repo } = await createTaskFromDevelop(INSIDE);
    const [other, tip] = [new Repo().at('other'), repo.id()];
    if (relocation === 'moved') fs.renameSync(main.dir, other.dir);
    else fs.cpSync(main.dir, other.dir, { recursive: true });
    const [task] = await (await openProject(other.dir)).tasks();
    expect(task).toMatchObject({ path: other.path('.taskdiff/worktrees/one'), base: 'develop' });
    expect(await task.counts()).toEqual(ONE_LINE);
    new Repo(task.path).write({ more: 'x\n' });
    expect((await task.commit('more')).commit).toBe(other.id('task/one'));
    if (relocation === 'copied') expect([repo.id(), repo.git('status', '--porcelain')]).toEqual([tip, '']);
  });

  test('openProject inside a task finds the same project if the worktrees directory is a symlink', async () => {
    const main = Repo.create()
      .write({ '.taskdiff/worktrees': { link: new Repo().dir } })
      .config({ 'taskdiff.worktreesDir': INSIDE.worktreesDir });
    const { repo } = await (await openTestProject(main)).create();
    const { project, ids, create } = await openTestProject(repo);
    expect([project.root, await ids()]).toEqual([main.dir, ['one']]);
    expect((await create('two')).repo.dir).toBe(repo.path('../two'));
  });

  test('the main checkout still ignores the tasks after `git clean -fdx`', async () => {
    const { main, repo, ids } = await createTaskFromDevelop(INSIDE);
    main.git('clean', '-fdx');
    main.write({ '.taskdiff/worktrees/.gitignore': null });
    expect([repo.has('mine'), await ids()]).toEqual([true, ['one']]);
    expect(await (await openWorktree(main.dir)).stat()).toBe('');
    expect(await autosaveCommit(main.dir, 'periodic')).toBe('nothing-to-do');
  });

  test('tasks() omits a task whose worktree and branch were deleted with git', async () => {
    const { main, project, repo, ids } = await createTaskFromDevelop();
    main.git('worktree', 'remove', repo.dir);
    expect(await (await project.task('one')).inspect()).toMatchObject({ state: 'missing' });
    main.git('branch', '-D', 'task/one');
    expect(await ids()).toEqual([]);
    expect(await project.create('one')).toMatchObject({ base: 'main' });
  });
});

test.each([
  ['{"format":2,"id"', 'damaged'],
  ['{"format":2,"id":"one"}', 'damaged'],
  ['null', 'damaged'],
  ['{"format":4}', 'newer'],
])('calls reject the record %s and change nothing', async (text, expectedMessage) => {
  const { main, project, task } = await createTaskFromDevelop();
  const [name] = fs.readdirSync(main.path('.git/taskdiff/tasks'));
  main.write({ [`.git/taskdiff/tasks/${name}`]: text });
  const files = readFileStates(main);
  const calls = [
    () => project.tasks(),
    () => project.create('one'),
    () => project.prune({ keep: [] }),
    () => task.counts(),
    () => task.remove(),
  ];
  for (const call of calls) await expectCode(call(), 'invalid_argument', expectedMessage);
  expect([readFileStates(main), countLinkedWorktrees(main), main.read(`.git/taskdiff/tasks/${name}`)]).toEqual([
    files,
    1,
    text,
  ]);
});
