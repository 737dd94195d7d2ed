import { expect, test, vi } from 'vitest';
import { openWorktree } from '../../src/index.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { commitWorkingFiles, editLine, FILES, mergeByGit } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { GIT, generateLines, Repo } from '../support/repo.js';
import { createShellScript } from '../support/tasks.js';

const snapshotGitDirectory = (main) => main.at('.git').snapshot();
const applyToBothSides = (change) => [change, change];

/** Each case: the base's change, the task's change, the conflicting paths, and whether the native engine handles it. */
const CASES = {
  'different files': [(repo) => editLine(repo, 'a.txt', 1), (repo) => editLine(repo, 'b.txt', 1), [], true],
  'different lines': [(repo) => editLine(repo, 'a.txt', 1), (repo) => editLine(repo, 'a.txt', 20), [], true],
  'the same line': [...applyToBothSides((repo) => editLine(repo, 'a.txt', 5)), ['a.txt'], true],
  'the same edit': [...applyToBothSides((repo) => editLine(repo, 'a.txt', 5, 'same')), [], true],
  'a new file on both sides': [...applyToBothSides((repo) => repo.write({ 'né w': repo.dir })), ['né w'], true],
  'a deletion and an edit': [
    (repo) => repo.write({ 'a.txt': null }),
    (repo) => editLine(repo, 'a.txt', 1),
    ['a.txt'],
    true,
  ],
  'a mode and an edit': [
    (repo) => repo.write({ 'a.txt': { executable: FILES['a.txt'] } }),
    (repo) => editLine(repo, 'a.txt', 1),
    [],
    true,
  ],
  'binary content': [
    (repo) => editLine(repo, 'a.txt', 1, '\0'),
    (repo) => editLine(repo, 'a.txt', 20),
    ['a.txt'],
    true,
  ],
  'a file that must not be merged': [
    (repo) => editLine(repo, 'a.txt', 1).write({ '.gitattributes': 'a.txt -merge\n' }),
    (repo) => editLine(repo, 'a.txt', 20),
    ['a.txt'],
    true,
  ],
  'CRLF that git converts': [
    (repo) => editLine(repo, 'a.txt', 1),
    (repo) => repo.write({ '.gitattributes': '* text\n', 'a.txt': `${FILES['a.txt']}more\n`.replaceAll('\n', '\r\n') }),
    [],
    true,
  ],
  'a rename and an edit': [(repo) => repo.move('a.txt', 'z.txt'), (repo) => editLine(repo, 'a.txt', 1), [], false],
  'a moved directory and a new file': [
    (repo) => repo.move('src', 'lib'),
    (repo) => repo.write({ 'src/d': 'd' }),
    ['lib/d'],
    false,
  ],
  'a file and a directory': [(repo) => repo.write({ x: 'x' }), (repo) => repo.write({ 'x/y': 'y' }), ['x'], false],
  'a merge driver': [
    (repo) => editLine(repo, 'a.txt', 5).write({ '.gitattributes': 'a.txt merge=union\n' }),
    (repo) => editLine(repo, 'a.txt', 5),
    [],
    false,
  ],
};

