import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { deflateSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Random } from '../../bench/random.js';
import {
  captureFastPathBaseline,
  captureInPlaceBaseline,
  captureWorkspaceBaseline,
  computeInPlaceDiff,
  computeWorkspaceDiff,
  computeWorkspacePatchFastPath,
  MAX_WORKSPACE_DIFF_BYTES,
  releaseCaches,
} from '../../src/index.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { runNode, UNPRIVILEGED } from '../support/node-process.js';
import { createRandomEditor, getSeeds } from '../support/random-edits.js';
import { generateLines, Repo, waitForClockTick, makeTemporaryDirectory } from '../support/repo.js';
import { createShellScript } from '../support/tasks.js';
import { captureBaselineWithGit, diffFastPathWithGit, diffInPlaceWithGit } from '../support/workspace-oracle.js';
import { captureTestBaseline, expectError } from '../support/workspaces.js';

const FILES = {
  a: generateLines(10),
  'd/b': generateLines(20, 'b'),
  'run.sh': createShellScript('true'),
  link: { link: 'a' },
  empty: '',
  duplicate: generateLines(10),
  '.gitignore': '*.log\n',
  日本: 'x\n',
};
const EDITS = {
  a: generateLines(11),
  'd/b': null,
  'e/b': generateLines(21, 'b'),
  new: createShellScript('new'),
  'x.log': 'ignored\n',
  bin: '\0',
  日本: 'y\r\n',
};

