import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { worktreeShortstat } from '../../src/index.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { expectSameAsGit, readGitResults, readOurResults, listResultPaths } from '../support/oracle.js';
import { isGitAtLeast, generateLines, Repo } from '../support/repo.js';

function createTaskWithSubmodule() {
  const library = Repo.create();
  const repo = Repo.create();
  repo.git('submodule', 'add', library.dir, 'sub');
  repo.commit().git('checkout', '-b', 'task');
  return repo;
}

forEachImplementation(({ native }) => {
  async function expectSameWithoutFallback(repo) {
    const trace = await traceCalls(() => expectSameAsGit(repo));
    expect(trace.usedGitEngine, trace.declined.join()).toBe(!native);
    return trace.result;
  }

  test('the diff equals git’s with each kind of merge conflict', async () => {
    const repo = Repo.task({ both: generateLines(5), ours: generateLines(5, 'o'), theirs: generateLines(5, 't') });
    repo.write({ both: 'task\n', ours: null, theirs: generateLines(6, 't'), added: 'task\n' }).commit();
    repo.git('checkout', '-b', 'side', 'main');
    repo
      .write({ both: 'side\n', ours: generateLines(6, 'o'), theirs: null, added: 'side\n' })
      .commit()
      .git('checkout', 'task');
    repo.tryGit('merge', 'side');
    expect((await expectSameWithoutFallback(repo)).patch).toContain('+<<<<<<<');
    await expectSameWithoutFallback(repo.write({ both: generateLines(5), theirs: null }));
  });

  test('the diff equals git’s after `rm --cached`, `add -N` and a reverted staged edit', async () => {
    const repo = Repo.task({ a: 'a\n', b: 'b\n', c: 'c\n' }).write({
      '.git/info/exclude': 'b\nforced\n',
      c: 'C\n',
      forced: 'f\n',
      marked: 'm\n',
      dropped: 'd\n',
    });
    repo.git('rm', '--cached', 'a', 'b');
    repo.git('add', '-f', 'c', 'forced');
    repo.git('add', '-N', 'marked', 'dropped');
    repo.write({ c: 'c\n', dropped: null });
    expect(listResultPaths(await expectSameWithoutFallback(repo))).toEqual(['b', 'forced', 'marked']);
  });

  test.each(['--assume-unchanged', '--skip-worktree'])('%s hides an edit and a deletion', async (flag) => {
    const repo = Repo.task({ a: 'a\n', b: 'b\n', c: 'c\n' });
    repo.git('update-index', flag, 'a', 'b');
    expect(
      listResultPaths(await expectSameWithoutFallback(repo.write({ a: 'edited\n', b: null, c: 'edited\n' }))),
    ).toEqual(['c']);
  });

  test('the diff equals git’s with index version 4', async () => {
    const repo = Repo.task({ [`${'long/'.repeat(40)}a`]: 'a\n', 'long/b': 'b\n', z: 'z\n' });
    repo.git('update-index', '--index-version', '4');
    expect(listResultPaths(await expectSameWithoutFallback(repo.write({ z: 'Z\n' })))).toEqual(['z']);
  });

  test('the diff equals git’s without an index file', async () => {
    const repo = Repo.task({ a: 'a\n', b: 'b\n' }).write({ '.git/index': null, b: 'B\n' });
    expect(listResultPaths(await expectSameWithoutFallback(repo))).toEqual(['b']);
  });

  test('the diff equals git’s in a sparse checkout with files outside the cone', async () => {
    const repo = Repo.task({
      'a/x': 'x\n',
      'b/y': 'y\n',
      'b/z': 'z\n',
      'b/.gitignore': '*.log\n',
      // Older releases of git read no attributes from outside the cone.
      'c/.gitattributes': isGitAtLeast(42) ? '* -diff\n' : '',
      'c/w': 'w\n',
    });
    repo.write({ 'c/w': 'W\n' }).commit().git('sparse-checkout', 'set', 'a');
    expect(listResultPaths(await expectSameWithoutFallback(repo.write({ 'a/x': 'X\n' })))).toEqual(['a/x', 'c/w']);
    repo.write({ 'b/new': 'new\n', 'b/y': 'Y\n', 'b/skip.log': 'log\n' });
    expect(listResultPaths(await expectSameWithoutFallback(repo))).toEqual(['a/x', 'b/new', 'b/y', 'c/w']);
  });

  test('the diff shows a nested repository as a gitlink, with `-dirty` if it has local changes', async () => {
    const repo = Repo.task().write({ 'inner/file': 'x\n', 'fake/.git/x': 'x\n', 'fake/file': 'y\n' });
    const inner = repo.at('inner');
    inner.git('init');
    inner.commit();
    expect(listResultPaths(await expectSameWithoutFallback(repo))).toEqual(['fake/file', 'inner']);
    inner.write({ file: 'edited\n' });
    expect((await expectSameWithoutFallback(repo)).patch).toContain('-dirty');
    inner.write({ '.git': null });
    expect(listResultPaths(await expectSameWithoutFallback(repo))).toEqual(['fake/file', 'inner/file']);
  });

  test('the diff has the commit id of a nested repository when it also contains a rename', async () => {
    const repo = Repo.task().move('a.txt', 'b.txt');
    repo.git('init', 'inner');
    repo.at('inner').commit();
    // git prints a null id here, except with --numstat, so the per-file patch is the correct one.
    const actual = await readOurResults(repo.dir, 'main');
    expect(actual).toEqual({
      ...readGitResults(repo, 'main'),
      filePatches: expect.stringContaining(repo.at('inner').id()),
    });
  });

  test('a nested repository without a commit does not change the diff', async () => {
    const repo = Repo.task().write({ 'a.txt': 'edited\n', z: 'new\n' });
    const expected = await expectSameAsGit(repo);
    repo.write({ 'sub/file': 'x\n' }).git('init', 'sub');
    expect(await readOurResults(repo.dir, 'main')).toEqual(expected);
  });

  test('the diff equals git’s when a nested repository contains or replaces tracked files', async () => {
    const repo = Repo.task({ 'd/x': 'x\n', file: 'f\n' }).write({ 'd/new': 'n\n', file: null });
    for (const name of ['d', 'file']) {
      repo.git('init', name);
      repo.at(name).commit();
    }
    expect(listResultPaths(await expectSameWithoutFallback(repo))).toEqual(['d/new', 'file']);
  });

  test('the diff equals git’s for a clean, dirty, advanced, deinitialized and removed submodule', async () => {
    const repo = createTaskWithSubmodule();
    const submodule = repo.at('sub');
    submodule.write({ untracked: 'x\n' });
    expect((await expectSameWithoutFallback(repo)).patch).toBe('');
    submodule.write({ 'a.txt': 'edited\n' });
    expect((await expectSameWithoutFallback(repo)).patch).toContain('-dirty');
    submodule.commit();
    expect((await expectSameWithoutFallback(repo)).counts).toEqual({ adds: 1, dels: 1, files: 1 });
    repo.commit();
    submodule.write({ 'a.txt': 'again\n' });
    await expectSameWithoutFallback(repo);
    repo.git('submodule', 'deinit', '-f', 'sub');
    await expectSameWithoutFallback(repo);
    await expectSameWithoutFallback(repo.write({ sub: null }));
    await expectSameWithoutFallback(repo.write({ sub: 'a file\n' }));
  });

  test('the diff shows a submodule rename, and applies `submodule.<name>.ignore`', async () => {
    const repo = createTaskWithSubmodule();
    repo.git('mv', 'sub', 'lib');
    expect((await expectSameWithoutFallback(repo)).patch).toContain('rename to lib');
    repo.git('config', '-f', '.gitmodules', 'submodule.sub.ignore', 'dirty');
    repo.at('lib').write({ 'a.txt': 'edited\n' });
    expect((await expectSameAsGit(repo)).patch).not.toContain('-dirty');
  });

  test('`worktreeShortstat` does not count an untracked FIFO', async () => {
    const repo = Repo.task().write({ new: 'x\n' });
    execFileSync('mkfifo', [repo.path('pipe')]);
    expect(await worktreeShortstat(repo.dir, 'main')).toEqual({ adds: 1, dels: 0, files: 1 });
  });
});
