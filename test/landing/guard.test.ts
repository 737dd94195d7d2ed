import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { runWritingCall } from '../../src/util/call.js';
import { OWN_IDENTITIES } from '../../src/git/identity.js';
import { requireLandableChange, requireLandableHistory } from '../../src/operations/merge/landing-guard.js';
import { openWorkingTreeAt } from '../../src/backends/select.js';
import { autosaveCommit } from '../../src/git-worktree.js';
import { commitOrThrow } from '../../src/operations/commit/commit-all.js';
import { ConflictScanner, countConflicts } from '../../src/operations/commit/conflict-markers.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { generateLines, Repo } from '../support/repo.js';

const formatConflict = (size = 7) =>
  `${'<'.repeat(size)} ours\na\n${'='.repeat(size)}\nb\n${'>'.repeat(size)} theirs\n`;
const CONFLICT = formatConflict();

const withRepository = (repo, callback) =>
  runWritingCall('test', repo.dir, undefined, async (call) => callback(call, await openWorkingTreeAt(call, repo.dir)));

function checkChange(repo, allowPaths = []) {
  const change = { from: repo.id('main'), to: repo.id() };
  return withRepository(repo, (call, repository) => requireLandableChange(call, repository, change, allowPaths));
}

function checkHistory(repo, allowPaths = []) {
  const commits = repo.git('rev-list', 'main..').split('\n');
  return withRepository(repo, (call, repository) => requireLandableHistory(call, repository, commits, allowPaths));
}

const commitWith = (repo, options) =>
  withRepository(repo, (call, repository) =>
    commitOrThrow(
      call,
      repository,
      { message: 'work', identities: OWN_IDENTITIES, hooks: 'all', ...options },
      () => {},
    ),
  );

const getRefusedPaths = async (promise, code = 'dirty') => (await expectCode(promise, code)).paths;

async function createTask(trackedFiles = { 'a.txt': 'a\n' }, ignoredFiles = {}) {
  const context = await openTestProject(Repo.create(trackedFiles).write(ignoredFiles));
  return { ...context, ...(await context.create()) };
}

const createTaskWithSecret = (ignoredFiles = {}) =>
  createTask(
    { '.gitignore': '.env\nnode_modules/\n*.key\n', '.worktreeinclude': '.env\nnode_modules/\n*.key\n' },
    { '.env': 'secret\n', ...ignoredFiles },
  );

test('the scanner finds the same conflicts at each chunk boundary', () => {
  const content = Buffer.from(`${CONFLICT}text\n${formatConflict(9).replaceAll('\n', '\r\n')}`.trimEnd());
  expect(countConflicts(content).size).toBe(2);
  for (let offset = 0; offset < content.length; offset++) {
    const scanner = new ConflictScanner().addChunk(content.subarray(0, offset)).addChunk(content.subarray(offset));
    expect(scanner.finishScan()).toEqual(countConflicts(content));
  }
});