forEachImplementation(({ native, inProcess }) => {
  test.each(['a plain directory', 'a repository', 'a linked worktree'])(
    'the baseline tree and the diff of %s equal git’s',
    async (kind) => {
      const workspace =
        kind === 'a plain directory'
          ? new Repo().write(FILES)
          : kind === 'a repository'
            ? Repo.create(FILES)
            : Repo.create(FILES).addWorktree();
      fs.writeFileSync(Buffer.concat([Buffer.from(workspace.path('bad')), Buffer.of(0xff)]), 'x\n');
      const gitBaseline = captureBaselineWithGit(workspace);
      const before = workspace.snapshot();
      const { result: baseline, usedGitEngine } = await traceCalls(() => captureTestBaseline(workspace));
      expect(await baseline.diff()).toBe('');
      expect([usedGitEngine, workspace.snapshot()]).toEqual([!native, before]);
      expect([
        baseline.git('rev-parse', 'HEAD', 'HEAD^{tree}'),
        baseline.git('fsck', '--strict'),
        baseline.git('status', '--porcelain'),
      ]).toEqual([`${baseline.ref}\n${gitBaseline.tree}`, '', '']);

      workspace.write(EDITS);
      expect(await baseline.diff()).toBe(gitBaseline.diff());
      baseline.git('add', '-A');
      workspace.write({ '.gitignore': 'new\n' });
      expect(await baseline.diff()).toBe(gitBaseline.diff());
    },
  );

  test('`captureWorkspaceBaseline` accepts an empty workspace, and a second capture preserves the first baseline', async () => {
    const workspace = new Repo();
    const first = await captureTestBaseline(workspace);
    const second = await captureTestBaseline(workspace.write({ a: 'a\n' }), first.gitDir);
    second.git('gc', '--prune=now');
    expect([await first.diff(), await second.diff()]).toEqual([expect.stringContaining('+a'), '']);
  });

  test.each(['tools/base*line', 'ignored.log'])(
    'the diff omits a git directory at %s in the workspace, and ignores its config and excludes',
    async (name) => {
      const workspace = new Repo().write(FILES);
      const baseline = await captureTestBaseline(workspace, workspace.path(name));
      expect(await baseline.diff()).toBe('');
      workspace.write({ [`${name}/info/exclude`]: '*\n', [`${name}/config`]: '[diff]\nnoprefix\n', new: 'x\n' });
      expect((await baseline.diff()).match(/^diff.*/gm)).toEqual(['diff --git a/new b/new']);
    },
  );

  test.each([['sha1'], ['sha256']])('the fast path patch equals git’s in a %s worktree', async (format) => {
    const main = Repo.create(FILES, `--object-format=${format}`).write({ '.git/info/exclude': 'secret\n' });
    const workspace = main.addWorktree().write({ secret: 'x\n' });
    main.git('gc');
    const before = main.snapshot();
    const { ref } = await captureFastPathBaseline(workspace.dir);
    expect(ref).toBe(main.id());
    workspace.write(EDITS);
    const patch = await computeWorkspacePatchFastPath(workspace.dir, ref);
    expect(await captureFastPathBaseline(workspace.dir)).toBeUndefined();
    expect(main.snapshot()).toEqual(before);
    expect(patch).toBe(diffFastPathWithGit(workspace, ref));
    expect(await computeWorkspacePatchFastPath(workspace.commit().dir, ref)).toBe(patch);
  });

  test('`captureFastPathBaseline` applies line-ending config, and treats a filtered workspace as dirty', async () => {
    const repo = Repo.create({ a: 'a\n' }).write({ a: 'a\r\n' });
    expect(await captureFastPathBaseline(repo.dir)).toBeUndefined();
    vi.stubEnv('GIT_CONFIG_GLOBAL', new Repo().write({ config: '[core]\nautocrlf = true\n' }).path('config'));
    expect(await captureFastPathBaseline(repo.dir)).toEqual({ ref: repo.id() });
    vi.unstubAllEnvs();
    repo
      .config({ 'filter.f.clean': 'tr A-Z a-z' })
      .write({ '.gitattributes': 'b filter=f\n', a: 'a\n', b: 'UPPER\n' })
      .commit();
    expect([repo.git('status', '--porcelain'), await captureFastPathBaseline(repo.dir)]).toEqual(['', undefined]);
  });

  test('the agent’s index flags, attributes, hooks and config neither hide an edit nor run a program', async () => {
    const repo = Repo.create({ a: 'one\n', b: 'one\n', c: 'one\n' });
    repo.git('init', 'inner');
    const inner = repo.at('inner').write({ f: 'x\n' }).commit();
    fs.utimesSync(repo.commit().path('c'), 1e9, 1e9);
    await waitForClockTick();
    const [baseline, { ref }] = [await captureTestBaseline(repo), await captureFastPathBaseline(repo.dir)];

    repo.git('update-index', '--assume-unchanged', 'a');
    repo.git('update-index', '--skip-worktree', 'b');
    repo.write({
      a: 'two\n',
      b: 'two\n',
      c: 'two\n',
      '.gitattributes': '* filter=evil diff=evil\n',
      '.git/info/attributes': '* -diff\n',
      '.git/everything': '*\n',
    });
    inner.write({ f: 'y\n', '.gitattributes': '* filter=evil\n' });
    fs.utimesSync(repo.path('c'), 1e9, 1e9);
    const scriptDirectory = new Repo();
    const scriptPath = scriptDirectory
      .write({ evil: createShellScript(`touch ${scriptDirectory.path('ran')}; echo one`) })
      .path('evil');
    for (const target of [repo, inner]) {
      target.write({
        '.git/hooks/post-index-change': { link: scriptPath },
        '.git/hooks/reference-transaction': { link: scriptPath },
      });
      target.config({
        'filter.evil.clean': scriptPath,
        'diff.evil.textconv': scriptPath,
        'diff.external': scriptPath,
        'core.fsmonitor': scriptPath,
        'gpg.program': scriptPath,
        'commit.gpgSign': true,
        'core.excludesFile': '.git/everything',
      });
    }
    for (const isCold of [false, true]) {
      if (isCold) await releaseCaches();
      for (const patch of [await baseline.diff(), await computeWorkspacePatchFastPath(repo.dir, ref)]) {
        expect(patch.match(/^\+\+\+ .*|^\+two/gm)).toEqual([
          '+++ b/.gitattributes',
          '+++ b/a',
          '+two',
          '+++ b/b',
          '+two',
          '+++ b/c',
          '+two',
          '+++ b/inner',
        ]);
      }
    }
    expect(await captureFastPathBaseline(repo.dir)).toBeUndefined();
    await captureTestBaseline(repo);
    expect(scriptDirectory.has('ran')).toBe(false);
  });

  test('a capture records the HEAD of a nested repository, and rejects one without a commit', async () => {
    const workspace = new Repo().write({ 'inner/f': 'x\n' });
    workspace.git('init', 'inner');
    await expectError(captureTestBaseline(workspace), 'git_failed', 'inner');
    const inner = workspace.at('inner').commit();
    const [baseline, gitBaseline] = [await captureTestBaseline(workspace), captureBaselineWithGit(workspace)];
    inner.commit('more').git('pack-refs', '--all');
    expect(await baseline.diff()).toBe(gitBaseline.diff());
    expect(await baseline.diff()).toContain(`+Subproject commit ${inner.id()}\n`);
  });

  test('each diff accepts a patch of exactly `maxBuffer` bytes, and rejects a longer one with `too_large`', async () => {
    const repo = Repo.create(FILES);
    const baseline = await captureTestBaseline(repo);
    repo.write(EDITS);
    for (const computeDiff of [
      baseline.diff,
      (options?) => computeWorkspacePatchFastPath(repo.dir, repo.id(), options),
      (options?) => computeInPlaceDiff(repo.dir, repo.id(), options),
    ]) {
      const patch = await computeDiff();
      expect(await computeDiff({ maxBuffer: Buffer.byteLength(patch) })).toBe(patch);
      await expectError(computeDiff({ maxBuffer: Buffer.byteLength(patch) - 1 }), 'too_large');
    }
  });

  test('the workspace calls reject invalid input with the cause, and modify nothing', async () => {
    const repo = Repo.create();
    const { gitDir, ref } = await captureTestBaseline(repo);
    const before = repo.snapshot();
    for (const invalidRef of ['HEAD', '--output=x', ref.slice(1), undefined])
      await expectError(computeWorkspaceDiff(gitDir, repo.dir, invalidRef), 'git_failed', 'hex digits');
    await expectError(computeWorkspaceDiff(gitDir, repo.dir, '1'.repeat(40)), 'git_failed', '1111');
    await expectError(computeWorkspaceDiff(repo.path('none'), repo.dir, ref), 'git_failed');
    await expectError(computeWorkspaceDiff(gitDir, repo.path('none'), ref), 'git_failed', 'no such directory');
    await expectError(
      computeWorkspaceDiff(gitDir, repo.dir, ref, { signal: AbortSignal.abort() }),
      'git_failed',
      'abort',
    );
    await expectError(
      captureWorkspaceBaseline(repo.dir, makeTemporaryDirectory(), AbortSignal.abort()),
      'git_failed',
      'abort',
    );
    await expectError(captureWorkspaceBaseline(repo.dir, repo.path('.git')), 'git_failed', 'other than a baseline');
    await expectError(captureWorkspaceBaseline(repo.dir, repo.dir), 'git_failed', 'its own git directory');
    await expectError(computeWorkspacePatchFastPath(makeTemporaryDirectory(), ref), 'git_failed', 'not the root');
    await expectError(captureInPlaceBaseline(makeTemporaryDirectory()), 'git_failed', 'not a git repository');
    expect(repo.snapshot()).toEqual(before);
    const unborn = new Repo();
    unborn.git('init');
    await expectError(captureInPlaceBaseline(unborn.dir), 'git_failed', 'no commit');
    for (const path of [
      unborn.dir,
      makeTemporaryDirectory(),
      repo.write({ 'd/.keep': '' }).commit().path('d'),
      undefined,
    ])
      expect(await captureFastPathBaseline(path)).toBeUndefined();
  });

  test.each(['file', 'directory'])(
    'the diff and the capture reject with `git_failed` when the path %s is unreadable',
    async (name) => {
      const workspace = new Repo().write({ file: 'x\n', 'directory/f': 'x\n' });
      const { gitDir, ref } = await captureTestBaseline(workspace);
      fs.chmodSync(workspace.path(name), 0);
      const program = `t.configure({ engine: '${native ? 'auto' : 'git'}' });
      const [workspace, gitDir, ref] = args;
      for (const call of [t.computeWorkspaceDiff(gitDir, workspace, ref), t.captureWorkspaceBaseline(workspace, gitDir + '2')].map((p) => p.catch((e) => e.reason + e.message))) console.log(await call);`;
      const { stdout: output } = await runNode(program, [workspace.dir, gitDir, ref], UNPRIVILEGED);
      fs.chmodSync(workspace.path(name), 0o700);
      expect(output).toMatch(new RegExp(`^(git_failed.*${name}.*\\n){2}$`));
    },
  );

  test('the in-place capture and diff cover only their directory, and use the checkout’s config', async () => {
    const repo = Repo.create({
      'pkg*/a': generateLines(9),
      'pkg*/moved': generateLines(9, 'm'),
      'pkg*2/b': 'b\n',
      '.gitattributes': 'a diff=upper\n',
    });
    repo.git('submodule', 'add', Repo.create().dir, 'pkg*/sub');
    repo
      .commit()
      .config({ 'diff.upper.textconv': 'tr a-z A-Z <', 'diff.context': 1, 'status.showUntrackedFiles': 'no' });
    const directory = repo.write({ 'pkg*2/b': 'outside\n', outside: 'x\n' }).path('pkg*');
    const ref = await captureInPlaceBaseline(directory);
    expect([ref, await computeInPlaceDiff(directory, ref)]).toEqual([repo.id(), '']);

    for (const [dirtyEdits, revertEdits] of [
      [{ 'pkg*/new': 'x\n' }, { 'pkg*/new': null }],
      [{ 'pkg*/sub/new': 'x\n' }, {}],
    ]) {
      await expectError(captureInPlaceBaseline(repo.write(dirtyEdits).path('pkg*')), 'git_failed', 'untracked');
      repo.write(revertEdits);
    }
    repo.write({ 'pkg*/a': generateLines(10) }).move('pkg*/moved', 'elsewhere');
    const before = repo.snapshot();
    const trace = await traceCalls(() => computeInPlaceDiff(directory, ref));
    expect([trace.usedGitEngine, repo.snapshot()]).toEqual([!native, before]);
    expect(trace.result).toBe(diffInPlaceWithGit(repo, 'pkg*/', ref));
    expect(trace.result).toMatch(/\+line 10[^]*deleted file[^]*-dirty/);
    expect(await computeInPlaceDiff(repo.dir, ref)).toBe(diffInPlaceWithGit(repo, '', ref));
  });

  test.runIf(native === inProcess).each(getSeeds(native ? 4 : 1))(
    'each diff equals git’s after each random step, seed %i',
    { tags: ['slow'] },
    async (seed) => {
      const random = new Random(seed);
      const repo = Repo.create({});
      const editor = createRandomEditor(repo, random);
      editor.fill(15);
      const ref = repo.commit().id();
      await waitForClockTick();
      const [baseline, gitBaseline] = [await captureTestBaseline(repo), captureBaselineWithGit(repo)];
      const history = [];
      for (let i = 0; i < 25; i++) {
        history.push(editor.step());
        if (random.nextBoolean(0.2)) await releaseCaches();
        fs.utimesSync(repo.path('.git/index'), 1, 1);
        const scope = repo.has('src') && fs.lstatSync(repo.path('src')).isDirectory() ? 'src/' : '';
        const trace = await traceCalls(async () => [
          await baseline.diff(),
          await computeWorkspacePatchFastPath(repo.dir, ref),
          await computeInPlaceDiff(repo.path(scope), ref),
        ]);
        expect(trace.result, `${history}`).toEqual([
          gitBaseline.diff(),
          diffFastPathWithGit(repo, ref),
          diffInPlaceWithGit(repo, scope, ref),
        ]);
        expect(trace.usedGitEngine).toBe(!native);
      }
    },
  );
});

