import { expect, test } from 'vitest';
import { openWorktree } from '../../src/index.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { editLine, FILES } from '../support/landing.js';
import { openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';

async function createTaskWithCommits(main = Repo.create(FILES)) {
  const { task, repo } = await (await openTestProject(main)).create();
  editLine(repo, 'a.txt', 3).commit('first');
  repo.write({ 'new.txt': 'new\n', 'b.txt': null }).commit('second');
  return { main, task, repo, isLanded: async () => (await task.status()).landed };
}

const squashTaskBranch = (main) => (main.git('merge', '--squash', 'task/one'), main.commit('squashed'));

forEachEngine(({ native }) => {
  test('status reports ahead and behind counts, uncommitted changes and an operation in progress', async () => {
    const { main, task, repo } = await createTaskWithCommits();
    const forkCommit = main.id();
    for (const line of [3, 10, 20]) editLine(main, 'a.txt', line).commit();
    const commonFields = {
      branch: 'task/one',
      head: repo.id(),
      baseCommit: forkCommit,
      ahead: 2,
      behind: 3,
      landed: false,
      isBaseDiverged: false,
    };
    expect(await task.status()).toEqual({ ...commonFields, dirty: false, operation: null, unmerged: [] });
    repo.write({ 'x.log': 'ignored' });
    expect((await task.status()).dirty).toBe(false);
    repo.write({ untracked: 'x' });
    expect((await task.status()).dirty).toBe(true);
    repo.write({ untracked: null }).tryGit('merge', 'main');
    expect(await task.status()).toMatchObject({ dirty: true, operation: 'merge', unmerged: ['a.txt'] });
    repo.write({ 'a.txt': null });
    expect((await task.status()).unmerged).toEqual(['a.txt']);
    repo.git('merge', '--abort');
    repo.tryGit('rebase', 'main');
    expect(await task.status()).toMatchObject({ branch: null, operation: 'rebase', unmerged: ['a.txt'] });
  });

  test('status compares with the newer of the local base branch and its upstream', async () => {
    const origin = Repo.create(FILES);
    const { main, task } = await createTaskWithCommits(origin.clone());
    origin.commit().commit();
    main.git('fetch');
    expect((await task.status()).behind).toBe(2);
    main.git('merge', 'origin/main');
    main.commit().git('tag', 'main', 'HEAD~3');
    expect((await task.status()).behind).toBe(3);
  });

  test('status succeeds on an unborn branch', async () => {
    const repo = Repo.create().addWorktree();
    repo.git('checkout', '--orphan', 'fresh');
    const status = await (await openWorktree(repo.dir, { base: 'main' })).status();
    expect(status).toMatchObject({ branch: 'fresh', head: null, ahead: 0, behind: 1, dirty: true, landed: false });
  });

  const MERGE_METHODS = {
    'a fast-forward': (main) => main.git('merge', 'task/one'),
    'a merge': (main) => editLine(main, 'a.txt', 20).commit().git('merge', 'task/one'),
    'a squash': (main) => squashTaskBranch(editLine(main, 'a.txt', 20).commit()),
    'a rebase': (main) => editLine(main, 'a.txt', 20).commit().git('cherry-pick', 'task/one~', 'task/one'),
  };
  test.for(Object.entries(MERGE_METHODS))(
    'status().landed is true after %s, even if the base edits the same lines again',
    async ([, mergeTask]) => {
      const { main, repo, isLanded } = await createTaskWithCommits();
      expect(await isLanded()).toBe(false);
      mergeTask(main);
      expect(await isLanded()).toBe(true);
      editLine(main, 'a.txt', 3, 'again').write({ 'new.txt': null }).commit().commit();
      expect(await isLanded()).toBe(true);
      repo.write({ more: 'work\n' });
      expect(await isLanded()).toBe(false);
      repo.commit();
      expect(await isLanded()).toBe(false);
    },
  );

  test('status().landed is false when the base contains only some of the task’s commits', async () => {
    const { main, isLanded } = await createTaskWithCommits();
    main.commit().git('cherry-pick', 'task/one~');
    main.write({ 'new.txt': 'other\n', 'b.txt': null }).commit();
    expect(await isLanded()).toBe(false);
  });

  test('status().landed is true for a fetched squash, also after the task merges it or is reset to it', async () => {
    const origin = Repo.create(FILES);
    const { main, repo, isLanded } = await createTaskWithCommits(origin.clone());
    repo.git('push', 'origin', 'task/one');
    squashTaskBranch(origin);
    expect(await isLanded()).toBe(false);
    main.git('fetch');
    expect(await isLanded()).toBe(true);
    repo.git('merge', 'origin/main');
    expect(await isLanded()).toBe(true);
    repo.git('reset', '--hard', 'origin/main');
    expect(await isLanded()).toBe(true);
  });

  test('status().landed is false when the task has only integrated its base or reverted its own commits', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    const steps = [
      () => {},
      () => repo.git('merge', 'main'),
      () => repo.git('rebase', 'main'),
      () => task.update(),
      () => editLine(repo, 'b.txt', 1).commit().git('reset', '--hard', 'main'),
      () => editLine(repo, 'b.txt', 1).commit().git('revert', 'HEAD'),
    ];
    for (const [i, step] of steps.entries()) {
      editLine(main, 'a.txt', i + 1).commit();
      await step();
      expect((await task.status()).landed, `step ${i}`).toBe(false);
    }
  });

  test('status().landed stays true for a fast-forward after the reflog has expired', async () => {
    const { main, isLanded } = await createTaskWithCommits();
    main.git('merge', 'task/one');
    main.git('reflog', 'expire', '--expire=now', '--all');
    expect(await isLanded()).toBe(true);
  });

  test('a discarded commit with the subject of a base commit is not a landing after reflog expiry', async () => {
    const { main, task, repo, isLanded } = await createTaskWithCommits();
    repo.write({ discarded: 'discarded\n' }).commit('wip');
    repo.git('reset', '--hard', 'main');
    main.write({ other: 'other\n' }).commit('wip');
    main.git('reflog', 'expire', '--expire=now', '--all');
    await task.update();
    expect(await isLanded()).toBe(false);
  });

  test.runIf(native)('a repeated status starts no process and reads no object', async () => {
    const { main, task } = await createTaskWithCommits();
    editLine(squashTaskBranch(main), 'a.txt', 3, 'again').commit();
    await task.status();
    const { result, processesStarted, objectsRead } = await traceCalls(() => task.status());
    expect([result.landed, processesStarted, objectsRead]).toEqual([true, 0, 0]);
  });
});
