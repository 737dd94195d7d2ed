import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { worktreeDiff } from '../../src/index.js';
import { mountMacVolume } from '../support/file-systems.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { emulateMac, MAC_KEYS, VOLUMES } from '../support/mac.js';
import { expectSameAsGit, readOurResults, listResultPaths } from '../support/oracle.js';
import { diffRangeWithGit, diffRangeWithLibrary } from '../support/range-oracle.js';
import { generateLines, Repo } from '../support/repo.js';
import { expectFsckClean, readFileStates, createFlatProject, writeAddAllTree } from '../support/tasks.js';
import { ALL_KINDS, CAPTURES, HERMETIC_KINDS, parsePatchPaths } from '../support/workspaces.js';

const FILES = { 'readme.md': generateLines(9), 'src/a.c': generateLines(9, 'a'), 'src/lib/b.c': generateLines(9, 'b') };

async function expectNativeCall(callback) {
  const { result, declined, usedGitEngine } = await traceCalls(callback);
  expect({ declined, usedGitEngine }).toEqual({ declined: [], usedGitEngine: false });
  return result;
}

/** The commit is created on another file system, so that it may contain case collisions. */
function cloneInto({ directory, keys }, files) {
  const repo = new Repo(join(directory, 'repo'));
  Repo.create(files).git('clone', '--no-checkout', '--no-hardlinks', '--template=', '.', repo.dir);
  return repo.config(keys);
}

const renameCase = (repo, from, to) => repo.move(from, 'moving').move('moving', to);

async function expectAutosaveMatchesGit({ save }, task) {
  const tree = writeAddAllTree(task);
  await expectNativeCall(() => save(task));
  expect(task.id('HEAD^{tree}')).toBe(tree);
}

async function expectRemovedNatively({ remove, warnings }, task) {
  const { declined } = await traceCalls(() => remove(task));
  // exFAT has no ctime to prove that a file predates its save, so git rechecks the remaining files.
  expect(declined.filter((reason) => reason !== 'the checkout is partial')).toEqual([]);
  expect([task.has(), warnings]).toEqual([false, []]);
}

