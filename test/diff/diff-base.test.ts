import { expect, test } from 'vitest';
import { collectChanges, resolveBaseRef, worktreeDiff, worktreeShortstat } from '../../src/index.js';
import { forEachImplementation } from '../support/implementations.js';
import { expectSameAsGit, readGitResults, listResultPaths } from '../support/oracle.js';
import { generateLines, Repo } from '../support/repo.js';

const formatDate = (day) => `2024-03-${String(day).padStart(2, '0')}T12:00:00Z`;
const createDateOptions = (day) => ({ env: { GIT_COMMITTER_DATE: formatDate(day) } });

forEachImplementation(() => {
  test('`resolveBaseRef` returns the origin branch unless the local branch contains it', async () => {
    const origin = Repo.create();
    const repo = origin.clone();
    const resolveMain = () => resolveBaseRef(repo.dir, 'main');
    expect(await resolveMain()).toBe('main');
    origin.commit('upstream');
    repo.git('fetch');
    expect(await resolveMain()).toBe('origin/main');
    repo.commit('local');
    expect(await resolveMain()).toBe('origin/main');
    repo.git('merge', 'origin/main');
    expect(await resolveMain()).toBe('main');
    repo.git('checkout', '--detach');
    repo.git('branch', '-D', 'main');
    expect(await resolveMain()).toBe('origin/main');

    for (const name of ['HEAD', 'origin/main', repo.id(), repo.id().slice(0, 8), 'HEAD~1', 'HEAD^2', 'HEAD@{1}'])
      expect(await resolveBaseRef(repo.dir, name)).toBe(name);
    for (const name of [
      'nope',
      '',
      '--all',
      'HEAD~99',
      'HEAD^{tree}',
      '^HEAD',
      'HEAD..HEAD',
      'a b',
      'config',
      'a\0b',
      '0'.repeat(40),
    ])
      expect(await resolveBaseRef(repo.dir, name), name).toBeNull();
  });

  test('`worktreeShortstat` excludes upstream commits when the local base is stale, before and after a merge', async () => {
    const origin = Repo.create();
    const main = origin.clone();
    origin.write({ upstream: generateLines(500) }).commit();
    main.git('fetch');
    const task = main
      .addWorktree('task', 'origin/main')
      .write({ 'a.txt': generateLines(10).replace('line 5', 'five') });
    expect(await worktreeShortstat(task.dir, 'main')).toEqual({ adds: 1, dels: 1, files: 1 });

    origin.write({ newer: generateLines(300) }).commit();
    task.commit().git('fetch');
    task.git('merge', 'origin/main');
    expect(await worktreeShortstat(task.dir, 'main')).toEqual({ adds: 1, dels: 1, files: 1 });
  });

  test('the diff lists only the task’s changes after the base advances, given as a branch, tag, ref or id', async () => {
    const main = Repo.create();
    const task = main.addWorktree().write({ mine: 'x\n' }).commit();
    main.write({ theirs: 'y\n' }).commit().git('tag', '-a', '-m', 'tag', '日本');
    for (const base of ['main', '日本', 'refs/heads/main', main.id()])
      expect(listResultPaths(await expectSameAsGit(task, base))).toEqual(['mine']);
  });

  test('the base resolves to a tag only when no branch has the same name', async () => {
    const repo = Repo.task().write({ one: '1\n' }).commit().write({ two: '2\n' });
    repo.git('tag', 'main');
    expect(listResultPaths(await expectSameAsGit(repo, 'main', 'refs/heads/main'))).toEqual(['one', 'two']);
    repo.git('pack-refs', '--all');
    repo.git('branch', '-D', 'main');
    expect(listResultPaths(await expectSameAsGit(repo))).toEqual(['two']);
  });

  test('the diff starts at the base tip when HEAD is unborn or shares no history with the base', async () => {
    const repo = Repo.create();
    repo.git('checkout', '--orphan', 'task');
    expect(listResultPaths(await expectSameAsGit(repo.write({ new: 'x\n' }), 'main', 'main'))).toEqual(['new']);
    expect(listResultPaths(await expectSameAsGit(repo.commit(), 'main', 'main'))).toEqual(['new']);
  });

  test.each([
    [1, 1],
    [1, 2],
    [2, 1],
  ])('the diff equals git’s after a criss-cross merge of commits from days %i and %i', async (left, right) => {
    const main = Repo.create();
    const task = main.addWorktree();
    const tips = [
      main.write({ left: 'l\n' }).commit('left', formatDate(left)).id(),
      task.write({ right: 'r\n' }).commit('right', formatDate(right)).id(),
    ];
    main.git('merge', tips[1]);
    task.git('merge', tips[0]);
    expect(listResultPaths(await expectSameAsGit(task))).toHaveLength(1);
  });

  test('`worktreeDiff` reports a missing merge base in a shallow clone, and succeeds after `fetch --unshallow`', async () => {
    const origin = Repo.create().write({ b: 'b\n' }).commit();
    origin.git('branch', 'old');
    origin.write({ c: 'c\n' }).commit().git('checkout', 'old');
    origin.write({ d: 'd\n' }).commit().git('checkout', 'main');
    const main = origin.clone('--depth=1', '--no-single-branch');
    const task = main.addWorktree().write({ e: 'e\n' }).commit();
    main.write({ f: 'f\n' }).commit();
    expect(listResultPaths(await expectSameAsGit(task))).toEqual(['e']);
    expect(await worktreeDiff(task.dir, 'origin/old')).toContain('share no commit in this shallow clone');
    main.git('fetch', '--unshallow');
    expect(listResultPaths(await expectSameAsGit(task, 'origin/old'))).toEqual(['c', 'e']);
  });

  /** Creates a task with HEAD on the branch `other`, which was created on day 2 and has commits from days 3 and 5. */
  function createRepointedTask() {
    const repo = Repo.task();
    repo.run(['checkout', '-b', 'other'], createDateOptions(2));
    return repo
      .write({ before: generateLines(50) })
      .commit('before', formatDate(3))
      .write({ during: generateLines(5) })
      .commit('during', formatDate(5))
      .write({ uncommitted: 'x\n' });
  }
  const getShortstat = (repo, runStartedAt?) =>
    worktreeShortstat(repo.dir, 'main', { taskBranch: 'task', runStartedAt });

  test('the diff of a repointed HEAD starts at the branch’s reflog value at `runStartedAt`', async () => {
    const repo = createRepointedTask();
    for (const time of [
      formatDate(1),
      formatDate(2),
      formatDate(3),
      formatDate(4),
      formatDate(5),
      formatDate(6),
      '2024-03-05T12:59:59.999+01:00',
      '2024-03-05T07:00:00-05:00',
    ]) {
      expect(await getShortstat(repo, time), time).toEqual({
        ...readGitResults(repo, repo.id(`other@{${time}}`)).counts,
        repointed: true,
      });
    }
    expect(await getShortstat(repo, formatDate(4))).toEqual({ adds: 6, dels: 0, files: 2, repointed: true });
    const { changes } = await collectChanges(repo.dir, 'main', { taskBranch: 'task', runStartedAt: formatDate(4) });
    expect(changes.repointedHead).toEqual({ headBranch: 'other', taskBranch: 'task' });
    expect(listResultPaths(changes)).toEqual(['during', 'uncommitted']);
    expect(await worktreeDiff(repo.dir, 'main', undefined, { taskBranch: 'task' })).toContain('b/before');
  });

  test('a `runStartedAt` before the first entry of a truncated reflog selects that entry’s old commit', async () => {
    const repo = createRepointedTask();
    repo.write({ '.git/logs/refs/heads/other': `${repo.read('.git/logs/refs/heads/other').split('\n')[2]}\n` });
    expect(repo.id(`other@{${formatDate(1)}}`)).toBe(repo.id('HEAD~'));
    expect(await getShortstat(repo, formatDate(1))).toEqual({ adds: 6, dels: 0, files: 2, repointed: true });
  });

  test('the diff of a repointed HEAD starts at the merge base if that diff is smaller', async () => {
    const repo = createRepointedTask();
    repo.run(['reset', '--hard', 'main'], createDateOptions(7));
    expect(await getShortstat(repo, formatDate(4))).toEqual({ adds: 1, dels: 0, files: 1, repointed: true });
  });

  test('the diff of a repointed HEAD starts at HEAD without a valid `runStartedAt`, a reflog or a branch', async () => {
    const repo = createRepointedTask();
    const fromHead = { adds: 1, dels: 0, files: 1, repointed: true };
    for (const time of [
      undefined,
      'yesterday',
      '2024-02-30T12:00:00Z',
      '2024-03-04T24:00:00Z',
      '2024-03-04T12:00:00',
      '2024-03-04',
    ])
      expect(await getShortstat(repo, time), time).toEqual(fromHead);
    repo.write({ '.git/logs/refs/heads/other': null });
    expect(await getShortstat(repo, formatDate(4))).toEqual(fromHead);
    expect(repo.has('.git/logs/refs/heads/other')).toBe(false);
    repo.git('checkout', '--detach');
    expect(await getShortstat(repo, formatDate(4))).toEqual(fromHead);
    expect((await collectChanges(repo.dir, 'main', { taskBranch: 'task' })).changes.repointedHead.headBranch).toBe(
      'HEAD',
    );
  });

  test('`worktreeShortstat` omits `repointed` when HEAD is on `taskBranch`', async () => {
    expect(await getShortstat(Repo.task().write({ new: 'x\n' }).commit(), formatDate(1))).toStrictEqual({
      adds: 1,
      dels: 0,
      files: 1,
    });
  });
});
