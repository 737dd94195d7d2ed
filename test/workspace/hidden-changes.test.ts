// Cases in which a change could be omitted from a workspace patch.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { deflateSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import {
  captureFastPathBaseline,
  captureInPlaceBaseline,
  computeInPlaceDiff,
  computeWorkspacePatchFastPath,
  releaseCaches,
  worktreeDiff,
} from '../../src/index.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { runNode, UNPRIVILEGED } from '../support/node-process.js';
import { withGitDiff } from '../support/oracle.js';
import { Repo } from '../support/repo.js';
import { diffFastPathWithGit } from '../support/workspace-oracle.js';
import {
  ALL_KINDS,
  captureTestBaseline,
  CAPTURES,
  expectError,
  HERMETIC_KINDS,
  parsePatchPaths,
} from '../support/workspaces.js';

/** Overwrites the loose object `id` with the content of the object `sourceId`. */
function forgeLooseObject(repo, id, sourceId) {
  const type = repo.git('cat-file', '-t', sourceId);
  const content = execFileSync('git', ['cat-file', type, sourceId], { cwd: repo.dir });
  const path = `.git/objects/${id.slice(0, 2)}/${id.slice(2)}`;
  const bytes = Buffer.concat([Buffer.from(`${type} ${content.length}\0`), content]);
  repo.write({ [path]: null }).write({ [path]: deflateSync(bytes) });
}

function createRepoWithSubmodule() {
  const repo = Repo.create();
  repo.git('submodule', 'add', Repo.create({ f: 'one\n', '.gitignore': '*.log\n' }).dir, 'lib');
  return repo.write({ z: 'z\n' }).commit();
}