describe.each(Object.entries(VOLUMES))('on %s', (_, mountVolume) => {
  test(
    'checkout, diff and autosave run natively, and match ignore and attribute patterns case-insensitively',
    { tags: ['slow'] },
    async ({ skip }) => {
      const rules = { '.gitignore': '*.LOG\nOut/\n!Keep.log\n/[r-t]rc/G*n\n', '.gitattributes': '*.MD eol=crlf\n' };
      const tasks = createFlatProject(cloneInto(mountVolume(skip), { ...FILES, ...rules }));
      const task = await expectNativeCall(() => tasks.create());
      expect(task.read('readme.md')).toContain('\r\n');
      task.write({ 'x.log': '', 'keep.log': 'x\n', 'out/x': '', 'src/gen': '', 'new.md': 'x\r\n' });
      expect(listResultPaths(await expectNativeCall(() => expectSameAsGit(task)))).toEqual(['keep.log', 'new.md']);
      await expectAutosaveMatchesGit(tasks, task);
    },
  );

  test('a rename that changes only case runs natively', { tags: ['slow'] }, async ({ skip }) => {
    const volume = mountVolume(skip);
    const tasks = createFlatProject(cloneInto(volume, FILES));
    const task = await tasks.create();
    renameCase(renameCase(task, 'readme.md', 'README.md'), 'src', 'SRC').write({ 'SRC/a.c': 'edited\n' });
    if (volume.folds) task.write({ 'SRC/lib/new.c': 'new\n' });
    volume.flush();
    const changed = listResultPaths(await expectNativeCall(() => expectSameAsGit(task)));
    expect(changed).toEqual(volume.folds ? ['src/a.c', 'src/lib/new.c'] : Object.keys(FILES));
    const range = { from: { commit: task.id() }, to: 'files', paths: ['src/lib'] };
    expect(await expectNativeCall(() => diffRangeWithLibrary(task, range))).toEqual(diffRangeWithGit(task, range));
    await expectAutosaveMatchesGit(tasks, task);

    if (!volume.folds) return;
    task.git('rm', '--cached', 'readme.md');
    expect((await expectNativeCall(() => expectSameAsGit(task))).patch).toContain('rename to README.md');
    await expectRemovedNatively(tasks, task.write({ 'README.md': 'last\n' }));
    expect((await tasks.recover()).read('README.md')).toBe('last\n');
  });

  test(
    'checkout, diff and autosave run natively with case collisions among tracked paths',
    { tags: ['slow'] },
    async ({ skip }) => {
      const volume = mountVolume(skip);
      const names = ['README', 'readme', 'Src/a', 'src/c', 'BUILD', 'build/x', 'Docs/x', 'docs', 'É', 'é'];
      // The sizes differ, because git may miss an overwrite of equal size within the same second.
      const tasks = createFlatProject(
        cloneInto(volume, Object.fromEntries(names.map((name, i) => [name, generateLines(3 + i, name)]))),
      );
      const task = await expectNativeCall(() => tasks.create());
      const gitWorktree = new Repo(join(volume.directory, 'theirs'));
      tasks.main.git('worktree', 'add', '--detach', gitWorktree.dir);
      volume.flush();
      expect(readFileStates(task)).toEqual(readFileStates(gitWorktree));
      expect(task.git('status', '--porcelain')).toBe(gitWorktree.git('status', '--porcelain'));
      await expectNativeCall(() => expectSameAsGit(task));

      task.write({ readme: 'edited\n', 'Src/new': 'new\n' });
      volume.flush();
      expect(listResultPaths(await expectNativeCall(() => expectSameAsGit(task))).includes('README')).toBe(
        volume.folds,
      );
      await expectAutosaveMatchesGit(tasks, task);
      await expectNativeCall(() => expectSameAsGit(task));
      expectFsckClean(tasks.main);
    },
  );
});

forEachImplementation(({ native }) => {
  test.for(HERMETIC_KINDS)(
    'the %s diff is equal on case-sensitive and case-insensitive file systems',
    async (kind, { skip }) => {
      const diffAfterEdits = async (repo) => {
        repo.git('reset', '--hard');
        const diff = await CAPTURES[kind](repo);
        renameCase(renameCase(repo, 'readme.md', 'README.md'), 'src/lib', 'src/Lib').write({ 'x.log': 'x\n' });
        return native ? expectNativeCall(diff) : diff();
      };
      const files = { ...FILES, '.gitignore': '*.LOG\n' };
      const patch = await diffAfterEdits(cloneInto({ directory: mountMacVolume(skip), keys: MAC_KEYS }, files));
      expect(patch).toBe(await diffAfterEdits(Repo.create(files)));
      expect(parsePatchPaths(patch)).toEqual(['README.md', 'src/Lib/b.c', 'x.log']);
    },
  );

  test.for(ALL_KINDS)(
    'the %s diff includes a case variant of .gitignore that ignores itself',
    async (kind, { skip }) => {
      const repo = cloneInto({ directory: mountMacVolume(skip), keys: MAC_KEYS }, FILES);
      repo.git('reset', '--hard');
      const diff = await CAPTURES[kind](repo);
      repo.write({ 'src/.GITIGNORE': '*\n' });
      expect(parsePatchPaths(await diff())).toEqual(['src/.GITIGNORE']);
    },
  );

  test.each([
    ['beside a tracked file', {}, { 'README.md': 'work\n' }],
    ['in place of a tracked file', {}, { 'readme.md': null, 'README.md': 'work\n' }],
    ['in a second directory', {}, { 'SRC/a.c': 'work\n', 'SRC/new.c': 'more\n' }],
    ['beside another new file', {}, { new: 'work\n', NEW: 'more\n' }],
    ['that is tracked too', { 'README.md': 'old\n' }, { 'README.md': 'work\n' }],
    [
      'beside one that a negated rule keeps',
      { '.gitignore': '*.log\n!X.log\n' },
      { 'README.md': 'a\n', 'x.log': 'b\n' },
    ],
  ])('a removal saves a file whose name differs only in case: %s', { tags: ['matrix'] }, async (_, tracked, edits) => {
    const { create, remove, recover, warnings } = createFlatProject(
      Repo.create({ ...FILES, ...tracked }).config(MAC_KEYS),
    );
    const task = (await create()).write(edits);
    const files = readFileStates(task);
    await remove(task);
    expect([task.has(), warnings]).toEqual([false, []]);
    expect(readFileStates(await recover())).toEqual(files);
  });

  test.each(['src/.GIT/work', '.g\u200cit/work'])('a removal is refused for %s, which git cannot add', async (path) => {
    const { create, remove, warnings } = createFlatProject(Repo.create(FILES).config(MAC_KEYS));
    const task = (await create()).write({ [path]: 'work\n' });
    await remove(task);
    expect([task.read(path), warnings]).toEqual(['work\n', [expect.stringContaining(path)]]);
  });

  test('create rejects a path that HFS+ treats as .git', async () => {
    const { create } = createFlatProject(Repo.create({ '.G\ufeffit/config': 'x\n' }).config(MAC_KEYS));
    await expect(create()).rejects.toThrow('invalid path');
  });
});

