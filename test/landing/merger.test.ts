// `Merger.merge` against `git merge`, in repositories with the branches `ours` and `theirs`.
import { expect, onTestFinished, test, vi } from 'vitest';
import { runCall } from '../../src/util/call.js';
import { openRepository } from '../../src/backends/select.js';
import { forEachEngine } from '../support/implementations.js';
import { editLine } from '../support/landing.js';
import { isGitAtLeast, generateLines, Repo } from '../support/repo.js';

const FILES = { 'dir/file': generateLines(30), other: generateLines(30, 'other') };
const createEdit = (line, text) => (repo) => editLine(repo, 'dir/file', line, text);
const OVERLAPPING = [createEdit(5, 'ours'), createEdit(5, 'theirs')];
const SEPARATE = [createEdit(5, 'ours'), createEdit(20, 'theirs')];

/** Forks `theirs` and `ours` from `main`, and leaves `ours` checked out. */
function createBranches(repo, [changeOurs, changeTheirs]) {
  for (const [branch, change] of [
    ['theirs', changeTheirs],
    ['ours', changeOurs],
  ]) {
    repo.git('checkout', '-b', branch, 'main');
    change(repo);
    repo.commit(branch);
  }
  return repo;
}

/** Merges `theirs` in the checkout, and then resets it. */
function mergeWithGit(repo) {
  const output = repo.tryGit('merge', '--no-commit', '--no-ff', 'theirs');
  expect(repo.has('.git/MERGE_HEAD'), output).toBe(true);
  const conflicts = repo.git('diff', '--name-only', '--diff-filter=U').split('\n').filter(Boolean);
  const tree = conflicts.length > 0 ? undefined : repo.git('write-tree');
  repo.git('reset', '--hard');
  return { conflicts, tree };
}

/** With `withFiles`, `onto` is the working tree, and nothing is stored. */
function runMerger(repo, { ancestors = ['main'], attributeSource = undefined, withFiles = false } = {}) {
  const [ours, theirs, ...ancestorIds] = repo.git('rev-parse', 'ours', 'theirs', ...ancestors).split('\n');
  return runCall('merge', repo.dir, undefined, async (call) => {
    const { merger, root, workTree } = await openRepository(call, repo.dir);
    const ranges = [ours, theirs].map((to) => ({ from: ancestorIds[0], to }));
    const [ourChanges, theirChanges] = await merger.listCommitted(call, ranges);
    const pending = withFiles ? await merger.listUncommitted(call, ours) : [];
    const files = withFiles ? { root, workTree, uncommitted: new Set(pending.map(({ path }) => path)) } : undefined;
    const countBefore = call.counters.processesStarted;
    const merged = await merger.merge(call, {
      ancestors: ancestorIds,
      onto: { commit: ours, changes: ourChanges.composeWith(pending), files },
      incoming: { commit: theirs, changes: theirChanges },
      attributeSource: attributeSource && repo.id(attributeSource),
      stores: !withFiles,
    });
    const tree = merged.conflicts.length > 0 ? undefined : merged.tree;
    return { ...merged, tree, processCount: call.counters.processesStarted - countBefore };
  });
}

/** Compares with `git merge` on `ours`: there, in a checkout with contrary attributes, and in a bare repository. */
async function expectGitResult(repo, expectedConflicts, config = {}) {
  const expected = mergeWithGit(repo.config(config));
  expect(expected.conflicts).toEqual(expectedConflicts);
  const bare = repo.clone('--bare').config(config);
  const results = [await runMerger(repo)];
  const contraryAttributes = expectedConflicts.length > 0 ? '* merge=union\n' : '* -merge\n';
  repo.write({ '.gitattributes': contraryAttributes, 'dir/.gitattributes': contraryAttributes });
  for (const each of [repo, bare]) results.push(await runMerger(each, { attributeSource: 'ours' }));
  expect(results).toMatchObject([expected, expected, expected]);
  return results;
}

const addFileToChange = (change, path, text) => (repo) => change(repo).write({ [path]: text });

function createRandom(seed) {
  let state = seed;
  return (limit) => (state = (state * 48271) % 2147483647) % limit;
}

