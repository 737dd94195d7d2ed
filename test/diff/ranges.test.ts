import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { createRangeSince } from '../../src/repository/differ.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { createRandomEditor, getSeeds } from '../support/random-edits.js';
import { diffRangeWithGit, diffRangeWithLibrary, withRepository } from '../support/range-oracle.js';
import { generateLines, Repo } from '../support/repo.js';

const resolveEndpoint = (repo, revision) => ({ commit: repo.id(revision) });
const listEndpoints = (repo) => [resolveEndpoint(repo, 'main'), resolveEndpoint(repo, 'HEAD'), 'index', 'files'];
const listRanges = (endpoints) =>
  endpoints.flatMap((from) => endpoints.filter((to) => to !== from).map((to) => ({ from, to })));

/** Creates a task whose base, HEAD, index and working tree all differ from each other. */
function createTaskWithDistinctEndpoints() {
  const repo = Repo.task({
    'a.txt': generateLines(30),
    'src/moved.c': generateLines(20, 'moved'),
    'src/spaces.c': 'int a;\nint b;\n',
    'src2/other': 'other\n',
    '[a].txt': 'literal\n',
    kind: 'a file\n',
    empty: '',
    'data.bin': '\0one',
  });
  repo
    .move('src/moved.c', 'lib/moved.c')
    .write({ 'a.txt': generateLines(31), 'src2/other': 'changed\n' })
    .commit();
  repo.write({ 'data.bin': '\0two', 'src/spaces.c': 'int  a;\n\tint b;\n', staged: 'new\n' }).git('add', '-A');
  repo.git('rm', '--cached', 'empty');
  repo.write({ marked: 'marked\n' }).git('add', '-N', 'marked', 'empty');
  return repo.write({
    'a.txt': generateLines(31).replace('line 15', 'edited'),
    '[a].txt': { executable: 'literal \n' },
    kind: null,
    'kind/now': 'a directory\n',
    'data.bin': '\0three',
    'src/new.c': 'untracked\n',
    staged: null,
  });
}