forEachImplementation(({ native }) => {
  test.each(['HEAD:d/f', 'HEAD:link', 'HEAD:d', 'HEAD^{tree}', 'HEAD'])(
    'the fast path rejects a forged %s, even when an attribute causes a fallback to git',
    async (name) => {
      const repo = Repo.create({ a: '$Id$\n', 'd/f': 'one\n', link: { link: 'one' } });
      const [ref, id] = [repo.id(), repo.id(name)];
      repo.write({ 'd/f': 'two\n', link: { link: 'two' } }).commit();
      forgeLooseObject(repo, id, repo.id(name));
      repo.write({ '.gitattributes': 'a ident\n' });
      await expectError(computeWorkspacePatchFastPath(repo.dir, ref), 'git_failed', id);
    },
  );

  test('a second capture still tracks the paths that the first one tracked', async () => {
    const workspace = new Repo().write({ f: 'one\n', 'd/g': 'one\n', 'out/h': 'one\n', gone: 'x\n' });
    for (const name of ['kept', 'dropped']) {
      workspace.git('init', name);
      workspace.at(name).commit();
    }
    const first = await captureTestBaseline(workspace);
    workspace.write({ '.gitignore': 'f\nout\nkept\n', 'out/new': 'x\n', gone: null, dropped: null }).git('init', 'd');
    workspace.at('kept').commit('more');
    first.git('add', '-A');
    const tree = first.git('write-tree');
    const { result: second, usedGitEngine } = await traceCalls(() => captureTestBaseline(workspace, first.gitDir));
    expect([second.git('rev-parse', 'HEAD^{tree}'), await second.diff(), usedGitEngine]).toEqual([tree, '', !native]);
    workspace.write({ f: 'two\n', 'd/g': 'two\n', 'out/h': 'two\n' });
    expect(parsePatchPaths(await second.diff())).toEqual(['d/g', 'f', 'out/h']);
    expect(second.git('fsck', '--strict', '--no-dangling')).toBe('');
  });

  describe.each(ALL_KINDS)('%s', (kind) => {
    test('the diff includes an ignored .gitignore or .gitattributes, except in a new cache directory', async () => {
      const repo = Repo.create({ 'tests/unit/t.py': 'x\n', 'src/a': 'a\n' });
      const computeDiff = await CAPTURES[kind](repo);
      repo.write({
        '.gitignore': '.gitignore\n.gitattributes\n',
        'src/.gitattributes': '*.py -diff\n',
        'tests/conftest.py': 'x\n',
        'tests/.gitignore': '.gitignore\nconftest.py\n',
        '.venv/.gitignore': '*\n',
        '.venv/pyvenv.cfg': 'x\n',
      });
      const trace = await traceCalls(computeDiff);
      repo.git('add', '-f', '.gitignore', 'src/.gitattributes', 'tests/.gitignore');
      expect([trace.result, trace.usedGitEngine]).toEqual([repo.run(['diff', '--cached']), !native]);
    });

    test('the diff includes an ignored .gitignore that existed at capture time only after it changes', async () => {
      const repo = Repo.create({ 'd/a': 'a\n' }).write({ 'd/.gitignore': '.gitignore\n', 'cache/.gitignore': '*\n' });
      const computeDiff = await CAPTURES[kind](repo);
      expect(await computeDiff()).toBe('');
      repo.write({ 'd/.gitignore': '.gitignore\nhidden\n', 'd/hidden': 'x\n' });
      expect([parsePatchPaths(await computeDiff()), await computeDiff()]).toEqual([
        ['d/.gitignore'],
        expect.stringContaining('+hidden'),
      ]);
    });

    test.each([
      ['a repository without a commit', 'nested', (repo) => repo.write({ 'nested/f': 'x\n' }).git('init', 'nested')],
      [
        'a tracked file that became a FIFO',
        'a.txt',
        (repo) => execFileSync('mkfifo', [repo.write({ 'a.txt': null }).path('a.txt')]),
      ],
      ['a name that git rejects', '.GIT/f', (repo) => repo.write({ '.GIT/f': 'x\n' })],
    ])('the diff rejects with `git_failed` and the path for %s', async (_, path, createEntry) => {
      const repo = Repo.create();
      const computeDiff = await CAPTURES[kind](repo);
      createEntry(repo);
      await expectError(computeDiff(), 'git_failed', path);
    });
  });

  test('`computeInPlaceDiff` ignores an invalid nested repository outside its directory', async () => {
    const repo = Repo.create({ 'pkg/a': 'a\n' }).write({ 'pkg/a': 'b\n', 'other/f': 'x\n' });
    repo.git('init', 'other');
    expect(parsePatchPaths(await computeInPlaceDiff(repo.path('pkg'), repo.id()))).toEqual(['a']);
  });

  test.each(['file', 'directory'])(
    '`computeInPlaceDiff` rejects with `git_failed` when the new path %s is unreadable',
    async (name) => {
      const repo = Repo.create().write({ file: 'x\n', 'directory/f': 'x\n' });
      fs.chmodSync(repo.path(name), 0);
      const program = `t.configure({ engine: '${native ? 'auto' : 'git'}' });
      console.log(await t.computeInPlaceDiff(...args).catch((error) => error.reason + error.message));`;
      const { stdout } = await runNode(program, [repo.dir, repo.id()], UNPRIVILEGED);
      fs.chmodSync(repo.path(name), 0o700);
      expect(stdout).toMatch(new RegExp(`^git_failed.*${name}`));
    },
  );

  test('the fast path uses the excludes and the line-ending config from capture time', async () => {
    const repo = Repo.create({ a: 'a\n' }).write({
      '.git/info/exclude': Buffer.from('old\ncaf\xe9\n', 'latin1'),
      old: 'x\n',
    });
    fs.writeFileSync(Buffer.from(repo.path('caf\xe9'), 'latin1'), 'x\n');
    const computeDiff = await CAPTURES['fast path'](repo);
    const expected = diffFastPathWithGit(repo.write({ new: 'x\n', a: 'a\r\n' }), repo.id());
    repo.write({ '.git/info/exclude': 'new\n' }).config({ 'core.autocrlf': true });
    await releaseCaches();
    expect([await computeDiff(), parsePatchPaths(expected)]).toEqual([expected, ['a', 'new']]);
  });

  describe.each(HERMETIC_KINDS)('%s', (kind) => {
    test('the diff marks a modified submodule as dirty, regardless of its index and config', async () => {
      const repo = createRepoWithSubmodule();
      const submodule = repo.at('lib');
      const computeDiff = await CAPTURES[kind](repo);
      submodule.write({ 'ignored.log': 'x\n' });
      expect(await computeDiff()).toBe('');
      const ref = repo.id();
      const getGitPatch = () => withGitDiff(repo, ref, (gitDiff) => gitDiff('--ignore-submodules=none'));
      repo.write({ 'a.txt': 'edited\n', z: 'edited\n' });
      for (const step of [
        () => submodule.write({ f: 'two\n' }),
        () => submodule.write({ f: 'one\n', new: 'x\n' }),
        () => submodule.commit().write({ f: 'three\n' }),
      ]) {
        step();
        const trace = await traceCalls(computeDiff);
        expect([trace.result, trace.usedGitEngine]).toEqual([getGitPatch(), !native]);
        expect(await computeDiff({ maxBuffer: Buffer.byteLength(trace.result) })).toContain('-dirty\n');
        await expectError(computeDiff({ maxBuffer: Buffer.byteLength(trace.result) - 1 }), 'too_large');
      }
      const expected = getGitPatch();
      submodule.git('update-index', '--assume-unchanged', 'f');
      submodule.config({ 'filter.hide.clean': 'echo one' });
      fs.writeFileSync(submodule.gitPath('info/attributes'), 'f filter=hide\n');
      expect(await computeDiff()).toBe(expected);
    });

    test('the diff marks a submodule that is not checked out as dirty if it contains files', async () => {
      const repo = createRepoWithSubmodule();
      const computeDiff = await CAPTURES[kind](repo);
      repo.write({ 'lib/.git': null, 'lib/fix.c': 'x\n' });
      expect(await computeDiff()).toContain(`+Subproject commit ${repo.id('HEAD:lib')}-dirty\n`);
    });
  });

  test('`captureFastPathBaseline` returns undefined when a submodule is dirty', async () => {
    expect(await captureFastPathBaseline(createRepoWithSubmodule().write({ 'lib/f': 'two\n' }).dir)).toBeUndefined();
  });

  test('an unresolved conflict counts as dirty even if its file equals HEAD', async () => {
    const outer = Repo.create();
    outer.git('init', 'inner');
    const repo = outer.at('inner').write({ f: 'one\n', g: 'g\n' }).commit();
    repo.git('checkout', '-b', 'side');
    repo.write({ f: null }).commit().git('checkout', 'main');
    repo.write({ f: 'two\n' }).commit();
    outer.commit();
    repo.tryGit('merge', 'side');
    expect(repo.git('status', '--porcelain')).toBe('UD f');
    for (const { dir } of [repo, outer]) await expectError(captureInPlaceBaseline(dir), 'git_failed', 'staged');
    expect(await worktreeDiff(outer.dir, 'main')).toBe(outer.run(['diff', 'main']));
    expect(await worktreeDiff(outer.dir, 'main')).toContain('-dirty');
  });
});