test.for([true, false])(
  'a diff omits the names that HFS+ reserves as git does, with core.protectHFS=%s',
  async (isEnabled) => {
    const repo = Repo.task().config({ 'core.protectHFS': isEnabled });
    const names = [
      '.g\u200cit',
      '\u202e.GIT\u206f/x',
      '.git\u200b',
      '.git\u200dx',
      '.gi\u200etmodules',
      'é/.\ufeffgit',
    ];
    repo.write(Object.fromEntries(names.map((name) => [name, 'x\n']))).write({ 'd/.git\u200fmodules': { link: 'x' } });
    expect((await expectNativeCall(() => expectSameAsGit(repo))).files).toHaveLength(isEnabled ? 3 : 7);
  },
);

describe('core.precomposeUnicode', () => {
  const NAMES = ['café', 'Việt/ậ', '한글', 'がぎ', 'ё', 'ᾂ', 'ೋ'];
  const decomposed = Object.fromEntries(NAMES.map((name) => [name.normalize('NFD'), `${name}\n`]));
  const listNewPaths = async (repo) =>
    listResultPaths(await expectNativeCall(() => readOurResults(repo.dir, 'main'))).sort();

  test.skipIf(process.platform === 'darwin')('has no effect on platforms other than macOS', async () => {
    const repo = Repo.task().config(MAC_KEYS).write(decomposed);
    expect(await listNewPaths(repo)).toEqual(Object.keys(decomposed).sort());
    await expectSameAsGit(repo);
  });

  test('converts directory entries to NFC on macOS, unless it is false', async ({ skip }) => {
    emulateMac();
    const task = (
      await createFlatProject(cloneInto({ directory: mountMacVolume(skip), keys: MAC_KEYS }, FILES)).create()
    ).write(decomposed);
    expect(await listNewPaths(task)).toEqual(NAMES.toSorted());
    expect(await listNewPaths(task.config({ 'core.precomposeUnicode': false }))).toEqual(
      Object.keys(decomposed).sort(),
    );
  });

  test.skipIf(process.platform === 'darwin')(
    'falls back to git if the NFC name of a file resolves to another file',
    async () => {
      emulateMac();
      const repo = Repo.task({ café: 'tracked\n' }).config(MAC_KEYS);
      fs.writeFileSync(repo.path('café'.normalize('NFD')), 'work\n');
      const { declined } = await traceCalls(() => worktreeDiff(repo.dir, 'main'));
      expect(declined).toEqual([expect.stringContaining('precomposed name')]);
    },
  );
});
