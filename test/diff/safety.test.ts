import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { expect, test, vi } from 'vitest';
import {
  collectChanges,
  parseShortstat,
  resolveBaseRef,
  worktreeDiff,
  worktreeDiffStat,
  worktreeShortstat,
} from '../../src/index.js';
import { forEachImplementation } from '../support/implementations.js';
import { expectSameAsGit, readOurResults, listResultPaths } from '../support/oracle.js';
import { generateLines, waitForNextSecond, Repo, makeTemporaryDirectory } from '../support/repo.js';

async function expectFailure(dir, base, reason, options?) {
  expect(await worktreeDiff(dir, base, undefined, options)).toMatch(new RegExp(`^\\(diff failed: .*${reason}.*\\)$`));
  expect(await worktreeDiffStat(dir, base, options)).toBe('');
  expect(await worktreeShortstat(dir, base, options)).toBeNull();
  expect(await collectChanges(dir, base, options)).toEqual({ ok: false, error: expect.stringMatching(reason) });
}

test('`parseShortstat` parses each form of the shortstat line', () => {
  expect(parseShortstat(' 3 files changed, 10 insertions(+), 2 deletions(-)\n')).toEqual({
    files: 3,
    adds: 10,
    dels: 2,
  });
  expect(parseShortstat(' 1 file changed, 1 insertion(+)')).toEqual({ files: 1, adds: 1, dels: 0 });
  expect(parseShortstat(' 1 file changed, 1 deletion(-)')).toEqual({ files: 1, adds: 0, dels: 1 });
  expect(parseShortstat('')).toEqual({ files: 0, adds: 0, dels: 0 });
});

forEachImplementation(() => {
  test('each diff call returns its failure value with the cause for invalid input', async () => {
    const repo = Repo.task().write({ new: 'x\n' });
    await expectFailure(makeTemporaryDirectory(), 'main', 'not a git repository');
    await expectFailure(repo.path('missing'), 'main', 'no such directory');
    await expectFailure(repo.path('new'), 'main', 'not a directory');
    await expectFailure(repo.path('.git'), 'main', 'not a working tree');
    await expectFailure(repo.clone('--bare').dir, 'main', 'not a working tree');
    await expectFailure(repo.dir, 'nope', 'unknown base ref: nope');
    await expectFailure(repo.dir, '', 'refusing option-like base ref');
    await expectFailure(repo.dir, 'main', 'aborted', { signal: AbortSignal.abort() });
    for (const nonString of [undefined, null, 7, {}]) {
      await expectFailure(nonString, 'main', 'must be a string');
      await expectFailure(repo.dir, nonString, 'must be a string');
      expect(await resolveBaseRef(nonString, nonString)).toBeNull();
    }
    expect(await worktreeDiff(repo.dir, `--output=${repo.path('out')}`)).toBe(
      '(diff failed: refusing option-like base ref)',
    );
    expect(await worktreeDiff(repo.dir, 'main', NaN)).toContain('(diff failed: cap');
    expect(await worktreeShortstat(repo.dir, 'main', null)).toEqual({ adds: 1, dels: 0, files: 1 });
  });

  test('the diff calls fail while the directory is missing, and succeed after it is restored', async () => {
    const repo = Repo.task().write({ new: 'x\n' });
    const expected = await expectSameAsGit(repo);
    fs.renameSync(repo.dir, `${repo.dir}-away`);
    await expectFailure(repo.dir, 'main', 'no such directory');
    fs.renameSync(`${repo.dir}-away`, repo.dir);
    expect(await readOurResults(repo.dir, 'main')).toEqual(expected);
  });

  test('the diff calls fail for a task without .git instead of using the parent checkout', async () => {
    const main = Repo.create({ 'd/a': 'a\n', '.gitignore': '.ai\n' }).write({ 'd/a': 'main’s edit\n' });
    main.git('worktree', 'add', '-b', 'task', '.ai/cezar/worktrees/run');
    const task = main.at('.ai/cezar/worktrees/run').write({ new: 'x\n' });
    expect(listResultPaths(await readOurResults(task.path('d'), 'main'))).toEqual(['new']);
    task.write({ '.git': null });
    await expectFailure(task.dir, 'main', 'lost its .git');
    await expectFailure(task.path('d'), 'main', 'lost its .git');
  });

  test('a diff writes nothing, runs no hook, and works while index.lock is held', async () => {
    const repo = Repo.task({ a: generateLines(9), empty: '' });
    repo.git('gc');
    repo.write({
      a: generateLines(10),
      new: 'x\n',
      '.git/index.lock': '',
      '.git/hooks/post-index-change': { executable: '#!/bin/sh\ntouch hooked\n' },
    });
    const before = repo.snapshot();
    expect(listResultPaths(await readOurResults(repo.dir, 'main'))).toEqual(['a', 'new']);
    expect(repo.snapshot()).toEqual(before);
  });

  test('inherited environment variables affect neither the repository nor the output format', async () => {
    const repo = Repo.task().write({ 'a.txt': generateLines(200, 'other') });
    const other = Repo.create({ other: 'x\n' });
    const expected = await expectSameAsGit(repo);
    const before = other.snapshot();
    const env = {
      GIT_DIR: other.path('.git'),
      GIT_WORK_TREE: other.dir,
      GIT_INDEX_FILE: other.path('.git/index'),
      GIT_OBJECT_DIRECTORY: other.path('.git/objects'),
      GIT_EXTERNAL_DIFF: 'false',
      GIT_DIFF_OPTS: '-u0',
      COLUMNS: '40',
    };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    expect(await readOurResults(repo.dir, 'main')).toEqual(expected);
    expect(other.snapshot()).toEqual(before);
  });

  test('the diff includes a same-size edit whose mtime was restored', async () => {
    const repo = new Repo().write({ a: 'one\n' });
    fs.utimesSync(repo.path('a'), 1e9, 1e9);
    repo.git('init');
    expect((await readOurResults(repo.commit().dir, 'main')).patch).toBe('');
    await waitForNextSecond();
    for (const text of ['two\n', 'six\n']) {
      fs.utimesSync(repo.write({ a: text }).path('a'), 1e9, 1e9);
      expect((await expectSameAsGit(repo)).patch).toContain(`+${text}`);
    }
  });

  test('the agent’s git commands all succeed during constant polling', { tags: ['slow'] }, async () => {
    const repo = Repo.task();
    const script =
      'for i in 1 2 3 4 5 6 7 8; do echo $i > f$i; git add -A; git commit -qm $i; echo u > u$i; git stash -qu; git stash pop -q; done';
    let isRunning = true;
    const agent = promisify(execFile)('sh', ['-ec', script], { cwd: repo.dir }).finally(() => (isRunning = false));
    while (isRunning) await worktreeShortstat(repo.dir, 'main');
    await agent;
    expect((await expectSameAsGit(repo)).counts.files).toBe(16);
  });
});
