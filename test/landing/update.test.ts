import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { readCheckoutState, editLine, FILES } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { expectClean, readTaskState, writeAddAllTree } from '../support/tasks.js';

async function setUp() {
  const { main, create } = await openTestProject(Repo.create(FILES));
  return { main, ...(await create()) };
}

const STRATEGIES = ['merge', 'rebase'];

forEachEngine(() => {
  test.for(STRATEGIES)('update by %s keeps staged changes staged, and unstaged changes unstaged', async (strategy) => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1, 'committed').commit();
    editLine(repo, 'a.txt', 10, 'staged').git('add', 'a.txt');
    editLine(repo, 'a.txt', 20, 'unstaged').write({ 'b.txt': null, new: 'new\n', 'x.log': 'ignored\n' });
    editLine(main, 'a.txt', 30, 'from the base').write({ 'src/c.txt': null, added: 'added\n' }).commit();
    const [status, before] = [repo.git('status', '--porcelain', '--ignored'), writeAddAllTree(repo)];

    expect(await task.update({ strategy })).toEqual({ head: repo.id() });
    expect(repo.git('status', '--porcelain', '--ignored')).toBe(status);
    const listAddedLines = (...args) => repo.git('diff', ...args, '--', 'a.txt').match(/^\+\w.*/gm);
    expect([listAddedLines('main', 'HEAD'), listAddedLines('--cached'), listAddedLines()]).toEqual([
      ['+committed'],
      ['+staged'],
      ['+unstaged'],
    ]);
    expect([repo.read('added'), repo.has('src'), repo.read('a.txt')]).toEqual([
      'added\n',
      false,
      expect.stringContaining('from the base'),
    ]);
    expect(repo.git('rev-list', '--count', '--merges', 'HEAD')).toBe(strategy === 'merge' ? '1' : '0');
    expect(await task.status()).toMatchObject({ behind: 0, baseCommit: main.id() });
    expect(repo.snapshotGit('rev-parse', `${(await task.checkpoints())[0].commit}^{tree}`)).toBe(before);
  });

  test.for(STRATEGIES)('update by %s fast-forwards a task without own commits, and is idempotent', async (strategy) => {
    const { main, task, repo } = await setUp();
    editLine(main, 'a.txt', 1).commit();
    for (let i = 0; i < 2; i++) expect(await task.update({ strategy })).toEqual({ head: main.id() });
    expectClean(repo);
    expect(await task.checkpoints()).toHaveLength(1);
  });

  test('update by rebase creates the same commits as git rebase', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1).git(
      'commit',
      '-am',
      'Süß\n\n# kept\nbody',
      '--author=Other <o@example.com>',
      '--date=@99999 +0530',
    );
    repo.commit('empty from the start');
    editLine(repo, 'b.txt', 1, 'same').commit('picked into the base');
    editLine(repo, 'b.txt', 20, 'same').commit('made empty by the base');
    editLine(repo, 'src/c.txt', 1).commit('follows a rename');
    editLine(main, 'b.txt', 1, 'same').commit();
    editLine(main, 'b.txt', 20, 'same').move('src/c.txt', 'c.txt').commit();
    const oracleWorktree = main.addWorktree('by-git', 'task/one');
    oracleWorktree.git('rebase', 'main');
    await task.update({ strategy: 'rebase' });
    const readLog = (checkout) => checkout.git('log', '--date=raw', '--format=%T %an %ae %ad %B');
    expect(readLog(repo)).toBe(readLog(oracleWorktree));
    expectClean(repo);
  });

  test.for(STRATEGIES)('update by %s rejects with conflict and changes nothing', async (strategy) => {
    const { main, task, repo } = await setUp();
    editLine(main, 'a.txt', 5).commit();
    for (const step of [() => editLine(repo, 'a.txt', 5), () => repo.commit()]) {
      step();
      const before = readTaskState(repo);
      expect((await expectCode(task.update({ strategy }), 'conflict')).paths).toEqual(['a.txt']);
      expect([readTaskState(repo), await task.checkpoints()]).toEqual([before, []]);
    }
  });

  test.for(STRATEGIES)(
    'update with keepConflicts leaves a state that git %s --continue completes',
    async (strategy) => {
      const { main, task, repo } = await setUp();
      editLine(main, 'a.txt', 5).commit();
      editLine(editLine(repo, 'a.txt', 5).commit(), 'b.txt', 1, 'uncommitted');
      expect((await expectCode(task.update({ strategy, keepConflicts: true }), 'conflict')).paths).toEqual(['a.txt']);
      expect(await task.status()).toMatchObject({ operation: strategy, unmerged: ['a.txt'] });
      expect(repo.read('a.txt')).toContain('<<<<<<<');
      await expectCode(task.update(), 'in_progress', strategy);
      repo.write({ 'a.txt': 'resolved\n' }).git('add', 'a.txt');
      repo.run([strategy, '--continue'], { env: { GIT_EDITOR: ':' } });
      expect([repo.git('status', '--porcelain'), (await task.status()).behind]).toEqual([' M b.txt', 0]);
    },
  );

  test('update with keepConflicts writes conflict markers into conflicting uncommitted files', async () => {
    const { main, task, repo } = await setUp();
    editLine(main, 'a.txt', 5, 'theirs').commit();
    editLine(repo, 'a.txt', 5, 'ours');
    await expectCode(task.update({ keepConflicts: true }), 'conflict', 'a.txt');
    expect([repo.id(), repo.read('a.txt')]).toEqual([main.id(), expect.stringMatching(/theirs\n=+\nours/)]);
  });

  test.for([false, true])(
    'update rejects with dirty instead of overwriting an ignored file; keepConflicts %s',
    async (keepConflicts) => {
      const { main, task, repo } = await setUp();
      editLine(main, 'a.txt', 5).write({ 'x.log': 'tracked\n' }).git('add', '--force', 'x.log');
      main.commit();
      if (keepConflicts) editLine(repo, 'a.txt', 5).commit();
      const before = readCheckoutState(repo.write({ 'x.log': 'mine\n' }));
      expect((await expectCode(task.update({ keepConflicts }), 'dirty')).paths).toEqual(['x.log']);
      expect([readCheckoutState(repo), repo.read('x.log')]).toEqual([before, 'mine\n']);
    },
  );

  test('update rejects an invalid strategy, unrelated histories and an unknown base', async () => {
    const { main, task, repo } = await setUp();
    await expectCode(task.update({ strategy: 'squash' }), 'invalid_argument', 'merge, rebase');
    repo.git('checkout', '--orphan', 'apart');
    repo.commit('another root');
    await expectCode(task.update(), 'invalid_argument', 'unrelated histories');
    main.git('branch', '-m', 'trunk');
    await expectCode(task.update(), 'not_found', 'unknown base');
  });
});
