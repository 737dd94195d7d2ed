import { expect, test } from 'vitest';
import { listCheckpointRefs, writeHugeFile } from '../support/checkpoints.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { editLine, FILES } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { readFileStates, readTaskState } from '../support/tasks.js';

async function createTask() {
  const { main, create } = await openTestProject(Repo.create(FILES));
  return { main, ...(await create()) };
}

const listLandedChanges = (main, before) => main.git('diff', '--name-status', before, 'main').split('\n');

forEachEngine(({ native }) => {
  test.each(['merge', 'rebase'])('a restore after a %s update keeps the commits of the base', async (strategy) => {
    const { main, task, repo } = await createTask();
    editLine(repo, 'a.txt', 1, 'first turn').commit().write({ pending: 'pending\n' });
    const checkpoint = await task.checkpoint();
    const baseTip = editLine(main, 'a.txt', 30, 'base').write({ added: 'base\n', 'b.txt': null }).commit().id();
    editLine(repo, 'a.txt', 1, 'second turn').write({ pending: null, later: 'later\n' }).commit();
    await task.update({ strategy });
    const filesBefore = readFileStates(repo.write({ uncommitted: 'x\n' }));

    const { undo, changed } = await task.restore(checkpoint);
    expect(changed).toEqual(['a.txt', 'later', 'pending', 'uncommitted']);
    await task.restore(undo);
    expect(readFileStates(repo)).toEqual(filesBefore);
    await task.restore(checkpoint);
    await task.land({ message: 'land' });
    expect(listLandedChanges(main, baseTip)).toEqual(['M\ta.txt', 'A\tpending']);
    expect(main.read('a.txt')).toMatch(/^first turn\n.*\nbase\n$/s);
  });

  test('restore() rejects with conflict and changes nothing, unless paths excludes the conflict', async () => {
    const { main, task, repo } = await createTask();
    editLine(editLine(repo, 'a.txt', 1, 'task'), 'b.txt', 1, 'task');
    const checkpoint = await task.checkpoint();
    repo.git('checkout', '.');
    editLine(editLine(main, 'a.txt', 1, 'base'), 'b.txt', 30, 'base')
      .move('b.txt', 'renamed.txt')
      .commit();
    await task.update();
    const stateBefore = [readTaskState(repo), listCheckpointRefs(repo)];
    for (const options of [{}, { paths: ['a.txt'] }])
      expect((await expectCode(task.restore(checkpoint, options), 'conflict')).paths).toEqual(['a.txt']);
    expect([readTaskState(repo), listCheckpointRefs(repo)]).toEqual(stateBefore);
    expect((await task.restore(checkpoint, { paths: ['renamed.txt'] })).changed).toEqual(['renamed.txt']);
    expect(repo.read('renamed.txt')).toMatch(/^task\n.*\nbase\n$/s);
  });

  test('restore() with head resets the ancestor, and land() keeps the commits of the base', async () => {
    const { main, task, repo } = await createTask();
    const checkpoint = await (repo.write({ work: 'work\n' }), task.checkpoint());
    const baseTip = main.write({ added: 'base\n' }).commit().id();
    await task.update();
    const filesBefore = readFileStates(repo);
    const { undo } = await task.restore(checkpoint, { head: true });
    expect(repo.has('added')).toBe(false);
    await task.restore(undo);
    expect(readFileStates(repo)).toEqual(filesBefore);
    await task.restore(checkpoint);
    await task.land({ message: 'land' });
    expect(listLandedChanges(main, baseTip)).toEqual(['A\twork']);
  });

  test('the ancestor of a checkpoint created during a merge is the merged commit', async () => {
    const { main, task, repo } = await createTask();
    repo.write({ work: 'work\n' }).commit();
    main.write({ reverted: 'base\n' }).commit();
    repo.git('merge', '--no-commit', 'main');
    const checkpoint = await task.checkpoint();
    repo.commit();
    main.write({ reverted: null, added: 'base\n' }).commit();
    repo.git('merge', 'main');
    repo.write({ work: 'edited\n' });
    expect((await task.restore(checkpoint)).changed).toEqual(['work']);
  });

  test('files that the base added where the checkpoint ignored or skipped some are restored', async () => {
    const { main, task, repo } = await createTask();
    writeHugeFile(repo.write({ '.gitignore': 'out/\n', 'out/built': 'x\n' }), 'data');
    const checkpoint = await task.checkpoint();
    main.write({ 'out/tracked': 'base\n', data: 'base\n' }).commit();
    repo.write({ data: null }).git('merge', 'main');
    repo.write({ '.gitignore': '', 'out/tracked': null, data: 'edited\n' });
    expect((await task.restore(checkpoint)).changed).toEqual(['.gitignore', 'data', 'out/tracked']);
    expect([repo.git('status', '--porcelain'), repo.has('out/built')]).toEqual([' M .gitignore', true]);
  });

  test('restore() merges a plain commit that descends from the fork point, and restores any other verbatim', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES).write({ second: 'x\n' }).commit());
    const { task, repo } = await create();
    const [older, taskCommit] = [main.id('HEAD^'), repo.write({ work: 'one\n' }).commit().id()];
    main.write({ added: 'base\n' }).commit();
    repo.write({ work: 'two\n' }).commit().git('merge', 'main');
    expect((await task.restore({ commit: taskCommit })).changed).toEqual(['work']);
    expect((await task.restore({ commit: older })).changed).toEqual(['added', 'second', 'work']);
    main.write({ newer: 'base\n' }).commit();
    expect((await task.restore({ commit: 'main' }, { paths: ['newer'] })).changed).toEqual(['newer']);
  });

  test('restore() writes no merge commit if the ancestor has not moved', async () => {
    const { main, task, repo } = await createTask();
    const checkpoint = await (repo.write({ work: 'one\n' }), task.checkpoint());
    main.write({ added: 'base\n' }).commit();
    repo.write({ work: 'two\n' }).commit();
    const { result, processesStarted } = await traceCalls(() => task.restore(checkpoint));
    expect([result.changed, processesStarted === 0]).toEqual([['work'], native]);
    expect(repo.git('fsck', '--unreachable')).not.toContain('commit');
  });

  test.each(['moved', 'deleted'])('the undo of a restore with head restores a %s branch', async (kind) => {
    const { task, repo } = await createTask();
    const listBranches = () => [repo.git('for-each-ref', 'refs/heads'), repo.git('symbolic-ref', 'HEAD')];
    const checkpoint = await task.checkpoint();
    repo.write({ work: 'x\n' }).commit().git('checkout', '-b', 'other', 'main');
    if (kind === 'deleted') repo.git('branch', '-D', task.branch);
    const branchesBefore = listBranches();
    const { undo } = await task.restore(checkpoint, { head: true });
    const branchesAfter = listBranches();
    expect(branchesAfter[0]).not.toBe(branchesBefore[0]);
    const { undo: redo } = await task.restore(undo, { head: true });
    expect(listBranches()).toEqual(branchesBefore);
    await task.restore(redo, { head: true });
    expect(listBranches()).toEqual(branchesAfter);
  });

  test.each([
    ['rebase', ['rebase', '--exec', 'false', 'main']],
    ['bisect', ['bisect', 'start', 'HEAD', 'main']],
  ])('a restore with head does not move a branch that a %s in another worktree uses', async (operation, args) => {
    const { main, task, repo } = await createTask();
    const checkpoint = await task.checkpoint();
    repo.commit('one').commit('two').git('checkout', '--detach');
    const other = new Repo();
    main.git('worktree', 'add', other.dir, task.branch);
    other.tryGit(...args);
    await expectCode(task.restore(checkpoint, { head: true }), 'in_progress', operation);
    expect(main.id(task.branch)).toBe(repo.id());
  });
});
