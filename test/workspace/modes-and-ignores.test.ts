import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { isOnLocalFileSystem } from '../../src/platform/file-clock.js';
import {
  captureFastPathBaseline,
  computeInPlaceDiff,
  computeWorkspaceDiff,
  computeWorkspacePatchFastPath,
} from '../../src/index.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { Repo, makeTemporaryDirectory } from '../support/repo.js';
import { ALL_KINDS, captureTestBaseline, CAPTURES, HERMETIC_KINDS, parsePatchPaths } from '../support/workspaces.js';

vi.mock('../../src/platform/file-clock.js', { spy: true });

/** Captures the non-ignored files of `workspace` as a baseline in the older format version `format`. */
function captureInFormat(workspace, format) {
  const gitDir = makeTemporaryDirectory();
  const runGit = (...args) =>
    workspace.git(`--git-dir=${gitDir}`, '--work-tree=.', '-c', `core.fileMode=${format > 1}`, ...args);
  runGit('init', '-b', 'baseline');
  runGit('add', '-A');
  runGit('commit', '-m', format > 1 ? `baseline\n\nFormat: ${format}` : 'baseline');
  fs.mkdirSync(join(gitDir, 'taskdiff-baseline'));
  const ref = runGit('rev-parse', 'HEAD');
  return { gitDir, diff: () => computeWorkspaceDiff(gitDir, workspace.dir, ref) };
}

forEachEngine(({ native }) => {
  describe.each(ALL_KINDS)('%s', (kind) => {
    test('the diff of an executable bit change equals git’s', async () => {
      const repo = Repo.create({ gains: 'a\n', loses: { executable: 'b\n' }, keeps: { executable: 'c\n' } });
      const computeDiff = await CAPTURES[kind](repo);
      repo.write({ gains: { executable: 'a\n' }, keeps: 'edited\n', new: { executable: 'd\n' } });
      fs.chmodSync(repo.path('loses'), 0o644);
      const { result, usedGitEngine } = await traceCalls(computeDiff);
      expect([result, usedGitEngine]).toEqual([repo.commit().run(['show', '--format=']), !native]);
      expect(result).toContain('old mode 100644\nnew mode 100755\n');
    });

    test('the diff includes the .gitignore of a new self-ignoring directory, unless it is a cache directory', async () => {
      const repo = Repo.create({ 'src/a': 'a\n', '.gitignore': 'build/\n' });
      const computeDiff = await CAPTURES[kind](repo.write({ 'old/.gitignore': '*\n', 'old/file': 'x\n' }));
      expect(await computeDiff()).toBe('');
      const expectedPaths = ['deep/er/.gitignore', 'src/new/.gitignore', 'tests/.gitignore'];
      const omittedDirectories = [
        'build',
        'build/x',
        'node_modules',
        'src/node_modules/x',
        'tagged',
        'venv',
        'tests/nested',
      ];
      for (const path of [...expectedPaths, ...omittedDirectories.map((directory) => `${directory}/.gitignore`)])
        repo.write({ [path]: '*\n' });
      // A directory with tracked files is not a cache directory.
      repo.write({
        'tests/conftest.py': 'x\n',
        'tagged/CACHEDIR.TAG': '',
        'venv/pyvenv.cfg': '',
        'src/pyvenv.cfg': '',
      });
      const { result, usedGitEngine } = await traceCalls(computeDiff);
      repo.git('add', '-f', 'src/pyvenv.cfg', ...expectedPaths);
      expect([result, usedGitEngine]).toEqual([repo.run(['diff', '--cached']), !native]);
    });

    test('the diff includes a self-ignoring .gitignore that changed after the capture', async () => {
      const repo = Repo.create().write({ 'old/.gitignore': '.gitignore\n' });
      const computeDiff = await CAPTURES[kind](repo);
      repo.write({ 'old/.gitignore': '*\n', 'old/hidden': 'x\n' });
      expect(parsePatchPaths(await computeDiff())).toEqual(['old/.gitignore']);
    });
  });

  test('`computeInPlaceDiff` includes only the .gitignore files under its directory', async () => {
    const repo = Repo.create({ 'pkg/a': 'a\n' }).write({ 'pkg/new/.gitignore': '*\n', 'other/.gitignore': '*\n' });
    expect(parsePatchPaths(await computeInPlaceDiff(repo.path('pkg'), repo.id()))).toEqual(['new/.gitignore']);
  });

  test('the diff omits a .gitignore in the git directory of the baseline', async () => {
    const workspace = new Repo().write({ a: 'a\n' });
    const { diff } = await captureTestBaseline(workspace, workspace.path('store'));
    workspace.write({ 'store/.gitignore': '*\n' });
    expect(await diff()).toBe('');
  });

  test.each(HERMETIC_KINDS)('%s: the diff marks a nested repository with a mode change as dirty', async (kind) => {
    const repo = Repo.create();
    repo.git('init', 'nested');
    const nested = repo.at('nested').write({ file: 'x\n' }).commit();
    const computeDiff = await CAPTURES[kind](repo.commit());
    nested.write({ file: { executable: 'x\n' } });
    expect(await computeDiff()).toContain('-dirty\n');
  });

  test.runIf(process.platform === 'linux')(
    'the fast path ignores core.fileMode=false on a file system that records modes',
    async () => {
      const repo = Repo.create({ a: 'a\n' }).config({ 'core.fileMode': false });
      repo.write({ a: { executable: 'a\n' } });
      expect(await captureFastPathBaseline(repo.dir)).toBeUndefined();
      expect(await computeWorkspacePatchFastPath(repo.dir, repo.id())).toContain('new mode 100755');
    },
  );

  test('on an unknown file system, the fast path takes core.fileMode from the capture', async () => {
    vi.mocked(isOnLocalFileSystem).mockReturnValue(false);
    onTestFinished(() => void vi.mocked(isOnLocalFileSystem).mockReset());
    for (const fileMode of [false, true]) {
      const repo = Repo.create({ a: 'a\n' }).config({ 'core.fileMode': fileMode });
      const computeDiff = await CAPTURES['fast path'](repo);
      repo.config({ 'core.fileMode': !fileMode }).write({ a: { executable: 'a\n' }, new: { executable: 'b\n' } });
      expect((await computeDiff()).match(/100755/g) ?? []).toHaveLength(fileMode ? 2 : 0);
    }
  });

  test('the fast path does not apply info/exclude if this thread did not make the capture', async () => {
    const repo = Repo.create().write({ '.git/info/exclude': 'hidden\n', hidden: 'x\n' });
    expect(parsePatchPaths(await computeWorkspacePatchFastPath(repo.dir, repo.id()))).toEqual(['hidden']);
  });

  test.each([1, 2])('the diff from a baseline in format %i compares only what that format recorded', async (format) => {
    const workspace = new Repo().write({ a: 'a\n', run: { executable: 'b\n' }, 'old/.gitignore': '*\n' });
    const { gitDir, diff } = captureInFormat(workspace, format);
    expect(await diff()).toBe('');
    workspace.write({ a: { executable: 'a\n' }, new: 'x\n' });
    expect(parsePatchPaths(await diff())).toEqual(format === 1 ? ['new'] : ['a', 'new']);

    const next = await captureTestBaseline(workspace, gitDir);
    workspace.write({ 'tests/.gitignore': '*\n' });
    expect(parsePatchPaths(await next.diff())).toEqual(['tests/.gitignore']);
  });
});
