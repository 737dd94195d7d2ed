// A removal deletes nothing until the data that exists only in the worktree or its branch is saved.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { releaseCaches } from '../../src/index.js';
import { mountFileSystem } from '../support/file-systems.js';
import { IS_LINUX } from '../support/host.js';
import { forEachImplementation } from '../support/implementations.js';
import { runCalls, UNPRIVILEGED } from '../support/node-process.js';
import { isGitAtLeast, generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';
import {
  BRANCH,
  listBranches,
  collectGarbage,
  expectFsckClean,
  readFileStates,
  ID,
  createFlatProject,
  repeatCommand,
} from '../support/tasks.js';

const RECOVERY_REF = `refs/taskdiff/recovery/${ID}`;

function expectReachableAfterGc(main, text) {
  collectGarbage(main);
  expect(main.snapshotGit('log', '--all', '--patch', '-m')).toContain(`+${text}`);
}

forEachImplementation((implementation) => {
  test('concurrent removals of a task and its fork keep their shared commit reachable', async () => {
    const { create, main, removeWorktree } = createFlatProject();
    const a = (await create('a')).write({ only: 'only here\n' }).commit();
    const b = await create('b', 'cez/a');
    await Promise.all([removeWorktree(main.dir, a.dir, 'cez/a'), removeWorktree(main.dir, b.dir, 'cez/b')]);
    expect(listBranches(main)).toEqual(['main']);
    expectReachableAfterGc(main, 'only here');
  });

  test('concurrent removals of two branches without worktrees keep their shared commit reachable', async () => {
    const { create, main, removeWorktree } = createFlatProject();
    const a = (await create('a')).write({ only: 'only here\n' }).commit();
    const b = await create('b', 'cez/a');
    for (const task of [a, b]) await removeWorktree(main.dir, task.dir);
    await Promise.all([removeWorktree(main.dir, a.dir, 'cez/a'), removeWorktree(main.dir, b.dir, 'cez/b')]);
    expectReachableAfterGc(main, 'only here');
  });

  test('removeWorktree saves a commit that only another task or a symbolic ref reaches', async () => {
    const { create, main, remove, removeWorktree } = createFlatProject();
    const task = (await create()).write({ only: 'only here\n' }).commit();
    const fork = await create('fork', BRANCH);
    main.git('symbolic-ref', 'refs/heads/alias', `refs/heads/${BRANCH}`);
    await remove(task);
    await removeWorktree(main.dir, fork.dir, 'cez/fork', { discardWork: true });
    main.git('symbolic-ref', '--delete', 'refs/heads/alias');
    expectReachableAfterGc(main, 'only here');
  });

  const createUnreachableCommit = (task) => {
    const commit = task.write({ only: 'only here\n' }).commit().id();
    task.git('reset', '--hard', 'main');
    task.git('update-ref', '-d', 'ORIG_HEAD');
    task.git('reflog', 'expire', '--expire=now', 'HEAD', BRANCH);
    return commit;
  };
  const SOLE_REFERENCES = {
    'HEAD’s reflog'(task) {
      task.git('checkout', '--detach');
      task.write({ only: 'only here\n' }).commit().git('checkout', BRANCH);
    },
    'the branch’s reflog'(task) {
      const commit = createUnreachableCommit(task);
      const updateBranchFromMain = (id) =>
        task.git(`--git-dir=${task.gitPath('objects')}/..`, 'update-ref', `refs/heads/${BRANCH}`, id);
      [commit, task.id('main')].forEach(updateBranchFromMain);
    },
    ORIG_HEAD: (task) => task.git('update-ref', 'ORIG_HEAD', createUnreachableCommit(task)),
    'a ref of its own': (task) => task.git('update-ref', 'refs/worktree/mine', createUnreachableCommit(task)),
    'a conflict stage'(task) {
      const blob = task.run(['hash-object', '-w', '--stdin'], { input: 'only here\n' }).trim();
      task.run(['update-index', '--index-info'], { input: `0 ${blob}\ta.txt\n100644 ${blob} 3\ta.txt\n` });
    },
  };
  test.for(
    ['files', 'reftable'].flatMap((format) =>
      Object.keys(SOLE_REFERENCES).map((referenceKind) => [referenceKind, format]),
    ),
  )(
    'removeWorktree saves an object that only %s references, with ref format %s',
    { tags: ['matrix'] },
    async ([referenceKind, format], { skip }) => {
      skip(format === 'reftable' && !isGitAtLeast(45), 'this needs git 2.45');
      const options = format === 'reftable' ? ['--ref-format=reftable'] : [];
      const { create, main, remove, warnings } = createFlatProject(Repo.create(undefined, ...options));
      const task = await create();
      SOLE_REFERENCES[referenceKind](task);
      await remove(task);
      expect([warnings, task.has()]).toEqual([[], false]);
      expectReachableAfterGc(main, 'only here');
    },
  );

  const initSubmodule = (task) => (task.git('submodule', 'update', '--init'), task.at('vendor/lib'));
  const SUBMODULE_CHANGES = {
    'a file, where it was never checked out': (task) => task.write({ 'vendor/lib/fix.c': 'x\n' }),
    'a file, where its .git leads nowhere': (task) =>
      task.write({ 'vendor/lib/.git': 'gitdir: x\n', 'vendor/lib/f': '' }),
    'a commit that was left behind': (task) => initSubmodule(task).commit().git('checkout', 'HEAD~'),
    'an edit that its index hides': (task) =>
      initSubmodule(task).write({ 'a.txt': 'x\n' }).git('update-index', '--assume-unchanged', 'a.txt'),
    'a tagged commit'(task) {
      const inner = initSubmodule(task);
      inner.git('tag', 'mine', inner.git('commit-tree', '-m', 'mine', 'HEAD^{tree}'));
    },
    'a worktree': (task) => initSubmodule(task).addWorktree('other', 'HEAD'),
  };
  test.each(Object.entries(SUBMODULE_CHANGES))(
    'removeWorktree does not delete a submodule with %s',
    { tags: ['matrix'] },
    async (_, applyChange) => {
      const { create, main, remove, warnings } = createFlatProject();
      main.git('submodule', 'add', Repo.create().dir, 'vendor/lib');
      main.commit();
      const task = await create();
      applyChange(task);
      const before = readFileStates(task);
      await remove(task);
      expect([warnings, readFileStates(task)]).toEqual([[expect.stringContaining('vendor/lib')], before]);
    },
  );

  test.each([{ 'd/f': 'edited\n' }, { 'd/new': 'x\n' }])(
    'removeWorktree does not delete %j in a directory without search permission',
    async (edit) => {
      const { create, main } = createFlatProject({ 'd/f': 'f\n' });
      const task = (await create()).write(edit);
      fs.chmodSync(task.path('d'), 0o644);
      const body =
        "const saved = await calls.autosaveCommit(args[1], 'periodic'); await calls.removeWorktree(...args); return saved";
      const output = await runCalls(implementation, body, [main.dir, task.dir], UNPRIVILEGED);
      expect(output).toEqual({
        result: 'failed',
        warnings: [0, 1].map(() => expect.stringContaining('Permission denied')),
      });
      fs.chmodSync(task.path('d'), 0o755);
      for (const [name, text] of Object.entries(edit)) expect(task.read(name)).toBe(text);
    },
  );

  test('a recovery is complete despite a concurrent `git gc --prune=now`', { tags: ['slow'] }, async () => {
    const { create, main, removeWorktree, warnings } = createFlatProject();
    const ids = ['a', 'b', 'c', 'd', 'e', 'f'];
    const generateFiles = (id) =>
      Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`new/${i}`, `${id} ${i}\n`]));
    const tasks = [];
    for (const id of ids) tasks.push((await create(id)).write(generateFiles(id)));
    const stop = repeatCommand(main, 'git gc --quiet --prune=now');
    for (const [i, task] of tasks.entries()) await removeWorktree(main.dir, task.dir, `cez/${ids[i]}`);
    await stop();
    collectGarbage(main);
    expectFsckClean(main);
    expect(warnings).toEqual([]);
    for (const id of ids) expect(main.snapshotGit('show', `refs/taskdiff/recovery/${id}:new/299`)).toBe(`${id} 299`);
  });

  test('a recovery and its ancestor commits survive a power failure', async ({ skip }) => {
    const [image, copy] = ['image', 'copy'].map((name) => join(makeTemporaryDirectory(), name));
    execFileSync('truncate', ['-s', '32M', image]);
    skip((await once(spawn('mkfs.ext4', ['-q', image]), 'close').catch(() => [1]))[0] !== 0, 'this needs mkfs.ext4');
    const main = new Repo(mountFileSystem(skip, ['mount', '-o', 'loop', image], 'a loop device'));
    main.git('init');
    const { create, save, remove } = createFlatProject(main.write({ a: 'a\n' }).commit());
    const task = await create();
    execFileSync('sync', ['--file-system', main.dir]);
    await save(task.write({ committed: generateLines(99) }));
    await remove(task.write({ unsaved: generateLines(88) }));
    // This commits the journal, and the deletion with it, but writes no other file's content.
    execFileSync('sync', [main.write({ '.git/marker': 'x' }).path('.git/marker')]);
    fs.copyFileSync(image, copy);
    await releaseCaches();
    const repoAfterCrash = new Repo(mountFileSystem(skip, ['mount', '-o', 'loop', copy], 'a loop device'));
    expect(repoAfterCrash.has(task.dir.slice(main.dir.length))).toBe(false);
    expect(
      ['committed', 'unsaved'].map((name) =>
        repoAfterCrash.run([`--git-dir=${repoAfterCrash.getSnapshotStore()}`, 'show', `${RECOVERY_REF}:${name}`]),
      ),
    ).toEqual([generateLines(99), generateLines(88)]);
  });

  test('the worktree path no longer exists when onSaved is called', async () => {
    const { create, remove } = createFlatProject();
    const task = (await create()).write({ new: 'x\n' });
    let pathExisted;
    await remove(task, { onSaved: () => (pathExisted = task.has()) });
    expect(pathExisted).toBe(false);
  });

  test.runIf(IS_LINUX)(
    'removeWorktree saves a write through an open directory descriptor after the first save',
    async () => {
      const { create, remove, recover, warnings } = createFlatProject({
        '.gitignore': '*.log\n',
        'd/a': 'a\n',
        'e/b': 'b\n',
      });
      const task = (await create()).write({ first: 'x\n' });
      const directory = fs.openSync(task.dir, 'r');
      const inside = new Repo(`/proc/self/fd/${directory}/`);
      await remove(task, { onSaved: () => inside.write({ 'd/a': 'late\n', 'e/new': 'late\n', 'x.log': '' }) });
      fs.closeSync(directory);
      expect([warnings, task.has()]).toEqual([[], false]);
      expect((await recover()).git('status', '--porcelain')).toBe(' M d/a\n?? e/new\n?? first');
    },
  );

  test('an aborted createWorktree keeps another program’s files, and a retry completes it', async () => {
    const { create, at, warnings } = createFlatProject();
    const controller = new AbortController();
    function onProgress() {
      at().write({ early: 'x\n' });
      controller.abort();
    }
    await expect(create(undefined, 'main', { signal: controller.signal, onProgress })).rejects.toThrow();
    expect(warnings).toEqual([expect.stringContaining('another program')]);
    expect((await create()).git('status', '--porcelain')).toBe('?? early');
  });

  test('pruneOrphans and removeWorktree never delete files that the main checkout tracks', async () => {
    const { main, pruneOrphans, removeWorktree } = createFlatProject(
      { 'pkg/a/x': 'x\n', 'pkg/b/y': 'y\n' },
      { worktreesDir: 'pkg' },
    );
    main.git('rm', '-r', '--cached', 'pkg/b');
    const before = readFileStates(main);
    for (const options of [{ dryRun: true }, {}, { discardWork: true }])
      expect(await pruneOrphans(main.dir, new Set(), options)).toEqual([]);
    await removeWorktree(main.dir, main.path('pkg/a'), undefined, { discardWork: true });
    expect(readFileStates(main)).toEqual(before);
  });

  test('removeWorktree keeps a branch that was created for another id', async () => {
    const { create, main, removeWorktree, branchFor, at, warnings } = createFlatProject();
    await removeWorktree(main.dir, (await create('fix-login-1')).commit().dir);
    await removeWorktree(main.dir, at('fix-login-2').dir, branchFor('fix-login-2'));
    expect([listBranches(main), warnings]).toEqual([
      ['cez/fix-logi', 'main'],
      [expect.stringContaining('fix-login-1')],
    ]);
  });

  test('an aborted recoverWorktree changes nothing, and a retry succeeds', async () => {
    const { create, remove, recover, main, at } = createFlatProject();
    await remove((await create()).write({ new: 'x\n' }));
    const controller = new AbortController();
    // The abort fires after the checkout and before the saved changes are restored.
    const onProgress = ({ completed, total }) => completed === total && controller.abort();
    await expect(recover(ID, { signal: controller.signal, onProgress })).rejects.toThrow('aborted');
    expect([at().has(), listBranches(main)]).toEqual([false, ['main']]);
    expect((await recover()).read('new')).toBe('x\n');
  });

  test.each(['nothing', 'a prune'])(
    'recoverWorktree restores the work after a cache write to the old path, followed by %s',
    async (intermediateStep) => {
      const { create, remove, recover, main, pruneOrphans, warnings } = createFlatProject({ '.gitignore': '.vite\n' });
      const task = (await create()).commit('mine').write({ new: 'x\n' });
      await remove(task);
      task.write({ '.vite/x': 'cache\n', late: 'y\n' });
      if (intermediateStep === 'a prune') await pruneOrphans(main.dir, new Set());
      await recover();
      expect([warnings, task.git('log', '-1', '--format=%s')]).toEqual([[], 'mine']);
      expect(task.git('status', '--porcelain')).toBe('?? late\n?? new');
      expect(main.snapshotGit('ls-tree', '-r', RECOVERY_REF)).not.toContain('.vite');
    },
  );
});