forEachEngine(({ native, inProcess }) => {
  async function expectRangeSameAsGit(repo, range, message = '') {
    const trace = await traceCalls(() => diffRangeWithLibrary(repo, range));
    expect(trace.result, `${JSON.stringify(range)} ${message}`).toEqual(diffRangeWithGit(repo, range));
    if (native) expect(trace.usedGitEngine).toBe(false);
    if (inProcess) expect(trace.declined).toEqual([]);
    return trace;
  }

  test('the diff of each pair of endpoints equals git’s', async () => {
    const repo = createTaskWithDistinctEndpoints();
    for (const range of listRanges(listEndpoints(repo)))
      expect((await expectRangeSameAsGit(repo, range)).result.patch).not.toBe('');
    for (const endpoint of listEndpoints(repo))
      expect((await diffRangeWithLibrary(repo, { from: endpoint, to: endpoint })).patch).toBe('');
  });

  test.each([
    { context: 0 },
    { context: 9 },
    { ignoreWhitespace: true },
    { paths: ['src'] },
    { paths: ['[a].txt', 'kind', 'lib/moved.c', 'src/', 'src/new.c', 'nowhere/else'] },
    { paths: ['kind/', 'a.txt/'] },
    { paths: ['src', ...Array.from({ length: 20 }, (_, i) => `none${i}`)] },
  ])('the diff with %j equals git’s with the equivalent option', { tags: ['matrix'] }, async (options) => {
    const repo = createTaskWithDistinctEndpoints();
    const [base, head] = listEndpoints(repo);
    for (const [from, to] of [
      [base, head],
      [base, 'index'],
      [base, 'files'],
      ['files', 'index'],
    ])
      await expectRangeSameAsGit(repo, { from, to, ...options });
  });

  test('with `context: 0`, a hunk does not slide into a long common suffix', async () => {
    const repo = Repo.task({ file: 'same\n'.repeat(900) }).write({ file: 'same\n'.repeat(901) });
    const { result } = await expectRangeSameAsGit(repo, { ...createRangeSince(repo.id()), context: 0 });
    expect(result.patch).not.toContain('@@ -900,0');
  });

  test('a commit diff reads attributes only from disk, and an index diff falls back to the staged ones', async () => {
    const repo = Repo.task({ '.gitattributes': 'a -diff\n', a: '1\n' }).write({ a: '2\n' }).commit();
    const getPatchTo = async (to) =>
      (await expectRangeSameAsGit(repo, { from: resolveEndpoint(repo, 'main'), to })).result.patch;
    expect(await getPatchTo(resolveEndpoint(repo, 'HEAD'))).toContain('Binary');
    repo.write({ '.gitattributes': null });
    expect(await getPatchTo(resolveEndpoint(repo, 'HEAD'))).toContain('+2');
    expect(await getPatchTo('index')).toContain('Binary');
  });

  test('the diff of an index with a conflict equals git’s', async () => {
    const repo = Repo.task({ a: 'base\n', b: 'b\n' }).write({ a: 'ours\n' }).commit();
    repo.git('checkout', 'main');
    repo.write({ a: 'theirs\n', b: 'changed\n' }).commit().git('checkout', 'task');
    repo.tryGit('merge', 'main');
    const staged = await diffRangeWithLibrary(repo, { from: resolveEndpoint(repo, 'HEAD'), to: 'index' });
    expect(staged.patch).toBe(repo.run(['diff', '--cached']));
    expect(staged.filePatches).toBe(repo.run(['diff', '--cached', 'b']));
    const unstaged = await diffRangeWithLibrary(repo, { from: 'index', to: 'files' });
    expect(unstaged.patch).toBe(repo.run(['diff']));
    expect(unstaged.filePatches).toContain('+<<<<<<<');
  });

  test('`createPatch` with `forApply` returns a patch that transforms `from` into `to`', async () => {
    const repo = createTaskWithDistinctEndpoints().config({ 'diff.context': 0, 'diff.shown.textconv': 'tr a-z A-Z <' });
    repo.write({ '.git/info/attributes': '*.txt diff=shown\n' });
    const copy = repo.clone('--branch', 'main');
    const start = resolveEndpoint(repo, 'main');
    for (const [from, to] of [
      [start, 'files'],
      ['files', 'index'],
      ['index', start],
    ]) {
      const input = await withRepository(repo, ({ differ }, call) =>
        differ.createPatch(call, { from, to }, { maxBytes: 1e6, forApply: true }),
      );
      copy.run(['apply', '--index'], { input });
      if (to === 'index') expect(copy.git('write-tree')).toBe(repo.git('write-tree'));
    }
    expect(copy.git('status', '--porcelain')).toBe('');
  });

  test('`createPatch` applies `maxBytes` to the patch after `ignoreWhitespace`', async () => {
    const repo = Repo.task({ a: 'x\n' })
      .write({ a: `x${' '.repeat(5000)}\n` })
      .commit();
    const createPatch = (options) =>
      withRepository(repo, ({ differ }, call) =>
        differ.createPatch(
          call,
          { from: resolveEndpoint(repo, 'main'), to: resolveEndpoint(repo, 'HEAD'), ...options },
          { maxBytes: 500, forApply: false },
        ),
      );
    await expect(createPatch({})).rejects.toMatchObject({ code: 'too_large' });
    expect(await createPatch({ ignoreWhitespace: true })).toHaveLength(0);
  });

  test('`countChangesWithVersion` returns a new version for new content with the same counts', async () => {
    const repo = Repo.task({ a: 'one\n' });
    const writeAndCountChanges = (content) =>
      withRepository(repo.write({ a: content }), ({ differ }, call) =>
        differ.countChangesWithVersion(call, createRangeSince(repo.id())),
      );
    const [first, second, reverted] = [
      await writeAndCountChanges('two\n'),
      await writeAndCountChanges('three\n'),
      await writeAndCountChanges('two\n'),
    ];
    expect(second.stat).toEqual(first.stat);
    expect(second.version).not.toBe(first.version);
    expect(reverted).toEqual(first);
  });

  test.runIf(native)(
    '`countChanges` stats no file for commits or the index, and otherwise only files under `paths`',
    async () => {
      const files = Array.from({ length: 200 }, (_, i) => [`d${i % 10}/f${i}`, `${i}\n`]);
      const repo = Repo.task(Object.fromEntries(files)).write({ 'd3/f3': 'edited\n' }).commit();
      const countStattedFiles = async (range) =>
        (await traceCalls(() => withRepository(repo, ({ differ }, call) => differ.countChanges(call, range))))
          .filesStatted;
      const from = resolveEndpoint(repo, 'main');
      expect(await countStattedFiles({ from, to: resolveEndpoint(repo, 'HEAD') })).toBe(0);
      expect(await countStattedFiles({ from, to: 'index' })).toBe(0);
      expect(await countStattedFiles({ from, to: 'files', paths: ['d3', 'd4'] })).toBe(40);
    },
  );

  test.each(getSeeds(native ? 2 : 1))(
    'random ranges equal git’s after random steps, seed %i',
    { tags: ['slow'] },
    async (seed) => {
      const random = new Random(seed);
      const main = Repo.create({});
      createRandomEditor(main, random).fill(15);
      const task = main.commit().addWorktree();
      const editor = createRandomEditor(task, random);
      const indexPath = task.gitPath('index');
      const history = [];
      for (let i = 0; i < (native ? 25 : 10); i++) {
        history.push(editor.step(), editor.step());
        // An old index mtime makes git read every file, so the result is independent of timing.
        fs.utimesSync(indexPath, 1, 1);
        const range = {
          ...random.pickItem(listRanges(listEndpoints(task))),
          paths: random.nextBoolean(0.4)
            ? random.sampleItems(['src', 'a', 'src/lib/', 'doc/main.c', 'a-b', 'out'], 3)
            : undefined,
          context: random.pickItem([undefined, 0, 1]),
          ignoreWhitespace: random.nextBoolean(0.3),
        };
        await expectRangeSameAsGit(task, range, `after ${history}`);
      }
    },
  );
});
