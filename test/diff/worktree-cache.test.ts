// Checks the caches of the native engine through its work counters.
import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configure, releaseCaches, residentBytes, worktreeDiff, worktreeShortstat } from '../../src/index.js';
import { HAS_NODEGIT } from '../support/host.js';
import { traceCalls } from '../support/implementations.js';
import { expectSameAsGit, readGitResults, readOurResults, listResultPaths } from '../support/oracle.js';
import { generateLines, waitForNextSecond, Repo, waitForClockTick, makeTemporaryDirectory } from '../support/repo.js';

const generateFiles = (count, label = 'file') =>
  Object.fromEntries(
    Array.from({ length: count }, (_, i) => [`d${i % 10}/${label}${i}`, generateLines(30, `${label} ${i}`)]),
  );
const traceShortstat = (repo) => traceCalls(() => worktreeShortstat(repo.dir, 'main'));

test.runIf(HAS_NODEGIT)('nodegit is installed and loads', () => {
  expect(createRequire(import.meta.url)('nodegit').version).toBe('0.28.0-alpha.38');
});

test.runIf(HAS_NODEGIT)('the diff calls start no git process in an ordinary repository', async () => {
  const main = Repo.create(generateFiles(20)).clone();
  const task = main.addWorktree().write({ one: '1\n' }).commit();
  main.write({ theirs: 'x\n' }).commit();
  task.git('merge', 'main');
  main.commit().git('gc');
  task.write({ 'd1/file1': 'edited\n' }).move('d2', 'moved');
  const expected = readGitResults(task, task.git('merge-base', 'main', 'HEAD'));

  vi.stubEnv('PATH', makeTemporaryDirectory());
  vi.stubEnv('GIT_CONFIG_NOSYSTEM', undefined);
  const trace = await traceCalls(async () => {
    expect(
      await worktreeShortstat(task.dir, 'main', { taskBranch: 'elsewhere', runStartedAt: '2020-01-01T00:00:00Z' }),
    ).toMatchObject({ repointed: true });
    return readOurResults(task.dir, 'main');
  });
  expect(trace.result).toEqual(expected);
  expect(trace.processesStarted).toBe(0);
  expect(trace.calls[0]).toMatchObject({ engine: 'native', repository: 'nodegit', declined: [] });
});

test('a second call opens no unchanged file, and lists no unchanged directory', async () => {
  const repo = Repo.task(generateFiles(200)).write({ 'd0/file0': 'edited\n' });
  await waitForClockTick();
  await traceShortstat(repo);
  expect(await traceShortstat(repo)).toMatchObject({
    filesStatted: 200,
    filesRead: 0,
    directoriesListed: 0,
    objectsRead: 0,
    filesDiffed: 0,
  });
  repo.write({ 'd1/file1': 'edited\n' });
  expect(await traceShortstat(repo)).toMatchObject({
    result: { files: 2 },
    filesRead: 1,
    directoriesListed: 0,
    objectsRead: 1,
    filesDiffed: 1,
  });
  repo.write({ 'd2/new': 'x\n' });
  expect(await traceShortstat(repo)).toMatchObject({ result: { files: 3 }, directoriesListed: 1 });
});

test('the first call uses the index to skip unchanged files and trees', async () => {
  const repo = new Repo().write(generateFiles(200));
  repo.git('init');
  await waitForNextSecond();
  repo.commit().write({ 'd0/file0': 'edited\n', '.git/info/exclude': null });
  // The commit, and the edited file's blob.
  expect(await traceShortstat(repo)).toMatchObject({ filesRead: 1, objectsRead: 2 });
});

test('the scan does not list an ignored directory', async () => {
  const repo = Repo.task({ '.gitignore': 'd*/\n' }).write(generateFiles(50));
  expect(await traceShortstat(repo)).toMatchObject({ filesStatted: 1, directoriesListed: 1 });
});

test('`worktreeDiff` stops reading files when the patch reaches `cap`', async () => {
  const repo = Repo.task().write(generateFiles(400));
  const trace = await traceCalls(() => worktreeDiff(repo.dir, 'main', 1000));
  expect(trace.result).toContain('(diff truncated)');
  // A few files reach the cap, and each other thread may be reading one more.
  expect(trace.filesRead).toBeLessThan(100);
});

test('a second call reuses the cached rename detection', async () => {
  const repo = Repo.task(generateFiles(30));
  for (const [name, text] of Object.entries(generateFiles(30)))
    repo.write({ [name]: null, [`${name}.new`]: `${text}more\n` });
  await waitForClockTick();
  expect((await traceShortstat(repo)).result).toEqual({ adds: 30, dels: 0, files: 30 });
  expect(await traceShortstat(repo)).toMatchObject({ filesRead: 0, objectsRead: 0 });
});