test('the hermetic calls run without git, and reject with `git_missing` when they need a fallback', async () => {
  const repo = Repo.create(FILES).addWorktree();
  const ref = repo.id();
  vi.stubEnv('PATH', makeTemporaryDirectory());
  const baseline = await captureTestBaseline(repo);
  expect(await captureFastPathBaseline(repo.dir)).toEqual({ ref });
  repo.write({ a: generateLines(11) });
  expect([await baseline.diff(), await computeWorkspacePatchFastPath(repo.dir, ref)]).toEqual([
    expect.stringContaining('+line 11'),
    expect.stringContaining('+line 11'),
  ]);
  await expectError(computeWorkspacePatchFastPath(repo.dir, '1'.repeat(40)), 'git_failed');
  repo.write({ '.gitattributes': 'a ident\n' });
  await expectError(baseline.diff(), 'git_missing', 'ident');
});

/** Asserts that `gitDir` has exactly one pack, whose index equals that of `git index-pack`. Returns the pack's path. */
function expectValidPack({ gitDir, git }) {
  const [index, pack, ...rest] = fs
    .readdirSync(join(gitDir, 'objects/pack'))
    .map((name) => join(gitDir, 'objects/pack', name));
  expect([rest, git('count-objects')]).toEqual([[], '0 objects, 0 kilobytes']);
  git('index-pack', '--strict', '-o', `${gitDir}/again.idx`, pack);
  expect(fs.readFileSync(`${gitDir}/again.idx`)).toEqual(fs.readFileSync(index));
  return pack;
}