forEachEngine(({ native }) => {
  test('a single ancestor is the merge base, though neither history contains it', async () => {
    const repo = createBranches(Repo.create(FILES), [createEdit(20, 'ours'), createEdit(5, 'dropped')]);
    repo.git('checkout', 'theirs');
    const ancestor = repo.git('commit-tree', '-m', 'unrelated', 'HEAD^{tree}');
    editLine(repo, 'dir/file', 10, 'theirs').commit().git('checkout', 'ours');
    const { tree, addsAnything } = await runMerger(repo, { ancestors: [ancestor] });
    expect(addsAnything).toBe(true);
    expect(repo.run(['show', `${tree}:dir/file`])).toBe(
      generateLines(30).replace('line 10', 'theirs').replace('line 20', 'ours'),
    );

    editLine(repo, 'dir/file', 5, 'pending');
    expect((await runMerger(repo, { withFiles: true })).conflicts).toEqual(['dir/file']);
    expect((await runMerger(repo, { withFiles: true, ancestors: [ancestor] })).conflicts).toEqual([]);
  });

  test('several ancestors are merged recursively', async () => {
    const repo = createBranches(Repo.create(FILES), SEPARATE);
    const ancestors = [repo.id('ours'), repo.id('theirs')];
    for (const [branch, other, line] of [
      ['theirs', ancestors[0], 5],
      ['ours', ancestors[1], 20],
    ]) {
      repo.git('checkout', branch);
      repo.git('merge', '--no-edit', other);
      editLine(repo, 'dir/file', line, 'later').commit();
    }
    expect(await runMerger(repo, { ancestors })).toMatchObject({ ...mergeWithGit(repo), conflicts: [] });
    editLine(repo, 'dir/file', 25, 'pending');
    expect((await runMerger(repo, { ancestors, withFiles: true })).conflicts).toEqual([]);
  });

  test('a submodule is fast-forwarded', async () => {
    const library = Repo.create().commit('second').commit('third');
    const repo = Repo.create(FILES);
    repo.git('submodule', 'add', library.dir, 'library');
    const createCheckoutChange = (revision) => () => repo.at('library').git('checkout', library.id(revision));
    createCheckoutChange('HEAD~2')();
    createBranches(repo.commit(), [createCheckoutChange('HEAD~'), createCheckoutChange('HEAD')]);
    const expected = { ...mergeWithGit(repo), conflicts: [] };
    expect(await runMerger(repo)).toMatchObject(expected);
    expect(await runMerger(repo, { attributeSource: 'main' })).toMatchObject(expected);
    repo.write({ pending: 'pending\n' });
    expect((await runMerger(repo, { withFiles: true })).conflicts).toEqual([]);
  });

  test('a merge without a merge attribute starts no process on the native engine, and few on git', async () => {
    const repo = createBranches(Repo.create({ ...FILES, '.gitattributes': 'other merge=union\n' }), SEPARATE);
    // Caches the release of git.
    await runMerger(repo);
    const maxProcessCount = native ? 0 : isGitAtLeast(45) ? 2 : 6;
    for (const { processCount } of await expectGitResult(repo, []))
      expect(processCount).toBeLessThanOrEqual(maxProcessCount);
  });

  test.each([
    ['.gitattributes', 'file merge=union', OVERLAPPING, []],
    ['.gitattributes', '* merge=ours', OVERLAPPING, []],
    ['.gitattributes', 'dir/* binary', SEPARATE, ['dir/file']],
    ['dir/.gitattributes', 'file -merge', SEPARATE, ['dir/file']],
  ])('%s with "%s" applies if `onto` has it', async (path, rule, [ours, theirs], conflicts) => {
    const repo = createBranches(Repo.create(FILES), [addFileToChange(ours, path, `${rule}\n`), theirs]);
    await expectGitResult(repo, conflicts, { 'merge.ours.driver': 'true' });
  });

  test('attributes that only `incoming` has do not apply', async () => {
    const [ours, theirs] = OVERLAPPING;
    const repo = createBranches(Repo.create(FILES), [
      ours,
      addFileToChange(theirs, '.gitattributes', '* merge=union\n'),
    ]);
    await expectGitResult(repo, ['dir/file']);
  });

  test('info/attributes overrides the attribute source', async () => {
    const repo = createBranches(Repo.create({ ...FILES, '.gitattributes': '* merge=union\n' }), SEPARATE);
    repo.write({ '.git/info/attributes': 'file -merge\n' });
    expect(await runMerger(repo, { attributeSource: 'ours' })).toMatchObject({ conflicts: ['dir/file'] });
  });

  test('core.attributesFile applies, and `.gitattributes` overrides it', async () => {
    const config = { 'core.attributesFile': new Repo().write({ rules: '* -merge\n' }).path('rules') };
    await expectGitResult(createBranches(Repo.create(FILES), SEPARATE), ['dir/file'], config);
    const repo = Repo.create({ ...FILES, 'dir/.gitattributes': 'file merge\n' });
    await expectGitResult(createBranches(repo, SEPARATE), [], config);
  });

  test('the attributes file under XDG_CONFIG_HOME applies', async () => {
    vi.stubEnv('XDG_CONFIG_HOME', new Repo().write({ 'git/attributes': '* -merge\n' }).dir);
    onTestFinished(() => void vi.unstubAllEnvs());
    await expectGitResult(createBranches(Repo.create(FILES), SEPARATE), ['dir/file']);
  });

  test('a driver runs in the root of the working tree, with the arguments of `git merge`', async () => {
    const repo = Repo.create({
      ...FILES,
      '.gitattributes': 'file merge=custom conflict-marker-size=11\n',
      'driver.sh': '{ pwd -P; echo "$4 $5"; cat "$1" "$2" "$3"; } > result && mv result "$2"\n',
    });
    createBranches(repo, OVERLAPPING).config({ 'merge.custom.driver': 'sh driver.sh %O "%A" %B %L %P # comment' });
    const expected = mergeWithGit(repo);
    expect(repo.git('show', `${expected.tree}:dir/file`)).toContain(`${repo.dir}\n11 dir/file\n`);
    expect(await runMerger(repo)).toMatchObject(expected);
    expect(await runMerger(repo, { attributeSource: 'ours' })).toMatchObject(expected);
    repo.config({ 'merge.custom.driver': 'exit 1' });
    expect((await runMerger(repo, { attributeSource: 'ours' })).conflicts).toEqual(['dir/file']);
    expect(repo.git('status', '--porcelain')).toBe('');
  });

  test.each([
    ['the text attribute', 'file text\n', {}],
    ['core.autocrlf', '', { 'core.autocrlf': 'input' }],
    ['a clean filter', 'file filter=lf\n', { 'filter.lf.clean': "tr -d '\\r'" }],
  ])('merge.renormalize converts by %s', async (_, rules, config) => {
    const convertToCrlf = (repo) => repo.write({ 'dir/file': generateLines(30).replaceAll('\n', '\r\n') });
    const repo = createBranches(Repo.create(FILES), [
      addFileToChange(SEPARATE[0], '.gitattributes', rules),
      convertToCrlf,
    ]);
    await expectGitResult(repo, [], { ...config, 'merge.renormalize': true });
  });

  const RENAMED_FILE = [(repo) => editLine(repo.move('dir/file', 'moved'), 'moved', 1, 'ours'), SEPARATE[1]];
  const RENAMED_DIRECTORY = [(repo) => repo.move('dir', 'moved'), (repo) => repo.write({ 'dir/new': 'new\n' })];
  test.for([
    ['merge.default', 'union', OVERLAPPING, [], 38],
    ['merge.default', 'binary', SEPARATE, ['dir/file'], 38],
    ['merge.conflictStyle', 'zdiff3', OVERLAPPING, ['dir/file'], 38],
    ['merge.renameLimit', 1, RENAMED_FILE, [], 38],
    ['merge.renames', false, RENAMED_FILE, ['dir/file'], 50],
    ['diff.renames', false, RENAMED_FILE, ['dir/file'], 50],
    ['merge.directoryRenames', true, RENAMED_DIRECTORY, [], 38],
    ['merge.directoryRenames', false, RENAMED_DIRECTORY, [], 38],
  ])('%s=%s applies', { tags: ['matrix'] }, async ([key, value, changes, conflicts, minorVersion], { skip }) => {
    skip(!isGitAtLeast(minorVersion));
    await expectGitResult(createBranches(Repo.create(FILES), changes), conflicts, { [key]: value });
  });

  // Before 2.50 `git merge` always uses histogram, and 2.54 changed the results of that algorithm.
  test.skipIf(!isGitAtLeast(54)).each([1, 2])(
    'diff.algorithm applies to random edits (seed %i)',
    { tags: ['slow'] },
    async (seed) => {
      const random = createRandom(seed);
      const createLine = () => `${random(3) === 0 ? random(40) : random(3)}\n`;
      const texts = Array.from({ length: 120 }, () => Array.from({ length: 40 }, createLine));
      const buildFileMap = (all) => Object.fromEntries(all.map((text, index) => [`file${index}`, text.join('')]));
      const editText = (text) => {
        const block = text.splice(random(text.length), random(5));
        return text.toSpliced(random(text.length), random(2), ...block, createLine());
      };
      const editFiles = (repo) => repo.write(buildFileMap(texts.map((text) => editText([...text]))));
      const repo = createBranches(Repo.create(buildFileMap(texts)), [editFiles, editFiles]);

      const distinctConflicts = new Set();
      const allConflicts = new Set();
      const algorithms = [undefined, 'default', 'myers', 'minimal', 'Patience', 'histogram'];
      const compareAlgorithms = async () => {
        for (const algorithm of algorithms) {
          if (algorithm) repo.config({ 'diff.algorithm': algorithm });
          const expected = mergeWithGit(repo);
          expect(await runMerger(repo), algorithm).toMatchObject({ ...expected, ...(native && { processCount: 0 }) });
          distinctConflicts.add(expected.conflicts.join());
          for (const path of expected.conflicts) allConflicts.add(path);
        }
        repo.git('config', '--unset', 'diff.algorithm');
      };
      await compareAlgorithms();
      expect(distinctConflicts.size).toBeGreaterThan(1);
      // Without the conflicting files, the merged trees are compared too.
      repo.git('checkout', 'main', '--', ...allConflicts);
      repo.commit();
      await compareAlgorithms();
      expect(distinctConflicts).toContain('');
    },
  );
});