test('concurrent calls share scans, and a call started after an edit includes it', async () => {
  const repo = Repo.task(generateFiles(2000));
  await traceShortstat(repo);
  const trace = await traceCalls(async () => {
    const controller = new AbortController();
    const pendingCalls = Array.from({ length: 40 }, (_, i) =>
      worktreeShortstat(repo.dir, 'main', i % 2 ? { signal: controller.signal } : {}),
    );
    controller.abort();
    repo.write({ new: 'x\n' });
    const late = await worktreeShortstat(repo.dir, 'main');
    return { late, aborted: (await Promise.all(pendingCalls)).filter((stat) => stat === null).length };
  });
  expect(trace.result).toEqual({ late: { adds: 1, dels: 0, files: 1 }, aborted: 20 });
  // The first call scans immediately. Under load, a few more scans finish before the last of the 21 calls starts.
  expect(trace.filesStatted).toBeLessThanOrEqual(7 * 2001);
});

test('each call detects changed ignore rules, attributes, config and packs', async () => {
  const repo = Repo.task({ 'd/a': 'a\n' }).write({ 'd/a': 'a\r\n', 'd/b': 'b\n', c: 'c\n' });
  const home = new Repo(process.env.HOME);
  onTestFinished(() => void home.write({ '.config': null }));
  const steps = [
    [() => {}, ['c', 'd/a', 'd/b']],
    [() => repo.write({ '.git/info/exclude': 'b\n' }), ['c', 'd/a']],
    [() => repo.write({ '.git/info/exclude': 'c\n' }), ['d/a', 'd/b']],
    [() => home.write({ '.config/git/attributes': 'a text\n' }), ['d/b']],
    [() => home.write({ '.config/git/attributes': null }), ['d/a', 'd/b']],
    [() => repo.config({ 'include.path': 'more' }).git('gc', '--prune=now'), ['d/a', 'd/b']],
    [() => repo.write({ '.git/more': '[core]\nautocrlf = input\n' }), ['d/b']],
    [() => home.write({ '.config/git/ignore': 'd/\n' }), []],
  ];
  for (const [change, paths] of steps) {
    change();
    await waitForClockTick();
    expect(listResultPaths(await expectSameAsGit(repo))).toEqual(paths);
  }
});

test('`residentBytes` stays below `memoryBudget`, and is 0 after `releaseCaches`', async () => {
  await releaseCaches();
  const repos = [1, 2, 3].map(() => Repo.task(generateFiles(100)).write({ new: 'x\n' }));
  await traceShortstat(repos[0]);
  const bytesPerWorktree = residentBytes();
  const previousConfig = configure({ memoryBudget: bytesPerWorktree * 2.5 });
  onTestFinished(() => void configure(previousConfig));
  for (const repo of repos) await traceShortstat(repo);
  expect(residentBytes()).toBeGreaterThan(bytesPerWorktree);
  expect(residentBytes()).toBeLessThan(bytesPerWorktree * 2.5);
  expect(await traceShortstat(repos[0])).toMatchObject({ result: { files: 1 }, directoriesListed: 11 });
  await releaseCaches();
  expect(residentBytes()).toBe(0);
});

const importBlobs = (repo, texts) =>
  repo.run(['fast-import', '--quiet'], { input: texts.map((text) => `blob\ndata ${text.length}\n${text}\n`).join('') });
const generateNumberedTexts = (count, label) => Array.from({ length: count }, (_, i) => `${label}${i}`);
const getIdLengths = async (repo) =>
  /index (\w+)\.\.(\w+)/
    .exec((await expectSameAsGit(repo)).patch)
    .slice(1)
    .map((id) => id.length);

test(
  'abbreviated ids lengthen at 16,384 packed objects, with duplicates counted once in a multi-pack-index',
  { tags: ['slow'] },
  async () => {
    const repo = Repo.task().write({ 'a.txt': 'x\n' });
    importBlobs(repo, generateNumberedTexts(16_383, 'blob '));
    expect(await getIdLengths(repo)).toEqual([7, 7]);
    repo.run(['pack-objects', '.git/objects/pack/pack'], {
      input: `${repo.run(['hash-object', '--stdin'], { input: 'blob 1' })}`,
    });
    expect(await getIdLengths(repo)).toEqual([8, 8]);
    repo.git('multi-pack-index', 'write');
    expect(await getIdLengths(repo)).toEqual([7, 7]);
  },
);

test('an abbreviated id is lengthened until it is unique among loose and packed objects', async () => {
  const textsByPrefix = new Map();
  const computeIdPrefix = (text) => createHash('sha1').update(`blob ${text.length}\0${text}`).digest('hex').slice(0, 7);
  const collidingText = generateNumberedTexts(100_000, 'text ').find(
    (text) => textsByPrefix.has(computeIdPrefix(text)) || !textsByPrefix.set(computeIdPrefix(text), text),
  );
  const repo = Repo.task().write({ 'a.txt': collidingText });
  expect(await getIdLengths(repo)).toEqual([7, 7]);
  const id = repo.run(['hash-object', '-w', '--stdin'], { input: textsByPrefix.get(computeIdPrefix(collidingText)) });
  expect((await getIdLengths(repo))[1]).toBeGreaterThan(7);
  repo.run(['pack-objects', '.git/objects/pack/pack'], { input: id });
  repo.git('prune-packed');
  expect((await getIdLengths(repo))[1]).toBeGreaterThan(7);
});