test('a capture writes one pack of about the content size, and stat data that lets a cold diff skip unchanged files', async () => {
  const content = Object.fromEntries(
    [0, 65_534, 65_535, 65_536, 131_070, 3_000_000, 5_000_000, 40_000_000].map((size) => [
      `f${size}`,
      'x'.repeat(size),
    ]),
  );
  const workspace = new Repo().write(content);
  await waitForClockTick();
  const { gitDir, git, diff } = await captureTestBaseline(workspace);
  expect(fs.statSync(expectValidPack({ gitDir, git })).size / Object.values(content).join('').length).toBeCloseTo(1, 2);

  git('read-tree', 'HEAD');
  await releaseCaches();
  workspace.write({ f0: 'x\n' });
  expect(await traceCalls(diff)).toMatchObject({ result: expect.stringContaining('+x'), filesRead: 1 });
});

test.each(getSeeds(6))(
  'a capture packs duplicate and near-duplicate files and directories in one pass, seed %i',
  async (seed) => {
    const random = new Random(seed);
    const createLongContent = (suffix) => 'x'.repeat(3000) + suffix;
    const values = [
      '',
      'a',
      'b',
      { link: 'a' },
      { link: 'c' },
      { executable: 'a' },
      createLongContent(1),
      createLongContent(2),
      createLongContent(33),
    ];
    const generatePath = () =>
      `${random.nextIntegerBelow(9)}/${random.pickItem(['', '0/', '1/'])}${random.pickItem(['f', 'g'])}`;
    const workspace = new Repo().write(
      Object.fromEntries(Array.from({ length: 25 }, () => [generatePath(), random.pickItem(values)])),
    );
    // The large file raises the mean size above the threshold at which objects are counted in advance.
    workspace
      .write({ large: generateLines(100_000), 'nested/f': 'a' })
      .at('nested')
      .git('init');
    workspace.at('nested').commit();
    for (const name of ['0', '1'].filter((directory) => workspace.has(directory)))
      fs.cpSync(workspace.path(name), workspace.path(`copy/${name}`), { recursive: true, verbatimSymlinks: true });
    const { result: baseline, objectsRead } = await traceCalls(() => captureTestBaseline(workspace));
    expectValidPack(baseline);
    expect([baseline.git('rev-parse', 'HEAD^{tree}'), objectsRead]).toEqual([
      captureBaselineWithGit(workspace).tree,
      0,
    ]);
  },
);

