// The objects that createWorktree and autosaveCommit write must survive git gc and pass git fsck.
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { awaitJob, requireAddon } from '../../src/backends/native/addon.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { isGitAtLeast, Repo } from '../support/repo.js';
import { expectFsckClean, createFlatProject } from '../support/tasks.js';

const writeObject = (repo, type, input) =>
  repo.run(['hash-object', '-w', '--literally', '-t', type, '--stdin'], { input }).trim();
const writeTree = (repo, ...entries) =>
  writeObject(
    repo,
    'tree',
    Buffer.concat(entries.flatMap(([label, id]) => [Buffer.from(`${label}\0`), Buffer.from(id, 'hex')])),
  );
const getLooseObjectPath = (id) => `.git/objects/${id.slice(0, 2)}/${id.slice(2)}`;
const listPackFiles = (repo, suffix) =>
  fs
    .readdirSync(repo.path('.git/objects/pack'))
    .filter((name) => name.endsWith(suffix))
    .map((name) => repo.path(`.git/objects/pack/${name}`));
const setOldMtime = (path) => fs.utimesSync(path, 1e9, 1e9);
const hasRecentMtime = (path) => fs.statSync(path).mtimeMs > 1.1e12;

const UNUSUAL_ENTRIES = {
  'an empty subtree': (repo) => ['40000 odd', writeTree(repo)],
  'the mode 100664': (repo) => ['100664 odd', writeObject(repo, 'blob', 'odd\n')],
  'a mode with a leading zero': (repo) => ['040000 odd', repo.id('HEAD^{tree}')],
};

forEachImplementation(({ native }) => {
  test.each(Object.keys(UNUSUAL_ENTRIES))(
    'the index references only existing trees for a commit with %s',
    async (kind) => {
      const { main, create, save } = createFlatProject();
      const file = ['100644 a.txt', main.id('HEAD:a.txt')];
      const tree = writeTree(main, file, ['40000 d', writeTree(main, file, UNUSUAL_ENTRIES[kind](main))]);
      main.git('branch', 'unusual', main.git('commit-tree', '-m', 'unusual', tree));
      const task = await create(undefined, 'unusual');
      main.git('gc', '--prune=now');
      task.git('fsck', '--connectivity-only');
      expect(task.git('write-tree')).toBe(main.addWorktree('by-git', 'unusual').git('write-tree'));
      expect(await save(task)).toBe('nothing-to-do');
      expect(await save(task.write({ 'a.txt': 'edited\n' }))).toBe('committed');
      main.git('gc', '--prune=now');
      task.git('fsck', '--connectivity-only');
      expect(task.git('status', '--porcelain')).toBe('');
    },
  );

  test('autosaveCommit rewrites an object that exists only in a cruft pack', async ({ skip }) => {
    skip(!isGitAtLeast(37), 'this git has no cruft packs');
    const { main, create, save } = createFlatProject();
    const task = await create();
    const blob = writeObject(main, 'blob', 'dropped once\n');
    const ids = [blob, writeTree(main, ['100644 f', blob])];
    for (const id of ids) setOldMtime(main.path(getLooseObjectPath(id)));
    main.git('repack', '--cruft', '-d');
    expect(listPackFiles(main, '.mtimes')).toHaveLength(1);
    expect(ids.filter((id) => main.has(getLooseObjectPath(id)))).toEqual([]);
    const trace = await traceCalls(() => save(task.write({ 'd/f': 'dropped once\n' })));
    expect(trace).toMatchObject({ result: 'committed', usedGitEngine: !native });
    // Simulates a gc that started before the commit and deletes the cruft pack as expired.
    const [mtimesPath] = listPackFiles(main, '.mtimes');
    for (const path of listPackFiles(main, '')) if (path.startsWith(mtimesPath.replace(/mtimes$/, ''))) fs.rmSync(path);
    expect(task.git('show', 'HEAD:d/f')).toBe('dropped once');
    expectFsckClean(task);
  });

  test('autosaveCommit freshens the mtime of a reused loose or packed object', async () => {
    const { main, create, save } = createFlatProject();
    const task = await create();
    const [loose, packed] = ['loose\n', 'packed\n'].map((text) => writeObject(main, 'blob', text));
    main.run(['pack-objects', '.git/objects/pack/pack'], { input: `${packed}\n` });
    main.git('prune-packed');
    const copies = [main.path(getLooseObjectPath(loose)), ...listPackFiles(main, '.pack')];
    for (const text of ['first\n', 'second\n']) {
      copies.forEach(setOldMtime);
      await save(task.write({ one: 'loose\n', two: 'packed\n' }));
      expect(copies.map(hasRecentMtime)).toEqual([true, true]);
      await save(task.write({ one: text, two: text }));
    }
    expect(main.has(getLooseObjectPath(packed))).toBe(false);
  });
});

test.each(['blob', 'commit'])('writeObject stores a %s as git does, and leaves no temporary file', async (type) => {
  const source = Repo.create();
  const content = Buffer.from(type === 'blob' ? '' : source.run(['cat-file', 'commit', 'HEAD']));
  const repo = new Repo();
  repo.git('init');
  const { id } = await awaitJob(requireAddon().writeObject({ objectsPath: repo.path('.git/objects'), type, content }));
  expect(id).toBe(writeObject(source, type, content));
  expect(repo.run(['cat-file', type, id])).toBe(content.toString());
  expect(fs.statSync(repo.path(getLooseObjectPath(id))).mode).toBe(
    fs.statSync(source.path(getLooseObjectPath(id))).mode,
  );
  expect(repo.git('count-objects', '-v')).toMatch(/^count: 1\n.*\ngarbage: 0\n/s);
});
