// The snapshot store is private, bounded, and safe on a failing disk.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { openWorktree } from '../../src/index.js';
import { openTestWorktree } from '../support/checkpoints.js';
import { createRepositoryIn, mountFileSystem } from '../support/file-systems.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { runNode, UNPRIVILEGED } from '../support/node-process.js';
import { expectCode, openTestProject } from '../support/project.js';
import { generateLines, Repo } from '../support/repo.js';
import { collectGarbage, expectFsckClean, readFileStates } from '../support/tasks.js';

const MIB = 1024 * 1024;
const readAllObjects = (repo) => repo.run(['cat-file', '--batch-all-objects', '--batch']);
const listPins = (repo) => repo.git('for-each-ref', '--format=%(objectname)', 'refs/taskdiff/pins/');
const measureStore = (repo) => parseInt(execFileSync('du', ['-sk', repo.getSnapshotStore()]).toString()) * 1024;

function pushMirror(main) {
  const mirror = new Repo();
  mirror.git('init', '--bare');
  main.git('push', '--mirror', mirror.dir);
  return mirror;
}

forEachEngine(({ native }) => {
  test('no uncommitted byte of a checkpoint, an update or a recovery enters the repository', async () => {
    const { main, project, create } = await openTestProject();
    const { task, repo } = await create();
    repo.write({ credentials: 'SECRET\n', 'a.txt': `${generateLines(10)}SECRET\n` });
    const checkpoint = await task.checkpoint();
    main.write({ 'a.txt': `first\n${generateLines(10)}` }).commit();
    await task.update();
    await task.restore(checkpoint);
    expect(String(await task.readFile('credentials', { at: checkpoint }))).toBe('SECRET\n');
    const files = readFileStates(repo);
    await task.remove();
    await project.flushRemovals();
    expect(readAllObjects(main)).not.toContain('SECRET');
    expect(fs.statSync(main.getSnapshotStore()).mode & 0o777).toBe(0o700);

    collectGarbage(main);
    const recovered = await project.recover('one');
    expect([readFileStates(repo), readAllObjects(main).includes('SECRET')]).toEqual([files, false]);
    const [{ commit }] = await project.recoveries();
    for (const from of [{ commit }, { commit: commit.slice(0, 10) }, { commit: 'refs/taskdiff/recovery/one' }])
      expect(await recovered.counts({ from })).toEqual({ adds: 0, dels: 0, files: 0 });
  });

  test.runIf(native)(
    'a mirror push has neither an autostash nor the pending work of a rejected landing',
    { tags: ['slow'] },
    async () => {
      const { main, project, create } = await openTestProject(Repo.create({ a: 'a\n', b: 'b\n' }));
      const { task, repo } = await create();
      const amended = repo.write({ a: 'first\n' }).commit().id();
      repo.write({ a: 'ours\n' }).git('commit', '--amend', '--all', '--no-edit');
      main.write({ a: 'theirs\n' }).commit();
      repo.write({ b: 'SECRET\n' });
      await expectCode(task.land(), 'conflict');
      await expectCode(task.update({ strategy: 'rebase', keepConflicts: true }), 'conflict');
      expect(repo.read('b')).toBe('b\n');
      await task.remove();
      await project.flushRemovals();
      collectGarbage(main);
      const objects = readAllObjects(pushMirror(main));
      expect([objects.includes('SECRET'), objects.includes(amended)]).toEqual([false, true]);

      await project.recover('one');
      repo.git('rebase', '--abort');
      expect(repo.read('b')).toBe('SECRET\n');
      expectFsckClean(main);
    },
  );

  test('the index that a restore or an update writes names only objects of the repository', async () => {
    const { main, create } = await openTestProject();
    const { task, repo } = await create();
    repo.write({ 'a.txt': `${generateLines(10)}staged\n` }).git('add', '-A');
    const checkpoint = await (repo.write({ 'a.txt': `${generateLines(10)}edited\n` }), task.checkpoint());
    repo.git('reset', '--hard');
    collectGarbage(main);
    await task.restore(checkpoint, { head: true });
    expect(repo.git('show', ':a.txt')).toBe(`${generateLines(10)}staged`);
    main.write({ 'a.txt': `first\n${generateLines(10)}` }).commit();
    await task.update();
    expect(repo.git('show', ':a.txt')).toBe(`first\n${generateLines(10)}staged`);
    expectFsckClean(repo);
  });

  test('versions of a large file are stored as deltas, and a drop frees their space', { tags: ['slow'] }, async () => {
    const { main, repo, tree } = await openTestWorktree();
    const content = randomBytes(5 * MIB);
    const checkpoints = [];
    for (let version = 0; version < 5; version++) {
      fs.writeFileSync(repo.path('large'), content.fill(version, version * MIB, version * MIB + 100));
      checkpoints.push(await tree.checkpoint());
    }
    expect(measureStore(main)).toBeLessThan(11 * MIB);
    await tree.dropCheckpoints({ before: checkpoints[4].createdAt });
    expect(measureStore(main)).toBeLessThan(6 * MIB);
    expect((await tree.readFile('large', { at: checkpoints[4] })).equals(content)).toBe(true);
    await tree.dropCheckpoints();
    expect([measureStore(main) < MIB / 8, listPins(main)]).toEqual([true, '']);
  });

  test.runIf(native)(
    'dropCheckpoints() deletes the unneeded pins in one transaction, and keeps the others',
    async () => {
      const { main, repo, tree } = await openTestWorktree();
      const kept = await (await openWorktree(main.write({ kept: 'kept\n' }).dir)).checkpoint();
      for (let i = 0; i < 3; i++) await (repo.write({ new: `${i}\n` }).commit(), tree.checkpoint());
      main.git('pack-refs', '--all');
      expect(await traceCalls(() => tree.dropCheckpoints())).toMatchObject({
        result: 3,
        processesStarted: 3,
      });
      expect([listPins(main), main.snapshotGit('show', `${kept.commit}:kept`)]).toEqual([main.id(), 'kept']);
      expect(main.snapshotGit('fsck', '--no-dangling', '--no-progress')).toBe('');
    },
  );

  test.runIf(native)('checkpoints that are taken during drops stay complete', { tags: ['slow'] }, async () => {
    const { main, repo, tree } = await openTestWorktree();
    const mainTree = await openWorktree(main.dir);
    const takeAndDrop = async () => {
      for (let i = 0; i < 3; i++)
        await (main.write({ same: `${i}\n` }), mainTree.checkpoint().then(() => mainTree.dropCheckpoints()));
    };
    const take = async () => {
      for (let i = 0; i < 6; i++) await (repo.write({ same: `${i >> 1}\n` }), tree.checkpoint());
    };
    await Promise.all([takeAndDrop(), take()]);
    expect([(await tree.checkpoints()).length, main.snapshotGit('fsck', '--no-dangling', '--no-progress')]).toEqual([
      6,
      '',
    ]);
  });

  test('plain git reads the store of a shallow clone, also once that is deepened', async () => {
    const origin = Repo.create().write({ second: 'second\n' }).commit();
    const clone = new Repo();
    clone.git('clone', '--depth=1', `file://${origin.dir}`, '.');
    const { commit } = await (await openWorktree(clone.write({ new: 'new\n' }).dir)).checkpoint();
    expect(clone.snapshotGit('log', '--format=%H', commit)).toContain(clone.id());
    expect(clone.snapshotGit('fsck', '--no-dangling', '--no-progress')).toBe('');
    clone.git('fetch', clone.getSnapshotStore(), commit);
    clone.git('fetch', '--unshallow');
    expect(clone.snapshotGit('log', '--format=%H', commit)).toContain(origin.id('HEAD~'));
  });

  test('checkpoint() replaces an object file that a power failure left empty', async () => {
    const { main, repo, tree } = await openTestWorktree();
    await tree.checkpoint();
    repo.write({ one: 'one\n', two: 'two\n' });
    for (const [name, directory] of Object.entries({ one: main.path('.git'), two: main.getSnapshotStore() }))
      new Repo(directory).write({ [`objects/${repo.git('hash-object', name).replace(/../, '$&/')}`]: '' });
    await tree.checkpoint();
    repo.write({ staged: 'staged\n' }).git('add', 'staged');
    const stagedPath = `.git/objects/${repo.id(':staged').replace(/../, '$&/')}`;
    main.write({ [stagedPath]: null }).write({ [stagedPath]: '' });
    const [files, checkpoint] = [readFileStates(repo), await tree.checkpoint()];
    repo.write({ one: null, two: null, staged: null });
    await tree.restore(checkpoint, { head: true });
    expect([readFileStates(repo), repo.git('show', ':staged')]).toEqual([files, 'staged']);
  });

  test(
    'on a full disk, checkpoint(), restore() and remove() reject and delete nothing',
    { tags: ['slow'] },
    async ({ skip }) => {
      const disk = mountFileSystem(skip, ['mount', '-t', 'tmpfs', '-o', 'size=2m', 'none'], 'a tmpfs');
      const { create } = await openTestProject(createRepositoryIn(disk, { a: 'a\n' }));
      const { task, repo } = await create();
      const checkpoint = await task.checkpoint();
      fs.writeFileSync(repo.path('work'), randomBytes(1.2 * MIB));
      const content = fs.readFileSync(repo.path('work'));
      await expect(task.checkpoint()).rejects.toThrow(/space/i);
      await expect(task.restore(checkpoint)).rejects.toThrow(/space/i);
      await expectCode(task.remove(), 'unsaved_work');
      expect([fs.readFileSync(repo.path('work')).equals(content), await task.checkpoints()]).toEqual([
        true,
        [checkpoint],
      ]);
      expect(measureStore(repo)).toBeLessThan(MIB / 4);
    },
  );

  test(
    'with an unwritable store, checkpoint(), restore() and remove() reject and delete nothing',
    { tags: ['slow'] },
    async () => {
      const { main, create } = await openTestProject();
      const { task, repo } = await create();
      const checkpoint = await task.checkpoint();
      const files = readFileStates(repo.write({ work: 'work\n' }));
      execFileSync('chmod', ['-R', 'a-w', main.getSnapshotStore()]);
      const program = `t.configure({ engine: '${native ? 'auto' : 'git'}' });
      const task = await (await t.openProject(args[0])).task('one');
      for (const call of [() => task.checkpoint(), () => task.restore({ commit: args[1] }), () => task.remove()])
        await call().catch((error) => console.log(error instanceof t.TaskdiffError));`;
      const { stdout } = await runNode(program, [main.dir, checkpoint.commit], UNPRIVILEGED);
      execFileSync('chmod', ['-R', 'u+w', main.getSnapshotStore()]);
      expect([stdout, readFileStates(repo)]).toEqual(['true\n'.repeat(3), files]);
    },
  );
});
