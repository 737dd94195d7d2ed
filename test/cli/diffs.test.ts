import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { runJsonCommand, createTask, runCommand } from '../support/command-line.js';
import { readGitResults, withGitDiff } from '../support/oracle.js';
import { generateLines, Repo } from '../support/repo.js';
import { captureBaselineWithGit, diffFastPathWithGit } from '../support/workspace-oracle.js';

const FILES = { 'a.txt': generateLines(10), 'old.txt': generateLines(30, 'old'), 'src/b.c': generateLines(5) };
const applyEdits = (task) =>
  task.write({ 'a.txt': generateLines(12), 'new.bin': '\0\0' }).move('old.txt', 'src/moved.txt');

test('diff, --stat and --shortstat match git for a task selected by id, by path or by working directory', () => {
  const main = Repo.create(FILES);
  const task = applyEdits(createTask(main, 'one'));
  for (const formatArgs of [[], ['--stat'], ['--shortstat']]) {
    const expected = withGitDiff(task, 'main', (diff) => diff(...formatArgs));
    expect(runJsonCommand(main.at('src'), 'diff', 'one', ...formatArgs)).toBe(expected);
    expect(runJsonCommand(new Repo(), 'diff', task.dir, ...formatArgs)).toBe(expected);
    expect(runJsonCommand(new Repo(), '-C', task.path('src'), 'diff', ...formatArgs)).toBe(expected);
  }
});

test.each([{}, { 'a.txt': generateLines(9) }, { 'a.txt': generateLines(11) }, { empty: '' }])(
  'diff --shortstat formats %j as git does',
  (edit) => {
    const repo = Repo.task().write(edit);
    expect(runJsonCommand(repo, 'diff', '--shortstat')).toBe(withGitDiff(repo, 'main', (diff) => diff('--shortstat')));
  },
);

test('diff --json and changes --json print the results of the library calls', () => {
  const task = applyEdits(Repo.task(FILES));
  const { patch, stat, counts, files } = readGitResults(task, 'main');
  expect(runJsonCommand(task, 'diff', '--json')).toEqual({
    patch,
    version: runJsonCommand(task, 'changes', '--json').version,
  });
  expect(runJsonCommand(task, '--json', 'diff', '--stat')).toEqual({ stat });
  expect(runJsonCommand(task, 'diff', '--shortstat', '--json')).toEqual(counts);
  const changes = runJsonCommand(task, 'changes', '--json');
  expect(changes).toMatchObject({ files, stat: counts });
  expect(changes.files.map((file) => file.patch).join('')).toBe(patch);
  expect(runJsonCommand(task, 'changes', '--json', '--patch-cap', '4').files[0].patch).toBe('diff');
  expect(runJsonCommand(task, 'changes')).toMatch(/^renamed +\+0 +-0 +old\.txt => src\/moved\.txt$/m);
});

test('diff writes a large Latin-1 patch to a pipe completely, and git apply accepts it', () => {
  const task = Repo.task();
  const copy = task.clone();
  const content = Buffer.from(generateLines(60_000, 'caf\xe9').replaceAll('\n', '\r\n'), 'latin1');
  task.write({ 'latin.txt': content });
  copy.run(['apply'], { input: runCommand(task, 'diff').bytes });
  expect(fs.readFileSync(copy.path('latin.txt')).equals(content)).toBe(true);
});

test('diff defaults to the base from which the task was created, also after recover', { tags: ['slow'] }, () => {
  const main = Repo.create();
  main.git('checkout', '-b', 'develop');
  main.write({ upstream: generateLines(3) }).commit();
  createTask(main, 'one').write({ mine: 'x\n' }).commit();
  createTask(main, 'two', '--base', 'HEAD~1').write({ mine: 'x\n' }).commit();
  main.git('checkout', 'main');
  const countChangedFiles = (...args) => runJsonCommand(main, 'diff', '--shortstat', '--json', ...args).files;
  expect([countChangedFiles('one'), countChangedFiles('two'), countChangedFiles('one', '--base', 'main')]).toEqual([
    1, 1, 2,
  ]);
  runJsonCommand(main, 'remove', 'one');
  runJsonCommand(main, 'recover', 'one');
  expect(countChangedFiles('one')).toBe(1);
});

test('diff --shortstat reports repointed when HEAD is not on --task-branch', () => {
  const task = Repo.task().write({ committed: 'x\n' }).commit().write({ own: 'x\n' });
  expect(runJsonCommand(task, 'diff', '--shortstat', '--task-branch', 'other', '--json')).toEqual({
    adds: 1,
    dels: 0,
    files: 1,
    repointed: true,
  });
});

test('workspace baseline and workspace diff match git for each kind of baseline', { tags: ['slow'] }, () => {
  const repo = Repo.create(FILES);
  const oracle = captureBaselineWithGit(repo);
  const kinds = [['--git-dir', new Repo().dir], ['--fast'], ['--in-place']];
  const refs = kinds.map((kind) => runJsonCommand(repo, 'workspace', 'baseline', ...kind).trimEnd());
  applyEdits(repo);
  const expected = [oracle.diff(), diffFastPathWithGit(repo, repo.id()), readGitResults(repo, 'HEAD').patch];
  kinds.forEach((kind, i) => {
    expect(runJsonCommand(new Repo(), 'workspace', 'diff', refs[i], repo.dir, ...kind)).toBe(expected[i]);
    const oversizedResult = runCommand(repo, 'workspace', 'diff', refs[i], ...kind, '--max-bytes', '9', '--json');
    expect([oversizedResult.status, JSON.parse(oversizedResult.out).reason]).toEqual([3, 'too_large']);
  });
  for (const kind of kinds.slice(1)) expect(runCommand(repo, 'workspace', 'baseline', ...kind).status).toBe(3);
});

test.each([
  [['diff', 'nobody'], 1, 'no such task or directory: nobody'],
  [['diff', '--stat', '--base', 'gone'], 1, 'unknown base ref: gone'],
  [['diff', '--base=--output=x'], 1, 'option-like'],
  [['-C', '/', 'list'], 1, 'not a git repository'],
  [['diff', '--stat', '--shortstat'], 2, 'cannot be used with'],
  [['diff', '--task-branch', 'x'], 2, 'need --shortstat'],
  [['changes', '--patch-cap', '1k'], 2, 'non-negative integer'],
  [['changes', '--run-started-at', 'noon'], 2, 'must be like'],
  [['workspace', 'baseline'], 2, 'kind of baseline'],
  [['dif'], 2, 'Did you mean diff'],
])('%j exits with %i and names the cause', (args, status, cause) => {
  const result = runCommand(Repo.task(), ...args, '--json');
  expect(result).toMatchObject({ status, err: expect.stringContaining(cause) });
  expect(JSON.parse(result.out).error).toContain(cause);
});
