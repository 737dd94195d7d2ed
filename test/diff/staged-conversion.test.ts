// git may read a staged file from disk instead of its blob, which is observable after a conversion is disabled.
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { worktreeDiff } from '../../src/index.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { Repo } from '../support/repo.js';

forEachImplementation(({ native }) => {
  test.each([
    ['an attribute', (repo, isEnabled) => repo.write({ '.git/info/attributes': isEnabled ? '* text\n' : '' })],
    ['config', (repo, isEnabled) => repo.config({ 'core.autocrlf': isEnabled })],
  ])('`worktreeDiff` equals git’s for a file that was staged while %s converted it', async (_, setConversion) => {
    const repo = setConversion(Repo.task({ f: 'one\n' }), true).write({ f: 'one\r\ntwo\r\n' });
    // An index entry is up to date only if the file's mtime is older than that of the index.
    fs.utimesSync(repo.path('f'), 1e9, 1e9);
    repo.git('add', 'f');
    const getDiff = () => worktreeDiff(repo.dir, 'main');
    expect(await traceCalls(getDiff)).toMatchObject({ result: repo.run(['diff', 'main']), usedGitEngine: !native });

    setConversion(repo, false);
    expect(await getDiff()).toBe(repo.run(['diff', 'main']));
    expect(await getDiff()).toContain('+two\r\n');
    repo.git('gc');
    expect(await getDiff()).toBe(repo.run(['diff', 'main']));
  });
});
