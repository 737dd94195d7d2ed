// Repeated calls on trees with enough directories for the stat preload to start its own threads.
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { worktreeShortstat } from '../../src/index.js';
import { traceCalls } from '../support/implementations.js';
import { expectSameAsGit, listResultPaths } from '../support/oracle.js';
import { createRandomEditor, getSeeds } from '../support/random-edits.js';
import { Repo, waitForClockTick } from '../support/repo.js';

const DIRECTORIES = Array.from({ length: 240 }, (_, i) => `p${i % 4}/q${i % 7}/r${i}`);
const WIDE_TREE_FILES = Object.fromEntries(DIRECTORIES.map((directory, i) => [`${directory}/file`, `${i}\n`]));
const traceShortstat = (repo) => traceCalls(() => worktreeShortstat(repo.dir, 'main'));

async function createPreloadedTask(files = {}) {
  const repo = Repo.task({ ...WIDE_TREE_FILES, ...files });
  // An old index mtime makes git read every file, so it detects a same-size edit within the same second.
  fs.utimesSync(repo.gitPath('index'), 1, 1);
  await waitForClockTick();
  await traceShortstat(repo);
  await traceShortstat(repo);
  return repo;
}

test('`worktreeShortstat` stats each file once and preserves the working directory of the process', async () => {
  const previousCwd = fs.realpathSync.native('.');
  const repo = await createPreloadedTask();
  expect(await traceShortstat(repo)).toMatchObject({ filesStatted: 240, directoriesListed: 0, filesRead: 0 });
  expect(fs.realpathSync.native('.')).toBe(previousCwd);
});

test('the scan revisits only the directories in which the stat preload found a change', async () => {
  const repo = await createPreloadedTask();
  repo.write(Object.fromEntries(DIRECTORIES.slice(0, 3).map((directory) => [`${directory}/file`, 'edited\n'])));
  // The preload stats all 240 files, and the rest of the scan stats the 3 edited ones again.
  expect(await traceShortstat(repo)).toMatchObject({ result: { files: 3 }, filesStatted: 243, filesRead: 3 });
});

test('changed ignore rules and attributes apply to unchanged subdirectories', async () => {
  const repo = await createPreloadedTask({ 'p0/.gitignore': '*.log\n', 'p1/q1/r1/dos': 'x\r\n' });
  repo.write({ 'p0/q0/r0/a.log': 'x\n' });
  await waitForClockTick();
  expect(listResultPaths(await expectSameAsGit(repo))).toEqual([]);
  repo.write({ 'p0/.gitignore': '\n', 'p1/.gitattributes': '* text\n' });
  expect(listResultPaths(await expectSameAsGit(repo))).toEqual([
    'p0/.gitignore',
    'p0/q0/r0/a.log',
    'p1/.gitattributes',
    'p1/q1/r1/dos',
  ]);
});

test('a symlink into a moved directory does not hide changes in the directory that replaced it', async () => {
  const repo = await createPreloadedTask({ 'a/first/file': 'first\n', 'a/second/file': 'old\n' });
  const outside = new Repo();
  fs.renameSync(repo.path('a'), outside.path('a'));
  repo.write({ 'a/first': { link: outside.path('a/first') }, 'a/second/file': 'new\n' });
  expect(listResultPaths(await expectSameAsGit(repo))).toEqual(['a/first', 'a/first/file', 'a/second/file']);
});

test.each(getSeeds(3))('results equal git’s after each random step, seed %i', { tags: ['slow'] }, async (seed) => {
  const random = new Random(seed);
  const repo = await createPreloadedTask();
  const editor = createRandomEditor(repo, random);
  const pickDirectory = (depth) => random.pickItem(DIRECTORIES).split('/').slice(0, depth).join('/');
  function swapDirectories() {
    const depth = 1 + random.nextIntegerBelow(3);
    const [first, second] = [pickDirectory(depth), pickDirectory(depth)];
    if (first !== second && repo.has(first) && repo.has(second))
      repo.move(first, 'x').move(second, first).move('x', second);
    return `swap ${first} and ${second}`;
  }
  const history = [];
  for (let i = 0; i < 30; i++) {
    history.push(random.nextBoolean(0.2) ? swapDirectories() : editor.step(0));
    const trace = await traceCalls(() => expectSameAsGit(repo));
    expect(trace.declined, `after ${history}`).toEqual([]);
    if (i % 6 < 5) continue;
    // Only directories without changes are preloaded.
    repo.commit();
    fs.utimesSync(repo.gitPath('index'), 1, 1);
    await waitForClockTick();
    await traceShortstat(repo);
    await traceShortstat(repo);
  }
});
