import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { openTestWorktree, stopInMerge } from '../support/checkpoints.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { Repo } from '../support/repo.js';

forEachEngine(({ native }) => {
  test('`readFile` returns the bytes at each value of `at`', async () => {
    const { repo, tree } = await openTestWorktree({ 'd/é *': '\0base' });
    repo.write({ 'd/é *': 'head' }).commit().write({ 'd/é *': 'index' }).git('add', '-A');
    repo.write({ 'd/é *': 'files' });
    const endpoints = ['base', 'head', 'index', 'files', undefined, { commit: repo.id('main') }];
    const { result, usedGitEngine } = await traceCalls(() =>
      Promise.all(endpoints.map((at) => tree.readFile('./d/é *', { at }))),
    );
    expect(result.map(String)).toEqual(['\0base', 'head', 'index', 'files', 'files', '\0base']);
    expect(usedGitEngine).toBe(!native);
  });

  test('`readFile` follows no symlink, and rejects non-files, oversized files and paths outside the worktree', async () => {
    const { main, repo, tree } = await openTestWorktree();
    const outside = new Repo().write({ secret: 'secret' });
    repo.write({ link: { link: outside.path('secret') }, directory: { link: outside.dir } }).commit();
    execFileSync('mkfifo', [repo.path('fifo')]);
    for (const at of ['files', 'index', 'head']) {
      const readOrGetErrorCode = (path, options?) => tree.readFile(path, { at, ...options }).catch(({ code }) => code);
      expect(String(await tree.readFile('link', { at }))).toBe(outside.path('secret'));
      for (const path of ['directory/secret', 'src', 'a.txt/x', 'missing', 'fifo'])
        expect(await readOrGetErrorCode(path)).toBe('not_found');
      for (const path of ['../x', outside.path('secret'), '.git', 'src/.GIT/config', '', '.'])
        expect(await readOrGetErrorCode(path)).toBe('invalid_argument');
      expect([
        await readOrGetErrorCode('src/lib/c.c', { maxBytes: 1 }),
        String(await readOrGetErrorCode('src/lib/c.c', { maxBytes: 2 })),
      ]).toEqual(['too_large', 'c\n']);
    }
    stopInMerge(main, repo);
    await expect(tree.readFile('a.txt', { at: 'index' })).rejects.toMatchObject({ code: 'conflict', paths: ['a.txt'] });
  });

  test('`commits` equals `git log` since the base', async () => {
    const { main, repo, tree } = await openTestWorktree();
    expect(await tree.commits()).toEqual([]);
    repo.commit('one\n\nits body\n').git('checkout', '-b', 'side');
    repo.commit('side').git('checkout', 'task');
    repo.commit('two').git('merge', '--no-ff', '--no-edit', 'side');
    main.commit('the base moves on');
    repo.git('merge', '--no-edit', 'main');

    const commits = await tree.commits();
    const logLines = commits.map(({ commit, parents, subject, author }) =>
      [commit, ...parents, subject, author.email, author.date / 1000].join(' '),
    );
    expect(logLines.join('\n')).toBe(repo.git('log', '--format=%H %P %s %ae %at', 'main..'));
    expect(commits.find(({ subject }) => subject === 'one').body).toBe('its body');
    expect([await tree.commits({ limit: 2 }), await tree.commits({ limit: 0 })]).toEqual([commits.slice(0, 2), []]);
  });

  test('`counts` treats the path `.` as the entire worktree', async () => {
    const { repo, tree } = await openTestWorktree();
    repo.write({ new: 'new\n' });
    expect(await tree.counts({ paths: ['.'] })).toEqual({ adds: 1, dels: 0, files: 1 });
  });
});