forEachEngine(({ native, inProcess }) => {
  test.for(Object.entries(CASES))(
    'conflicts matches git merge-tree and writes no object or ref for %s',
    { tags: ['matrix'] },
    async ([, [changeBase, changeTask, expected, isNativelySupported]]) => {
      const { main, create } = await openTestProject(Repo.create(FILES));
      const { task, repo } = await create();
      changeBase(main).commit();
      changeTask(repo);
      const before = snapshotGitDirectory(main);
      const { result, usedGitEngine } = await traceCalls(() => task.conflicts());
      expect([result, usedGitEngine]).toEqual([expected, !(native && isNativelySupported)]);
      const extractPaths = (listing) => listing.map((line) => line.split(' ')[0]);
      expect(extractPaths(snapshotGitDirectory(main))).toEqual(extractPaths(before));
      expect(mergeByGit(main, main.id(), commitWorkingFiles(repo)).paths).toEqual(expected);
      repo.commit();
      expect(await task.conflicts()).toEqual(expected);
    },
  );

  test('conflicts lists a directory whose rename is ambiguous, although no file conflicts', async () => {
    const { main, create } = await openTestProject(
      Repo.create({ 'd/a': generateLines(9, 'a'), 'd/b': generateLines(9, 'b') }),
    );
    const { task, repo } = await create();
    main.move('d/a', 'x/a').move('d/b', 'y/b').commit();
    repo.write({ 'd/c': 'c\n' });
    expect(await task.conflicts()).toEqual(['d']);
  });

  /** Both sides edit one line, and then merge each other's commit. The newer commit is the first merge base. */
  async function createCrissCrossMerge(baseDate, taskDate) {
    const { main, create } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    const baseCommit = editLine(main, 'a.txt', 5).commit('work', baseDate).id();
    const taskCommit = editLine(repo, 'a.txt', 5).commit('work', taskDate).id();
    main.git('merge', '-Xours', taskCommit);
    repo.git('merge', '-Xours', baseCommit);
    return { main, task, repo };
  }
  const [EARLIER_DATE, LATER_DATE] = [60, 120].map(
    (seconds) => `${Math.floor(Date.now() / 1000) - 600 + seconds} +0000`,
  );

  test('conflicts and land merge multiple merge bases recursively, as git does', async () => {
    const { task } = await createCrissCrossMerge(LATER_DATE, EARLIER_DATE);
    expect(await task.conflicts()).toEqual(['a.txt']);
    await expectCode(task.land(), 'conflict', 'a.txt');
  });

  test('land changes nothing if the diff from the first of multiple merge bases is empty', async () => {
    const { main, task, repo } = await createCrissCrossMerge(EARLIER_DATE, LATER_DATE);
    const tip = main.id();
    expect(repo.git('diff', '--name-only', 'main...HEAD')).toBe('');
    expect((await task.changes()).files).toEqual([]);
    expect([await task.land(), main.id()]).toEqual([null, tip]);
  });

  test('conflicts between tasks covers committed and uncommitted changes', async () => {
    const { main, project, create } = await openTestProject(Repo.create(FILES));
    const [one, two] = [await create('one'), await create('two')];
    editLine(main, 'src/c.txt', 1).commit();
    const [three, deleted] = [await create('three'), await create('gone')];
    editLine(one.repo, 'a.txt', 5).commit();
    editLine(editLine(two.repo, 'a.txt', 5), 'b.txt', 9);
    editLine(editLine(three.repo, 'a.txt', 20), 'b.txt', 9);
    deleted.repo.write({ '': null });
    expect(await one.task.conflicts({ with: two.task })).toEqual(['a.txt']);
    expect(await one.task.conflicts({ with: await openWorktree(main.dir) })).toEqual([]);
    expect(await project.conflicts()).toEqual([
      { tasks: ['one', 'two'], paths: ['a.txt'] },
      { tasks: ['three', 'two'], paths: ['b.txt'] },
    ]);
  });

  test.runIf(inProcess)(
    'project.conflicts diffs no file and starts no process when tasks change disjoint paths',
    async () => {
      const { project, create } = await openTestProject(Repo.create(FILES));
      for (const [i, path] of Object.keys(FILES).entries()) editLine((await create(`t${i}`)).repo, path, 1, '#');
      expect(await traceCalls(() => project.conflicts())).toMatchObject({
        result: [],
        filesDiffed: 0,
        processesStarted: 0,
      });
    },
  );

  test('conflicts rejects an invalid `with`, an unborn branch and unrelated histories', async () => {
    const { task, repo } = await (await openTestProject(Repo.create(FILES))).create();
    await expectCode(task.conflicts({ with: task.path }), 'invalid_argument', 'must be a worktree');
    await expectCode(task.conflicts({ with: await openWorktree(Repo.create().dir) }), 'invalid_argument', 'another');
    repo.git('checkout', '--orphan', 'apart');
    await expectCode(task.conflicts(), 'not_found', 'no commit');
    repo.commit();
    await expectCode(task.conflicts(), 'invalid_argument', 'unrelated histories');
  });

  test('conflicts rejects with git_failed and names the required version when git merge-tree is too old', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    main.move('a.txt', 'z.txt').commit();
    editLine(repo, 'a.txt', 1);
    const oldGitBinDirectory = new Repo().write({
      git: createShellScript(`case "$*" in *merge-tree*) exit 129;; esac; exec '${GIT}' "$@"`),
    });
    vi.stubEnv('PATH', `${oldGitBinDirectory.dir}:${process.env.PATH}`);
    await expectCode(task.conflicts(), 'git_failed', 'git 2.38');
  });
});