test('files that differ only in line endings are packed once, in a second pass', async () => {
  const text = generateLines(200_000);
  const workspace = new Repo().write({ '.gitattributes': '* text\n', unix: text, dos: text.replaceAll('\n', '\r\n') });
  const { result: baseline, objectsRead } = await traceCalls(() => captureTestBaseline(workspace));
  expectValidPack(baseline);
  expect([baseline.git('rev-parse', 'HEAD^{tree}'), objectsRead]).toEqual([captureBaselineWithGit(workspace).tree, 4]);
});

test('a second capture stores a write through a memory mapping that left the stat data unchanged', async () => {
  const workspace = new Repo().write({ mapped: 'abc\n' });
  const program = `import mmap, sys
file = open('mapped', 'r+b')
memory = mmap.mmap(file.fileno(), 0)
for line in sys.stdin:
    memory[:3] = line[:3].encode()
    print(flush=True)`;
  const writer = spawn('python3', ['-c', program], { cwd: workspace.dir });
  onTestFinished(() => void writer.kill());
  async function writeToMapping(line) {
    writer.stdin.write(line);
    await once(writer.stdout, 'data');
    await waitForClockTick();
  }
  await writeToMapping('one\n');
  const { gitDir } = await captureTestBaseline(workspace);
  await writeToMapping('two\n');
  const { git } = await captureTestBaseline(workspace, gitDir);
  expect([git('fsck', '--strict'), git('show', 'HEAD:mapped')]).toEqual(['', 'two']);
});

