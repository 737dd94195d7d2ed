// Snapshots survive the maintenance of the repository and of the store, and a damaged one does not affect the others.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openWorktree } from '../../src/index.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { generateLines, GIT, Repo } from '../support/repo.js';
import { extractArchive } from '../support/stored.js';
import { collectGarbage, readFileStates } from '../support/tasks.js';

const HAS_LFS = spawnSync(GIT, ['lfs', 'version']).status === 0;
const SLOW = { tags: ['slow'] };

const readStoredObjects = (repo) => repo.snapshotGit('cat-file', '--batch-all-objects', '--batch');
const listPins = (repo) =>
  repo.git('for-each-ref', '--format=%(refname:lstrip=3) %(objectname)', 'refs/taskdiff/pins/');

async function createTask(main = Repo.create()) {
  const context = await openTestProject(main);
  return { ...context, ...(await context.create()) };
}

function createTaskWithSubmodule() {
  const main = Repo.create();
  main.git('submodule', 'add', Repo.create().dir, 'lib');
  return createTask(main.commit());
}

function createTaskWithLfs() {
  const main = Repo.create();
  main.git('lfs', 'install', '--local');
  return createTask(main.write({ '.gitattributes': '*.bin filter=lfs -text\n' }).commit());
}

forEachEngine(() => {
  test('after a rewrite of all refs, a drop frees space and keeps the uncommitted files', SLOW, async () => {
    const { main, project, task, repo } = await createTask(Repo.create({ kept: 'kept\n', 'purged/key': 'key\n' }));
    const tree = await openWorktree(main.dir);
    const checkpoint = await (main.write({ 'new/file': 'uncommitted\n' }), tree.checkpoint());
    await (repo.write({ work: 'removed\n' }), task.remove());
    await project.flushRemovals();
    const oldHead = main.id();
    main.write({ purged: null, new: null }).git('commit', '--amend', '--all', '--no-edit');
    main.git('update-ref', `refs/taskdiff/pins/${oldHead}`, 'HEAD');
    collectGarbage(main);
    await expectCode(tree.restore(checkpoint), 'not_found', `${oldHead} was pruned`);
    await expectCode(project.recover('one'), 'not_found', `${oldHead} was pruned`);

    const other = main.addWorktree('other').write({ dropped: 'DROPPED\n' });
    const otherTree = await openWorktree(other.dir);
    await otherTree.checkpoint();
    const intact = await (main.write({ intact: 'intact\n' }), tree.checkpoint());
    await otherTree.dropCheckpoints();
    expect(readStoredObjects(main)).not.toContain('DROPPED');
    expect(listPins(main)).toBe(`${main.id()} ${main.id()}`);
    expect(main.snapshotGit('show', `${checkpoint.commit}:new/file`, 'refs/taskdiff/recovery/one:work')).toBe(
      'uncommitted\nremoved',
    );
    await (main.write({ intact: null }), tree.restore(intact));
    expect(main.read('intact')).toBe('intact\n');
  });

  test('checkpoint() corrects a pin that points to another commit', async () => {
    const main = Repo.create().write({ b: 'b\n' }).commit();
    main.git('update-ref', `refs/taskdiff/pins/${main.id()}`, 'HEAD~');
    await (await openWorktree(main.dir)).checkpoint();
    expect(listPins(main)).toBe(`${main.id()} ${main.id()}`);
  });

  test('a checkpoint whose commit is an empty file does not hide the others', SLOW, async () => {
    const { main, project, task, repo } = await createTask();
    const { commit } = await (repo.write({ new: 'lost\n' }), task.checkpoint());
    const intact = await (repo.write({ new: 'intact\n' }), task.checkpoint());
    const path = join(main.getSnapshotStore(), 'objects', commit.slice(0, 2), commit.slice(2));
    fs.unlinkSync(path);
    fs.writeFileSync(path, '');
    expect(await task.checkpoints()).toEqual([intact]);
    await task.remove();
    const recovered = await project.recover('one');
    expect(await recovered.checkpoints()).toEqual([intact]);
    await (repo.write({ new: 'DROPPED\n' }), recovered.checkpoint());
    await recovered.dropCheckpoints();
    expect(readStoredObjects(main)).not.toContain('DROPPED');
  });

  test("the store works again after its objects' directory was deleted", SLOW, async () => {
    const { main, project, task, repo } = await createTask();
    await (repo.write({ new: 'first\n' }), task.remove());
    await project.recover('one');
    fs.rmSync(join(main.getSnapshotStore(), 'objects'), { recursive: true });
    expect(await project.recoveries()).toEqual([]);
    await (repo.write({ new: 'second\n' }), task.remove());
    await project.recover('one');
    expect(repo.read('new')).toBe('second\n');
  });

  test('git gc in the store keeps a blob that the repository has too', SLOW, async () => {
    const { main, task, repo } = await createTask();
    repo.write({ new: 'staged\n' }).git('add', '-A');
    const checkpoint = await task.checkpoint();
    main.git('gc');
    main.snapshotGit('gc', '--prune=now');
    repo.git('reset', '--hard');
    collectGarbage(main);
    await task.restore(checkpoint);
    expect(repo.read('new')).toBe('staged\n');
  });

  test('a compaction ignores pack.indexVersion', async () => {
    const main = Repo.create().config({ 'pack.indexVersion': '1' });
    const tree = await openWorktree(main.write({ new: 'new\n' }).dir);
    const checkpoint = await tree.checkpoint();
    const otherTree = await openWorktree(main.addWorktree().dir);
    await otherTree.checkpoint();
    await otherTree.dropCheckpoints();
    await (main.write({ new: null }), tree.restore(checkpoint));
    expect(main.read('new')).toBe('new\n');
  });

  test.for(['recoveries', 'recover'])(
    '%s() finds a recovery of format 2 that is newer than the store',
    SLOW,
    async (method) => {
      const main = extractArchive(2).at('project');
      const [ref, commit] = ['refs/taskdiff/recovery/removed', main.id('refs/taskdiff/recovery/removed')];
      main.git('update-ref', '-d', ref);
      const { project } = await openTestProject(main);
      expect(await project.recoveries()).toHaveLength(1);
      main.git('update-ref', ref, commit);
      if (method === 'recoveries') expect(await project.recoveries()).toHaveLength(2);
      else expect((await project.recover('removed')).id).toBe('removed');
      expect(main.git('log', '--all', '--patch', '-m')).not.toContain('SECRET');
    },
  );

  test('restore() with head puts back the LFS objects of commits and of the index', SLOW, async ({ skip }) => {
    skip(!HAS_LFS, 'this needs git-lfs');
    const { main, task, repo } = await createTaskWithLfs();
    const versions = ['first', 'second', 'staged', 'edited'].map((label) => generateLines(200, label));
    repo.write({ 'x.bin': versions[0] }).commit().write({ 'x.bin': versions[1] }).commit();
    repo.write({ 'x.bin': versions[2] }).git('add', '-A');
    const checkpoint = await (repo.write({ 'x.bin': versions[3] }), task.checkpoint());
    repo.git('reset', '--hard', 'main');
    collectGarbage(main);
    fs.rmSync(main.path('.git/lfs/objects'), { recursive: true });
    await task.restore(checkpoint, { head: true });
    const stored = ['HEAD~', 'HEAD', ''].map((name) => repo.run(['cat-file', '--filters', `${name}:x.bin`]));
    expect([...stored, repo.read('x.bin')]).toEqual(versions);
  });

  test("a checkpoint copies a merge's own LFS objects, and not those of the base", SLOW, async ({ skip }) => {
    skip(!HAS_LFS, 'this needs git-lfs');
    const { main, task, repo } = await createTaskWithLfs();
    repo.write({ own: 'own\n' }).commit();
    main.write({ 'base.bin': generateLines(200, 'BASE') }).commit();
    repo.git('merge', '--no-commit', 'main');
    repo.write({ 'merge.bin': generateLines(200, 'MERGE') }).commit();
    repo.git('rm', 'base.bin', 'merge.bin');
    await task.checkpoint();
    const objects = readStoredObjects(main);
    expect([objects.includes('BASE'), objects.includes('MERGE')]).toEqual([false, true]);
  });

  test("restore() changes nothing if a submodule's commit was pruned", SLOW, async () => {
    const { task, repo } = await createTaskWithSubmodule();
    const lib = repo.at('lib').write({ new: 'new\n' }).commit();
    const checkpoint = await task.checkpoint();
    lib.git('reset', '--hard', 'HEAD~');
    collectGarbage(lib);
    const files = readFileStates(repo.write({ 'a.txt': 'edited\n' }));
    await expectCode(task.restore(checkpoint), 'not_found', 'the submodule lib');
    expect(readFileStates(repo)).toEqual(files);
    expect((await task.restore(checkpoint, { paths: ['a.txt'] })).changed).toEqual(['a.txt']);
  });

  test('the undo of a restore empties a submodule that was not checked out', SLOW, async () => {
    const { task, repo } = await createTaskWithSubmodule();
    const checkpoint = await (repo.write({ 'lib/new': 'new\n' }), task.checkpoint());
    repo.git('submodule', 'deinit', '--force', 'lib');
    const { undo } = await task.restore(checkpoint);
    const redo = (await task.restore(undo)).undo;
    expect(fs.readdirSync(repo.path('lib'))).toEqual([]);
    await task.restore(redo);
    expect(repo.read('lib/new')).toBe('new\n');
  });
});
