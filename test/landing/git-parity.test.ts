// `update` and `land` treat attributes, hooks, authors and pre-existing branches as git does.
import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { readCheckoutState, editLine, FILES } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { expectLanding } from '../support/reviewed.js';
import { Repo } from '../support/repo.js';
import { createShellScript } from '../support/tasks.js';

async function setUp(files = {}) {
  const project = await openTestProject(Repo.create({ ...FILES, ...files }));
  return { ...project, ...(await project.create()) };
}

forEachEngine(() => {
  test.for(['ours', 'union'])('update under merge=%s produces the same content as git merge', async (driver) => {
    const { main, task, repo, create } = await setUp({ '.gitattributes': `a.txt merge=${driver}\n` });
    main.config({ 'merge.ours.driver': 'true' });
    const uncommitted = await create('uncommitted');
    editLine(uncommitted.repo, 'a.txt', 1, 'task');
    editLine(repo, 'a.txt', 1, 'task').commit();
    editLine(main, 'a.txt', 1, 'base').commit();
    const oracleWorktree = main.addWorktree('by-git', 'task/one');
    oracleWorktree.git('merge', 'main');
    for (const each of [task, uncommitted.task]) await each.update();
    expect([repo.read('a.txt'), uncommitted.repo.read('a.txt')]).toEqual([
      oracleWorktree.read('a.txt'),
      oracleWorktree.read('a.txt'),
    ]);
  });

  test.for([true, false])(
    'a landing follows the base’s attributes; the base is checked out: %s',
    async (isCheckedOut) => {
      const { main, task, repo } = await setUp();
      editLine(editLine(repo, 'a.txt', 1), 'b.txt', 1).write({ 'src/.gitattributes': '* merge=union\n' });
      editLine(repo, 'src/c.txt', 1);
      editLine(editLine(main, 'a.txt', 30), 'src/c.txt', 1)
        .write({ '.gitattributes': 'a.txt -merge\n' })
        .commit();
      if (!isCheckedOut) main.git('checkout', '--detach', 'HEAD~');
      const paths = ['a.txt', 'src/c.txt'];
      expect([await task.conflicts(), (await expectCode(task.land(), 'conflict')).paths]).toEqual([paths, paths]);
    },
  );

  test('conflicts follows the attributes of the base’s checkout when another worktree checks the base out', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1);
    editLine(main, 'a.txt', 30).commit().write({ '.gitattributes': 'a.txt -merge\n' });
    expect(await task.conflicts()).toEqual(['a.txt']);
    main.git('checkout', '--detach');
    main.git('worktree', 'add', main.path('.git/base-checkout'), 'main');
    expect(await task.conflicts()).toEqual([]);
  });

  test('update and land set ORIG_HEAD and run the pre-rebase and post-merge hooks as git does', async () => {
    const { main, task, repo } = await setUp();
    const hookLogPath = main.path('.git/hook-log');
    main.write({
      '.git/hooks/post-merge': createShellScript(`echo "$PWD $1" >> '${hookLogPath}'`),
      '.git/hooks/pre-rebase': createShellScript('exit 1'),
    });
    const [head, tip] = [editLine(repo, 'a.txt', 1).commit().id(), editLine(main, 'b.txt', 1).commit().id()];
    await expectCode(task.update({ strategy: 'rebase' }), 'hook_failed', 'pre-rebase');
    expect([repo.id(), await task.checkpoints()]).toEqual([head, []]);
    await task.update();
    expect(repo.id('ORIG_HEAD')).toBe(head);
    await task.land();
    expect([main.id('ORIG_HEAD'), main.read('.git/hook-log')]).toEqual([tip, `${repo.dir} 0\n${main.dir} 1\n`]);
  });

  test('a rejected land leaves staged and unstaged changes uncommitted', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1).git('add', 'a.txt');
    editLine(repo, 'a.txt', 2).write({ secret: 'x\n' });
    const before = [readCheckoutState(repo), readCheckoutState(main)];
    main.write({ '.git/hooks/pre-commit': createShellScript('! git diff --cached --name-only | grep secret') });
    await expectCode(task.land(), 'hook_failed', 'pre-commit');
    expect([readCheckoutState(repo), readCheckoutState(main)]).toEqual(before);
    await expectCode(task.land({ verify: false, expectedVersion: 'other' }), 'stale', 'expectedVersion');
    expect([readCheckoutState(repo), readCheckoutState(main)]).toEqual(before);
    await expectLanding(main, task, ['a.txt', 'secret'], { verify: false });
  });

  test('land rejects with stale after the base has moved, and after a pre-commit hook edits a file', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1);
    const [{ version }, expectedBase] = [await task.changes(), main.id()];
    main.commit().write({ '.git/hooks/pre-commit': createShellScript('echo formatted >> a.txt; git add a.txt') });
    await expectCode(task.land({ expectedBase }), 'stale', 'expectedBase');
    expect(repo.read('a.txt')).not.toContain('formatted');
    await expectCode(task.land({ expectedVersion: version }), 'stale', 'expectedVersion');
    expect([repo.id(), repo.read('a.txt')]).toEqual([expectedBase, expect.stringContaining('formatted')]);
  });

  test.for(['diff.ignoreSubmodules', 'submodule.lib.ignore'])('%s=all hides no gitlink that lands', async (key) => {
    const main = Repo.create();
    main.git('submodule', 'add', Repo.create().dir, 'lib');
    const { task, repo } = await (await openTestProject(main.commit())).create();
    repo.at('lib').commit();
    repo.commit();
    main.config({ [key]: 'all' });
    const { files, version } = await task.changes();
    expect(files.map(({ path }) => path)).toEqual(['lib']);
    await task.land({ expectedVersion: version });
    expect(main.id('HEAD:lib')).toBe(repo.at('lib').id());
  });

  test('land rejects a message that commit.cleanup empties', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1).commit('#12 is fixed');
    const tip = main.config({ 'commit.cleanup': 'strip' }).id();
    for (const message of [undefined, '# note'])
      await expectCode(task.land({ message }), 'invalid_argument', 'commit.cleanup');
    expect(main.id()).toBe(tip);
  });

  test('a squash keeps a single author and the trailers, and credits several authors', async () => {
    const { main, task, repo } = await setUp();
    const commitAsAuthor = (name, line, message) =>
      editLine(repo, 'a.txt', line).git('commit', '-am', message, `--author=${name} <${name}@example.com>`);
    const readTip = () => main.git('log', '-1', '--format=%an%n%s%n%(trailers)').split('\n');
    commitAsAuthor('ann', 1, 'First\n\nReviewed-by: R <r@example.com>');
    commitAsAuthor('ann', 2, 'Second\n\nReviewed-by: R <r@example.com>\nFixes: 12');
    await task.land({ message: 'Both' });
    expect(readTip()).toEqual(['ann', 'Both', 'Reviewed-by: R <r@example.com>', 'Fixes: 12']);
    commitAsAuthor('ann', 3, 'fix: third');
    commitAsAuthor('bob', 4, 'Fourth');
    await task.land();
    const coAuthorTrailers = ['ann', 'bob'].map((name) => `Co-authored-by: ${name} <${name}@example.com>`);
    expect(readTip()).toEqual(['Test', 'one', ...coAuthorTrailers]);
  });

  test('land rejects with invalid_argument while HEAD is not on the task’s branch', async () => {
    const { main, task, repo } = await setUp();
    repo.git('checkout', '-b', 'release');
    const release = editLine(repo, 'a.txt', 1).commit().id();
    await expectCode(task.land(), 'invalid_argument', 'release');
    repo.git('checkout', '--detach');
    await expectCode(task.land(), 'invalid_argument', 'detached');
    expect([main.id('release'), main.id()]).toEqual([release, repo.id('HEAD~')]);
  });

  test('land and remove neither rewrite nor delete a branch that existed before create', async () => {
    const { main, create } = await setUp();
    main.git('branch', 'release');
    const { task, repo } = await create('adopted', { branch: 'release' });
    const release = editLine(repo, 'a.txt', 1).commit('own').id();
    await expectLanding(editLine(main, 'b.txt', 1).commit(), task, ['a.txt']);
    await task.remove();
    expect(main.id('release')).toBe(release);
  });

  test('land rejects with in_progress while a rebase --update-refs includes the base', async () => {
    const { main, task, repo } = await setUp();
    editLine(repo, 'a.txt', 1);
    const tip = editLine(main, 'b.txt', 1).commit().id();
    main.git('checkout', '-b', 'feature');
    main.commit().tryGit('rebase', '--update-refs', '--force-rebase', '--exec=false', 'HEAD~2');
    await expectCode(task.land(), 'in_progress', 'rebase');
    expect(main.id('main')).toBe(tip);
  });

  test('land rejects with in_progress until the autostash of a conflicted update is applied', async () => {
    const { main, task, repo } = await setUp();
    editLine(main, 'a.txt', 5).commit();
    editLine(editLine(repo, 'a.txt', 5).commit(), 'b.txt', 1, 'stashed').git('add', 'b.txt');
    await expectCode(task.update({ keepConflicts: true }), 'conflict');
    repo.write({ 'a.txt': 'resolved\n' }).git('add', 'a.txt');
    await expectCode(task.land(), 'in_progress', 'merge');
    // This edit keeps git from applying the autostash.
    editLine(repo, 'b.txt', 1, 'later').git('commit', '--no-edit');
    await expectCode(task.land(), 'in_progress', 'stash@{0}');
    repo.git('checkout', 'b.txt');
    repo.git('stash', 'pop');
    await expectLanding(main, task, ['a.txt', 'b.txt']);
  });
});