test('the diff includes an edit despite forged stat data, and rejects a forged object', async () => {
  const repo = Repo.create({ a: 'one\n' });
  const [ref, tree] = [repo.id(), repo.id('HEAD^{tree}')];
  await waitForClockTick();
  const baseline = await captureTestBaseline(repo);
  repo.write({ a: 'two\n' }).commit();
  await waitForClockTick();
  const laterBaseline = await captureTestBaseline(repo);
  const getStatDataPath = ({ gitDir }) =>
    join(gitDir, 'taskdiff-baseline', fs.readdirSync(join(gitDir, 'taskdiff-baseline'))[0]);
  fs.copyFileSync(getStatDataPath(laterBaseline), getStatDataPath(baseline));
  await releaseCaches();
  // The file is read once for its hash, and once for its patch.
  expect(await traceCalls(baseline.diff)).toMatchObject({ result: expect.stringContaining('+two'), filesRead: 2 });

  const forged = Buffer.concat([Buffer.from('tree 29\x00100644 a\0'), Buffer.from(repo.id('HEAD:a'), 'hex')]);
  const path = `.git/objects/${tree.slice(0, 2)}/${tree.slice(2)}`;
  repo.write({ [path]: null }).write({ [path]: deflateSync(forged) });
  await expectError(computeWorkspacePatchFastPath(repo.dir, ref), 'git_failed', tree);
});

test('`computeWorkspacePatchFastPath` reuses the hashes that its capture cached', async () => {
  const repo = Repo.create(FILES);
  await waitForClockTick();
  const { ref } = await captureFastPathBaseline(repo.dir);
  expect(await traceCalls(() => computeWorkspacePatchFastPath(repo.write({ a: 'x\n' }).dir, ref))).toMatchObject({
    filesRead: 1,
  });
});

test(
  'the diff from a baseline abbreviates ids to 7 digits regardless of the object count',
  { tags: ['slow'] },
  async () => {
    const workspace = new Repo().write(
      Object.fromEntries(Array.from({ length: 16_400 }, (_, i) => [`${i % 20}/${i}`, `${i}\n`])),
    );
    const { diff } = await captureTestBaseline(workspace);
    workspace.write({ '0/0': 'x\n' });
    expect(await diff()).toMatch(/^index \w{7}\.\.\w{7} /m);
  },
);

test('`maxBuffer` defaults to 64 MiB', async () => {
  const workspace = new Repo();
  const { diff } = await captureTestBaseline(workspace);
  workspace.write({ big: 'x'.repeat(MAX_WORKSPACE_DIFF_BYTES) });
  await expectError(diff(), 'too_large', String(64 * 2 ** 20));
});

test('a capture succeeds after a killed capture, and leaves no temporary file', async () => {
  const workspace = new Repo().write({ a: 'a\n', big: '' });
  fs.truncateSync(workspace.path('big'), 4e9);
  const gitDir = new Repo();
  const capture = runNode('await t.captureWorkspaceBaseline(...args)', [workspace.dir, gitDir.dir]);
  while (!gitDir.snapshot().join().includes('tmp_pack')) await sleep(5);
  capture.child.kill('SIGKILL');
  await expect(capture).rejects.toMatchObject({ signal: 'SIGKILL' });
  const { git, diff } = await captureTestBaseline(workspace.write({ big: null }), gitDir.dir);
  expect([git('fsck', '--strict'), await diff(), gitDir.snapshot().filter((line) => /tmp|lock/.test(line))]).toEqual([
    '',
    '',
    [],
  ]);
});
