import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { createRangeSince } from '../../src/repository/differ.js';
import { configure, releaseCaches } from '../../src/index.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { createRandomEditor, getSeeds } from '../support/random-edits.js';
import { withRepository } from '../support/range-oracle.js';
import { generateLines, Repo } from '../support/repo.js';

/** The version of the change between two commits, computed from git's own listing. */
function getExpectedVersion(repo, from, to) {
  const args = ['diff-tree', '-r', '-z', '--no-renames', '--ignore-submodules=none', from, to];
  const listing = repo.run(args).replace(/(:\d{6} \d{6} \w+ \w+) [A-Z]\0/g, (_, record) => {
    return `${record.replace(/\b000000\b/, '0')}\0`;
  });
  return createHash('sha256').update(listing).digest('hex');
}

/**
 * Returns the version of `range`. Asserts that three methods agree on it, and that `listFilesWithVersion` equals
 * `listFiles`.
 */
const readVersion = (repo, range, cap = Infinity) =>
  withRepository(repo, async ({ differ }, call) => {
    const { files, version } = await differ.listFilesWithVersion(call, range, cap);
    const truncatePatch = (file) => ({ ...file, patch: file.patch.slice(0, cap) });
    expect(files.map(truncatePatch)).toEqual((await differ.listFiles(call, range, cap)).map(truncatePatch));
    expect(await differ.computeVersion(call, range)).toBe(version);
    expect(await differ.countChangesWithVersion(call, range)).toEqual({
      stat: await differ.countChanges(call, range),
      version,
    });
    return version;
  });

test.each(getSeeds(4))('the version is equal on both engines and after a commit, seed %i', async (seed) => {
  const random = new Random(seed);
  const main = Repo.create({});
  createRandomEditor(main, random).fill(15);
  const task = main.commit().addWorktree();
  const editor = createRandomEditor(task, random);
  const base = task.id();

  for (let round = 0; round < 3; round++) {
    const history = Array.from({ length: 8 }, () => editor.step());
    // Makes every index entry racy, so that git applies changed attributes regardless of the clock.
    fs.utimesSync(task.gitPath('index'), 1, 1);
    const options = random.pickItem([{}, {}, { paths: ['src', 'a'] }, { ignoreWhitespace: true }, { context: 0 }]);
    const cap = random.pickItem([0, 100, Infinity]);
    const readOnBothEngines = async (range) => {
      const native = await readVersion(task, { ...range, ...options }, cap);
      const previous = configure({ engine: 'git' });
      return [native, await readVersion(task, { ...range, ...options }, cap).finally(() => configure(previous))];
    };
    const versions = await readOnBothEngines(createRangeSince(base));
    task.commit();
    versions.push(...(await readOnBothEngines({ from: { commit: base }, to: { commit: task.id() } })));
    expect(versions, `after ${history}`).toEqual(Array(4).fill(getExpectedVersion(task, base, 'HEAD')));
  }
});

