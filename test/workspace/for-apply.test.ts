import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { computeWorkspaceDiff } from '../../src/index.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { CHECKOUT } from '../support/node-process.js';
import { generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';
import { ALL_KINDS, captureTestBaseline, CAPTURES, expectError, parsePatchPaths } from '../support/workspaces.js';

const generateBinaryContent = (size) => Buffer.concat([Buffer.of(0), randomBytes(size)]);
const encodeLatin1 = (text) => Buffer.from(text, 'latin1');
const LARGE_CONTENT = generateBinaryContent(300_000);

const FILES = {
  '.gitattributes': '*.lock -diff\n',
  edited: generateBinaryContent(500),
  deleted: generateBinaryContent(40),
  emptied: generateBinaryContent(3),
  moved: LARGE_CONTENT.subarray(0, 9000),
  large: LARGE_CONTENT,
  'to-link': generateBinaryContent(9),
  'to-binary': { link: 'edited' },
  'was-text': 'text\n',
  'a.lock': 'one\n',
  'latin1.txt': encodeLatin1('caf\xe9\n'),
  'crlf.txt': 'a\r\nb\r\n',
  'gains-bit': 'x\n',
  'loses-bit': { executable: 'y\n' },
  'keeps-bit': { executable: generateLines(9) },
  untouched: { executable: 'z\n' },
};
const EDITS = {
  edited: generateBinaryContent(700),
  deleted: null,
  emptied: '',
  moved: null,
  'd/moved é': { executable: LARGE_CONTENT.subarray(0, 9001) },
  large: Buffer.concat([
    LARGE_CONTENT.subarray(0, 100_000),
    generateBinaryContent(300),
    LARGE_CONTENT.subarray(100_100),
  ]),
  'to-link': { link: 'large' },
  'to-binary': generateBinaryContent(5),
  'was-text': generateBinaryContent(51),
  'a.lock': 'two\n',
  'empty.lock': '',
  'latin1.txt': encodeLatin1('caf\xe9\nna\xefve'),
  'crlf.txt': 'a\r\nc\r\n',
  'gains-bit': { executable: 'x\n' },
  'keeps-bit': generateLines(10),
  'new.sh': { executable: 'new\n' },
  ...Object.fromEntries(Array.from({ length: 60 }, (_, size) => [`sizes/${size}`, generateBinaryContent(size)])),
};

function snapshotFiles({ dir }) {
  const paths = fs.readdirSync(dir, { recursive: true }).filter((path) => !/^\.git(\/|$)/.test(path));
  return paths.sort().flatMap((path) => {
    const stat = fs.lstatSync(join(dir, path));
    if (stat.isDirectory()) return [];
    const content = stat.isFile() ? fs.readFileSync(join(dir, path)) : fs.readlinkSync(join(dir, path));
    return `${path} ${stat.isFile()} ${stat.mode & 0o100} ${createHash('sha1').update(content).digest('hex')}`;
  });
}

/** Removes the binary payloads from `patch`, because compressed bytes differ between deflate implementations. */
const stripBinaryPayloads = (patch) => patch.replace(/^(literal|delta) \d+\n(.+\n)+/gm, '');

forEachImplementation(({ native }) => {
  describe.each(ALL_KINDS)('%s', (kind) => {
    test('`git apply` reproduces the files from a `forApply` patch, and `-R` reverts them', async () => {
      const repo = Repo.create(FILES).config({ 'core.quotePath': false });
      const copy = repo.clone();
      const computeDiff = await CAPTURES[kind](repo);
      const before = snapshotFiles(repo);
      expect(await computeDiff({ forApply: true })).toEqual(Buffer.alloc(0));
      fs.chmodSync(repo.write(EDITS).path('loses-bit'), 0o644);
      const text = await computeDiff();
      const { result: patch, usedGitEngine } = await traceCalls(() => computeDiff({ forApply: true }));
      expect([usedGitEngine, await computeDiff({ forApply: false })]).toEqual([!native, text]);
      expect([text.includes('GIT binary patch'), text.includes('old mode')]).toEqual([false, true]);
      expect(patch.length).toBeLessThan(30_000);

      copy.run(['apply'], { input: patch });
      expect(snapshotFiles(copy)).toEqual(snapshotFiles(repo));
      expect(stripBinaryPayloads(patch.toString())).toBe(
        stripBinaryPayloads(repo.commit().run(['show', '--format=', '--binary'])),
      );
      // `git apply -R` cannot revert a type change.
      const typeChangedPaths = ['to-link', 'to-binary'];
      copy.run(['apply', '-R', ...typeChangedPaths.map((path) => `--exclude=${path}`)], { input: patch });
      const hasUnchangedType = (line) => !typeChangedPaths.includes(line.split(' ')[0]);
      expect(snapshotFiles(copy).filter(hasUnchangedType)).toEqual(before.filter(hasUnchangedType));
    });

    test('`maxBuffer` includes the binary content of a `forApply` patch', async () => {
      const repo = Repo.create();
      const computeDiff = await CAPTURES[kind](repo);
      repo.write({ new: generateBinaryContent(5000) });
      await expectError(computeDiff({ forApply: true, maxBuffer: 5000 }), 'too_large');
      const patch = await computeDiff({ forApply: true });
      expect(await computeDiff({ forApply: true, maxBuffer: patch.length })).toEqual(patch);
      await expectError(computeDiff({ forApply: 'yes' }), 'git_failed', 'forApply');
    });
  });

  test('`computeInPlaceDiff` with `forApply` includes context even if diff.context is 0', async () => {
    const repo = Repo.create().config({ 'diff.context': 0 });
    const [copy, computeDiff] = [repo.clone(), await CAPTURES['in place'](repo)];
    repo.write({ 'a.txt': generateLines(10).replace('line 5', 'five') });
    copy.run(['apply'], { input: await computeDiff({ forApply: true }) });
    expect(snapshotFiles(copy)).toEqual(snapshotFiles(repo));
  });

  test('the diff from a format 1 baseline omits modes and ignored files that it did not record', async () => {
    const workspace = new Repo().write({
      'run.sh': { executable: 'a\n' },
      same: { executable: 'b\n' },
      '.gitignore': '.gitignore\n',
    });
    const copy = new Repo();
    fs.cpSync(workspace.dir, copy.dir, { recursive: true });
    const gitDir = makeTemporaryDirectory();
    const runGit = (...args) =>
      workspace.git(`--git-dir=${gitDir}`, '--work-tree=.', '-c', 'core.fileMode=false', ...args);
    for (const args of [
      ['init', '-b', 'baseline'],
      ['add', '-A'],
      ['commit', '-m', 'baseline'],
    ])
      runGit(...args);
    fs.mkdirSync(join(gitDir, 'taskdiff-baseline'));
    const ref = runGit('rev-parse', 'HEAD');
    const computeDiff = () => computeWorkspaceDiff(gitDir, workspace.dir, ref, { forApply: true });
    expect(await computeDiff()).toEqual(Buffer.alloc(0));

    workspace.write({ 'run.sh': 'edited\n', new: { executable: 'c\n' } });
    expect(parsePatchPaths(await computeDiff())).toEqual(['new', 'run.sh']);
    copy.run(['apply'], { input: await computeDiff() });
    expect(snapshotFiles(copy)).toEqual(snapshotFiles(workspace));
    expect(await (await captureTestBaseline(workspace, gitDir)).diff({ forApply: true })).toEqual(Buffer.alloc(0));
  });
});

test('`workspace diff --for-apply` prints the same bytes as the API, in base64 with `--json`', async () => {
  const repo = Repo.create();
  const computeDiff = await CAPTURES['fast path'](repo);
  repo.write({ new: generateBinaryContent(20), text: encodeLatin1('\xe9\n') });
  const args = [join(CHECKOUT, 'dist/cli/main.cjs'), 'workspace', 'diff', repo.id(), '--fast', '--for-apply'];
  const env = { ...process.env, LD_PRELOAD: process.env.SANITIZER_PRELOAD };
  const runCli = (...extraArgs) => execFileSync(process.execPath, [...args, ...extraArgs], { cwd: repo.dir, env });
  const patch = await computeDiff({ forApply: true });
  expect([runCli(), JSON.parse(runCli('--json'))]).toEqual([patch, { patch: { base64: patch.toString('base64') } }]);
});