forEachEngine(({ native }) => {
  test('a copied file that is no longer ignored is neither staged nor landed', async () => {
    const { task, repo } = await createTaskWithSecret({ 'config/a.key': 'key\n' });
    repo.write({ '.gitignore': '', 'config/app.js': 'work\n' });
    expect(await getRefusedPaths(task.commit('work'))).toEqual(['.env', 'config/a.key']);
    expect(await autosaveCommit(repo.dir, 'periodic')).toBe('refused');
    expect([repo.git('diff', '--cached'), repo.tryGit('cat-file', '-t', repo.git('hash-object', '.env'))]).toEqual([
      '',
      '',
    ]);
    expect(await getRefusedPaths(commitWith(repo, { allowPaths: ['config/'] }))).toEqual(['.env']);
    await commitWith(repo, { allowPaths: ['config', './.env'] });
    expect(await getRefusedPaths(checkChange(repo, ['.env']))).toEqual(['config/a.key']);
    await checkChange(repo, ['.env', 'config']);
    await expectCode(checkChange(repo, ['../x']), 'invalid_argument', 'allowPaths');
  });

  test('a protected file that was committed and deleted is refused in the history alone', async () => {
    const { repo } = await createTaskWithSecret();
    repo.write({ '.gitignore': '' }).commit().write({ '.env': null }).commit();
    await checkChange(repo);
    expect(await getRefusedPaths(checkHistory(repo))).toEqual(['.env']);
    await checkHistory(repo, ['.env']);
  });

  test('a protected path that the base has begun to track may be merged', async () => {
    const { main, task, repo } = await createTaskWithSecret();
    main.git('add', '-f', '.env');
    main.commit();
    repo.commit().git('merge', '--no-commit', 'main');
    expect((await task.commit('merge')).parents).toHaveLength(2);
    await checkHistory(repo);
  });

  test.each(['stored', 'derived'])('a %s list has one entry for a large directory', async (kind) => {
    const modules = Array.from({ length: 150 }, (_, index) => [`app/node_modules/p${index % 9}/${index}.js`, '']);
    const { task, repo } = await createTaskWithSecret(Object.fromEntries(modules));
    const listPath = repo.gitPath('taskdiff-protected-paths');
    if (kind === 'derived') fs.rmSync(listPath);
    repo.write({ '.gitignore': '', 'app/index.js': 'work\n' });
    expect(await getRefusedPaths(task.commit('work'))).toEqual(['.env', ...modules.map(([path]) => path)].sort());
    expect(fs.readFileSync(listPath, 'utf8').split('\0').filter(Boolean).sort()).toEqual(['.env', 'app/node_modules']);
  });

  test('a file whose ignore rule a restore reverted is protected, also after a recovery', async () => {
    const { project, task, repo } = await createTask();
    const checkpoint = await task.checkpoint();
    repo.write({ '.gitignore': 'token\nprivate/\n', token: 'secret\n', 'private/key': 'secret\n' });
    await task.restore(checkpoint);
    repo.write({ 'private/later': 'work\n' });
    expect(await getRefusedPaths(task.commit('work'))).toEqual(['private/key', 'token']);
    await task.remove();
    expect(await getRefusedPaths((await project.recover(task.id)).commit('work'))).toEqual(['private/key', 'token']);
  });

  test('an ignored file that the restored checkpoint contains is not protected', async () => {
    const { task, repo } = await createTask();
    const checkpoint = await (repo.write({ work: 'work\n' }), task.checkpoint());
    await (repo.write({ '.gitignore': 'work\n' }), task.restore(checkpoint));
    await task.commit('work');
    expect(repo.git('ls-files')).toBe('a.txt\nwork');
  });

  test('a copy stays protected in a task that is created again on its branch', async () => {
    const { create, task, repo } = await createTaskWithSecret();
    repo.write({ '.gitignore': '' }).commit();
    await task.remove({ keepBranch: true });
    expect(await getRefusedPaths(checkChange((await create()).repo))).toEqual(['.env']);
  });

  test('excluded paths stay out of the commit, even if staged', async () => {
    const { repo } = await createTask({ 'a.txt': 'a\n', 'b*': 'b\n' });
    repo.write({ 'b*': CONFLICT, 'out/x': 'x\n' }).git('add', '-A');
    const excludedPaths = ['b*', 'out/', 'absent'];
    expect(await commitWith(repo, { excludedPaths })).toBeNull();
    await commitWith(repo.write({ bb: 'work\n' }), { excludedPaths });
    expect([repo.git('show', '--name-only', '--format='), repo.git('status', '--porcelain')]).toEqual([
      'bb',
      ' M b*\n?? out/',
    ]);
  });

  test('a merge that changes an excluded path is not committed', async () => {
    const { main, repo } = await createTask();
    main.write({ 'a.txt': 'base\n' }).commit();
    repo.commit().git('merge', '--no-commit', 'main');
    expect(await getRefusedPaths(commitWith(repo, { excludedPaths: ['a.txt'] }), 'in_progress')).toEqual(['a.txt']);
  });

  test('a message that commit.cleanup empties is rejected before staging', async () => {
    const { task, repo } = await createTask();
    repo.config({ 'commit.cleanup': 'strip' }).write({ work: 'work\n' });
    await expectCode(task.commit('#12 fix'), 'invalid_argument', 'commit.cleanup');
    expect(repo.git('status', '--porcelain')).toBe('?? work');
  });

  test('committed conflict markers are refused where git diff --check reports them', async () => {
    const { repo } = await createTask({ 'a.txt': 'a\n', '.gitattributes': '*.md conflict-marker-size=12\n' });
    repo.write({
      'a.txt': CONFLICT,
      binary: `\0\n${CONFLICT}`,
      crlf: CONFLICT.replaceAll('\n', '\r\n'),
      'example.md': CONFLICT,
      large: `${'x'.repeat(9e6)}\n${CONFLICT}`,
      long: formatConflict(12),
      'long.md': formatConflict(12),
    });
    const reported = repo
      .commit()
      .tryGit('diff', '--check', 'main')
      .match(/^.*(?=:\d+: leftover)/gm);
    const expected = ['a.txt', 'crlf', 'large', 'long.md'];
    expect([...new Set(reported)]).toEqual(expected);
    expect(await getRefusedPaths(checkChange(repo), 'conflict')).toEqual(expected);
    repo.write({ 'a.txt': 'resolved on disk alone\n', large: null, crlf: null });
    expect(await getRefusedPaths(checkChange(repo), 'conflict')).toEqual(expected);
  });

  test('commit follows conflict-marker-size', async () => {
    const { task, repo } = await createTask({ 'a.md': '', '.gitattributes': '*.md conflict-marker-size=12\n' });
    repo.write({ 'a.md': formatConflict(12) });
    expect(await getRefusedPaths(task.commit('work'), 'conflict')).toEqual(['a.md']);
    repo.write({ 'a.md': CONFLICT });
    expect(await task.commit('work')).not.toBeNull();
  });

  test('markers that the ancestor has are accepted, without a process for each file', async () => {
    const [guide, other] = [generateLines(20) + CONFLICT, generateLines(20, 'other') + CONFLICT];
    const { repo } = await createTask({ guide, other, '.gitattributes': '*.bat eol=crlf\n' });
    const files = Array.from({ length: 30 }, (_, index) => [`${index}.bat`, `${index}\r\n`]);
    repo
      .write({ ...Object.fromEntries(files), guide: null, renamed: `new\n${guide}`, other: `new\n${other}` })
      .commit();
    expect((await traceCalls(() => checkChange(repo))).processesStarted).toBeLessThan(native ? 1 : 10);
    repo.write({ renamed: guide + CONFLICT }).commit();
    expect(await getRefusedPaths(checkChange(repo), 'conflict')).toEqual(['renamed']);
  });
});
