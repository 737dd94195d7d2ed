import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { worktreeSizeBytes } from '../../src/index.js';
import { forEachImplementation } from '../support/implementations.js';
import { runCalls, UNPRIVILEGED } from '../support/node-process.js';
import { generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';
import {
  BRANCH,
  listBranches,
  collectGarbage,
  expectFsckClean,
  readFileStates,
  ID,
  createFlatProject,
  countLinkedWorktrees,
  readTaskState,
} from '../support/tasks.js';

forEachImplementation((implementation) => {
  test('removeWorktree deletes a clean worktree and its branch, and creates no recovery', async () => {
    const { create, remove, main, recoveries, warnings, at } = createFlatProject({ '.gitignore': 'out\n' });
    const task = (await create()).write({ pushed: 'x\n' }).commit().write({ 'out/x': 'x\n', 'out/CACHEDIR.TAG': '' });
    main.git('update-ref', 'refs/remotes/origin/task', task.commit().id());
    main.config({ [`branch.${BRANCH}.remote`]: 'origin' }).git('pack-refs', '--all');
    await remove(task);
    await remove(task);
    expect({
      warnings,
      left: fs.readdirSync(at('').dir),
      branches: listBranches(main),
      registered: countLinkedWorktrees(main),
      saved: await recoveries(),
    }).toEqual({ warnings: [], left: ['.gitignore'], branches: ['main'], registered: 0, saved: [] });
    expect(main.read('.git/config')).not.toContain(BRANCH);
    expectFsckClean(main);
  });

  test('removeWorktree deletes a read-only directory', async () => {
    const { create, main, at } = createFlatProject({ '.gitignore': 'out\n' });
    const task = (await create()).write({ 'out/read-only/x': 'x\n' });
    fs.chmodSync(task.path('out/read-only'), 0o555);
    const output = await runCalls(
      implementation,
      'await calls.removeWorktree(...args)',
      [main.dir, task.dir],
      UNPRIVILEGED,
    );
    expect([output.warnings, fs.readdirSync(at('').dir)]).toEqual([[], ['.gitignore']]);
  });

  test('removeWorktree accepts a relative root with the path from worktreePathFor', async () => {
    const { create, main } = createFlatProject();
    const task = await create();
    const body = `process.chdir(args[0]); await calls.removeWorktree(args[1], calls.worktreePathFor(args[1], '${ID}'))`;
    const { warnings } = await runCalls(implementation, body, [dirname(main.dir), basename(main.dir)]);
    expect([warnings, task.has()]).toEqual([[], false]);
  });

  test('a worktree in the lower layer of an overlay is saved and removed', async ({ skip }) => {
    const [lower, upper, work] = [makeTemporaryDirectory(), makeTemporaryDirectory(), makeTemporaryDirectory()];
    const { main, createWorktree, removeWorktree, recover, warnings } = createFlatProject(undefined, {
      worktreesDir: 'tasks',
    });
    fs.symlinkSync(lower, main.path('tasks'));
    new Repo((await createWorktree(main.dir, ID, 'main')).path).write({ new: 'x\n' });
    const layers = `lowerdir=${lower},upperdir=${upper},workdir=${work},redirect_dir=nofollow`;
    skip(spawnSync('mount', ['-t', 'overlay', 'overlay', '-o', layers, lower]).status !== 0, 'this needs overlayfs');
    onTestFinished(() => void execFileSync('umount', ['--lazy', lower]));
    await removeWorktree(main.dir, main.path(`tasks/${ID}`), BRANCH);
    expect([warnings, fs.readdirSync(lower)]).toEqual([[], ['.gitignore']]);
    expect((await recover()).read('new')).toBe('x\n');
  });

  const SAVABLE_CHANGES = {
    'an untracked file': (task) => task.write({ 'new/file': 'x\n', link: { link: 'a' } }),
    'an edit and a deletion': (task) => task.write({ a: { executable: 'edited\n' }, b: null }),
    'a commit': (task) => task.write({ new: 'x\n' }).commit(),
    'a staged version': (task) => task.write({ a: 'staged\n' }).git('add', 'a') + task.write({ a: 'a\n' }).dir,
    'commits on the branch and on a detached HEAD': (task) =>
      task.commit('branch').git('checkout', '--detach', 'main') + task.write({ new: 'x\n' }).commit().dir,
  };
  test.each(Object.entries(SAVABLE_CHANGES))(
    'removeWorktree saves %s, and recoverWorktree restores the same state',
    async (_, applyChange) => {
      const { create, remove, main, recover, recoveries, warnings } = createFlatProject({ a: 'a\n', b: 'b\n' });
      const task = await create();
      applyChange(task);
      const [before, tip] = [readTaskState(task), main.id(BRANCH)];
      await remove(task);
      expect({ warnings, exists: task.has(), branches: listBranches(main) }).toEqual({
        warnings: [],
        exists: false,
        branches: ['main'],
      });
      expect(await recoveries()).toMatchObject([{ runId: ID, ref: `refs/taskdiff/recovery/${ID}`, earlier: [] }]);
      collectGarbage(main);
      expect(readTaskState(await recover())).toEqual(before);
      expect(main.id(BRANCH)).toBe(tip);
      await expect(recover()).rejects.toThrow('while its worktree exists');
      expectFsckClean(main);
    },
  );

  test('removeWorktree saves assume-unchanged and skip-worktree edits, a conflict and an autostash', async () => {
    const { create, remove, main, warnings } = createFlatProject({ a: 'a\n', b: 'b\n', c: 'c\n', d: 'd\n' });
    const task = (await create()).write({ c: 'task\n' }).commit();
    main.write({ c: 'main\n' }).commit();
    task.write({ d: 'stashed\n' }).tryGit('rebase', '--autostash', 'main');
    const stash = fs.readFileSync(task.gitPath('rebase-merge/autostash'), 'utf8').trim();
    task.git('update-index', '--assume-unchanged', 'a');
    task.git('update-index', '--skip-worktree', 'b');
    await remove(task.write({ a: 'hidden a\n', b: 'hidden b\n' }));
    expect(warnings).toEqual([]);
    collectGarbage(main);
    const readSavedFile = (name) => main.snapshotGit('show', `refs/taskdiff/recovery/${ID}:${name}`);
    expect([
      readSavedFile('a'),
      readSavedFile('b'),
      readSavedFile('c'),
      main.snapshotGit('show', `${stash}:d`),
    ]).toEqual(['hidden a', 'hidden b', expect.stringContaining('<<<<<<<'), 'stashed']);
  });

  test('a second recovery of the same id keeps the earlier one recoverable', async () => {
    const { create, remove, main, recover, recoveries } = createFlatProject();
    for (const name of ['first', 'second']) await remove((await create()).write({ [name]: 'x\n' }));
    collectGarbage(main);
    const [{ earlier }] = await recoveries();
    await expect(recover(ID, { commit: main.id() })).rejects.toThrow('is not one of its saves');
    await expect(recover('other')).rejects.toThrow('there is no recovery');
    expect((await recover(ID, { commit: earlier[0] })).git('status', '--porcelain')).toBe('?? first');
  });

  test('removeWorktree and pruneOrphans keep locked and unmanaged paths, even with discardWork', async () => {
    const { create, main, removeWorktree, pruneOrphans, warnings, at } = createFlatProject({ 'src/a': 'a\n' });
    const locked = await create();
    main.git('worktree', 'lock', locked.dir);
    const foreignRepo = Repo.create();
    foreignRepo.git('worktree', 'add', at('theirs').dir);
    main.git('init', at('repo').dir);
    main.git('init', '--bare', at('bare').dir);
    fs.symlinkSync(main.addWorktree().dir, at('link').dir);
    const paths = [
      main.dir,
      main.path('src'),
      main.path('.git'),
      at('').dir,
      foreignRepo.dir,
      locked.dir,
      locked.path('src'),
      ...['theirs', 'repo', 'bare', 'link'].map((id) => at(id).dir),
      '',
    ];
    const before = readFileStates(main);
    for (const path of paths) await removeWorktree(main.dir, path, BRANCH, { discardWork: true });
    expect(warnings).toHaveLength(paths.length);
    expect(await pruneOrphans(main.dir, new Set(), { discardWork: true })).toEqual([]);
    expect(readFileStates(main)).toEqual(before);
    expect(listBranches(main)).toEqual([BRANCH, 'main', 'task']);
  });

  test('removeWorktree keeps a branch that another worktree has checked out', async () => {
    const { create, main, removeWorktree, warnings } = createFlatProject();
    const task = await create();
    await removeWorktree(main.dir, task.dir, 'main');
    expect([task.has(), listBranches(main), warnings]).toEqual([
      false,
      [BRANCH, 'main'],
      [expect.stringContaining('kept the branch main')],
    ]);
  });

  test('removeWorktree does not follow a symlink to the main checkout, and deletes a clean submodule', async () => {
    const { create, remove, main, warnings } = createFlatProject();
    main.git('submodule', 'add', Repo.create().dir, 'sub');
    main.commit().write({ 'node_modules/x': 'x\n' });
    const task = (await create()).write({ node_modules: { link: main.path('node_modules') } });
    task.git('submodule', 'update', '--init');
    await remove(task);
    expect([warnings, task.has(), main.read('node_modules/x')]).toEqual([[], false, 'x\n']);
  });

  test.each(['checked out', 'not checked out', 'cloned in part'])(
    'removeWorktree saves the conflict of a submodule that is %s, and recoverWorktree restores it',
    { tags: ['slow'] },
    async (state) => {
      const { create, remove, recover, main, warnings } = createFlatProject();
      const library = Repo.create();
      main.git('submodule', 'add', library.dir, 'sub');
      main.commit();
      const task = await create();
      for (const [branch, repo] of Object.entries({ ours: task, theirs: main })) {
        library.git('checkout', '-b', branch, 'main');
        repo.git('update-index', '--cacheinfo', `160000,${library.commit(branch).id()},sub`);
        repo.git('commit', '-m', branch);
      }
      if (state === 'checked out') task.git('submodule', 'update', '--init');
      task.tryGit('merge', 'main');
      if (state === 'cloned in part') task.write({ 'sub/.git': 'gitdir: nowhere\n' });
      const stages = task.git('ls-files', '--unmerged');
      expect(stages.split('\n')).toHaveLength(3);
      await remove(task);
      expect([warnings, task.has()]).toEqual([[], false]);
      expect((await recover()).git('ls-files', '--unmerged')).toBe(stages);
    },
  );

  const UNSAVABLE_CHANGES = {
    'a nested repository with a commit': (task) => task.git('init', 'inner') + task.at('inner').commit().dir,
    'a nested repository without one': (task) => task.write({ 'inner/x': 'x\n' }).git('init', 'inner'),
    'a dirty clone': (task) => task.git('clone', Repo.create().dir, 'inner') + task.write({ 'inner/new': 'x\n' }).dir,
    'a repository over tracked files': (task) => task.git('init', 'd') + task.at('d').commit().dir,
    'a name that git refuses': (task) => task.write({ 'git~1': 'x\n' }),
  };
  test.each(Object.entries(UNSAVABLE_CHANGES))(
    '%s blocks the removal, unless discardWork is set',
    async (_, applyChange) => {
      const { create, remove, main, pruneOrphans, warnings } = createFlatProject({ 'd/a': 'a\n' });
      const task = await create();
      applyChange(task);
      const before = readFileStates(task);
      await remove(task);
      expect(await pruneOrphans(main.dir, new Set())).toEqual([]);
      expect(warnings).toEqual([expect.stringContaining('discardWork'), expect.stringContaining('discardWork')]);
      expect([readFileStates(task), listBranches(main)]).toEqual([before, [BRANCH, 'main']]);
      await remove(task, { discardWork: true });
      expect([task.has(), listBranches(main)]).toEqual([false, ['main']]);
    },
  );

  test('pruneOrphans with no valid ids saves the work of every worktree', async () => {
    const { create, main, pruneOrphans, recover, at, warnings } = createFlatProject();
    const before = readTaskState((await create('a')).write({ committed: 'x\n' }).commit().write({ untracked: 'y\n' }));
    (await create('b')).write({ '.git': null, 'a.txt': 'edited\n' });
    await create('c');
    at('d e').write({ stray: 'z\n' });
    expect(await pruneOrphans(main.dir, undefined)).toEqual([]);
    expect(await pruneOrphans(main.dir, new Set(), { dryRun: true })).toEqual(['a', 'b', 'c', 'd e']);
    expect(await pruneOrphans(main.dir, new Set())).toEqual(['a', 'b', 'c', 'd e']);
    expect([warnings.length, listBranches(main), countLinkedWorktrees(main)]).toEqual([1, ['main'], 0]);
    collectGarbage(main);
    expect(readTaskState(await recover('a'))).toEqual(before);
    expect((await recover('b')).read('a.txt')).toBe('edited\n');
    expect((await recover('%64%20%65')).read('stray')).toBe('z\n');
  });

  test('pruneOrphans keeps the worktree and the branch of each valid id', async () => {
    const { create, main, pruneOrphans } = createFlatProject();
    await create();
    const kept = await create('kept');
    fs.rmSync((await create('gone')).dir, { recursive: true });
    expect(await pruneOrphans(main.dir, new Set(['kept', 'gone', 'run-0001-valid']))).toEqual([ID]);
    expect([kept.has(), countLinkedWorktrees(main), listBranches(main)]).toEqual([
      true,
      1,
      ['cez/gone', 'cez/kept', BRANCH, 'main'],
    ]);
  });

  test('removeWorktree and pruneOrphans keep the administrative directory of a missing unmanaged worktree', async () => {
    const { create, remove, main, pruneOrphans } = createFlatProject();
    const foreignRepo = main.addWorktree();
    fs.renameSync(foreignRepo.dir, `${foreignRepo.dir}-away`);
    await remove(await create());
    await pruneOrphans(main.dir, new Set());
    fs.renameSync(`${foreignRepo.dir}-away`, foreignRepo.dir);
    expect(foreignRepo.git('branch', '--show-current')).toBe('task');
  });

  test('pruneOrphans expires a recovery after 14 days', async () => {
    const { create, remove, main, pruneOrphans, recoveries } = createFlatProject();
    await remove((await create()).write({ new: 'x\n' }));
    const [{ savedAt }] = await recoveries();
    onTestFinished(() => void vi.useRealTimers());
    for (const [days, count] of [
      [13.9, 1],
      [14.1, 0],
    ]) {
      vi.useFakeTimers({ toFake: ['Date'], now: savedAt.getTime() + days * 86_400_000, shouldAdvanceTime: true });
      await pruneOrphans(main.dir, new Set());
      expect(await recoveries()).toHaveLength(count);
    }
  });

  test('worktreeSizeBytes matches `du`, and is null for an invalid path', async () => {
    const repo = Repo.create({ a: generateLines(5000), 'd/e/f': 'x\n', empty: '', link: { link: 'd' }, sparse: '' });
    fs.linkSync(repo.path('a'), repo.path('d/hard'));
    fs.truncateSync(repo.path('sparse'), 1e9);
    repo.write(Object.fromEntries(Array.from({ length: 1500 }, (_, i) => [`many/${i}`, 'x'])));
    for (const path of [repo.dir, repo.path('a'), repo.path('link'), repo.path('link/')])
      expect(await worktreeSizeBytes(path), path).toBe(parseInt(execFileSync('du', ['-sk', path])) * 1024);
    for (const path of [repo.path('missing'), '', `${repo.dir}\0x`, undefined])
      expect(await worktreeSizeBytes(path)).toBeNull();
  });
});