forEachEngine(({ native }) => {
  test('each pair of endpoints has the same version as two commits with the same trees', async () => {
    const repo = Repo.task({ a: generateLines(20), b: 'b\n', c: { link: 'a' } });
    const base = repo.id();
    repo.move('a', 'moved').write({ c: 'a file\n' }).git('add', '-A');
    const staged = repo.git('write-tree');
    repo.write({ moved: generateLines(21), b: { executable: 'b\n' }, new: '' });
    const endpoints = [{ commit: base }, 'index', 'files'];
    const versions = [];
    for (const from of endpoints) for (const to of endpoints) versions.push(await readVersion(repo, { from, to }));
    const trees = [base, staged, repo.commit().id()];
    expect(versions).toEqual(trees.flatMap((from) => trees.map((to) => getExpectedVersion(repo, from, to))));
  });

  test('the version covers binary, truncated, whitespace-only and filtered-out changes', async () => {
    const repo = Repo.task({ binary: '\0a', long: generateLines(500), spaces: 'a b\n', 'src/shown': 'a\n' });
    const range = {
      ...createRangeSince(repo.id()),
      paths: ['src', 'long', 'spaces', 'binary'],
      ignoreWhitespace: true,
    };
    const edits = [
      {},
      { binary: '\0b' },
      { binary: '\0c' },
      { long: generateLines(900) },
      { long: `${generateLines(899)}x\n` },
    ];
    const versions = new Set();
    for (const edit of [...edits, { spaces: 'a  b\n' }, { other: '1' }, { other: '2' }])
      versions.add(await readVersion(repo.write(edit), range, 10));
    expect(versions.size).toBe(8);
  });

  test('the version ignores touched files, diff config and cleaned line endings', async () => {
    const repo = Repo.task({ a: generateLines(20), kept: 'kept\n', crlf: 'a\r\n' });
    const base = repo.write({ '.gitattributes': '* text=auto\n', '.order': 'z\n' }).commit().id();
    repo.write({ a: generateLines(21), z: generateLines(20), crlf: 'a\r\nb\r\n', kept: 'kept\r\n' });
    const version = await readVersion(repo, createRangeSince(base));
    fs.utimesSync(repo.path('.order'), 5, 5);
    repo.config({ 'diff.renames': 'copies', 'diff.orderFile': '.order', 'diff.autoRefreshIndex': false });
    expect(await readVersion(repo.config({ 'core.abbrev': 4 }), createRangeSince(base))).toBe(version);
    expect(getExpectedVersion(repo.commit(), base, 'HEAD')).toBe(version);
  });

  test('the version has the commit of a submodule, and not its uncommitted changes', async () => {
    const repo = Repo.task({ a: 'a\n' });
    const submodule = repo.write({ 'sub/file': '1\n' }).at('sub');
    submodule.git('init');
    submodule.commit();
    const base = repo.commit().id();
    const unchanged = await readVersion(repo, createRangeSince(base));
    submodule.write({ file: '2\n' });
    expect(await readVersion(repo, createRangeSince(base))).toBe(unchanged);
    submodule.commit().write({ file: '3\n' });
    const version = await readVersion(repo, createRangeSince(base));
    repo.config({ 'diff.ignoreSubmodules': 'dirty' });
    expect(await readVersion(repo, createRangeSince(base))).toBe(version);
    repo.git('config', '--unset', 'diff.ignoreSubmodules');
    expect(getExpectedVersion(repo.commit(), base, 'HEAD')).toBe(version);
    expect(version).not.toBe(unchanged);
  });

  test('a nested repository without a commit is not part of the version', async () => {
    const repo = Repo.task({ a: 'a\n' }).write({ a: 'b\n' });
    const version = await readVersion(repo, createRangeSince(repo.id()));
    repo.write({ 'nested/file': '' }).at('nested').git('init');
    expect(await readVersion(repo, createRangeSince(repo.id()))).toBe(version);
  });

  test.runIf(!native)(
    '`listFilesWithVersion` diffs a file again if it is rewritten after its patch was created',
    async () => {
      const repo = Repo.task({ '.gitattributes': 'z diff=rewrite\n', a: '1\n', z: '1\n' });
      const base = repo.id();
      // git runs the textconv of `z` after it has printed the patch of `a`.
      repo.config({ 'diff.rewrite.textconv': 'grep -q 3 a || echo 3 >a; cat' }).write({ a: '2\n', z: '2\n' });
      const { files, version } = await withRepository(repo, ({ differ }, call) =>
        differ.listFilesWithVersion(call, createRangeSince(base), Infinity),
      );
      expect(files[0].patch).toContain('\n+3\n');
      expect(version).toBe(getExpectedVersion(repo.commit(), base, 'HEAD'));
    },
  );

  test.runIf(native)('the version costs no additional scan, read or process', async () => {
    const repo = Repo.task({ a: generateLines(20), b: 'b\n' }).write({ a: generateLines(21), new: 'new\n' });
    const range = createRangeSince(repo.id());
    const readWorkCounters = async (method) => {
      await releaseCaches();
      const trace = await traceCalls(() =>
        withRepository(repo, ({ differ }, call) => differ[method](call, range, 100)),
      );
      return [trace.filesStatted, trace.filesRead, trace.objectsRead, trace.usedGitEngine];
    };
    expect(await readWorkCounters('listFilesWithVersion')).toEqual(await readWorkCounters('listFiles'));
  });
});
