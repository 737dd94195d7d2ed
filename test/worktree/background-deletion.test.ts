// `remove` settles before the files are deleted. Each is first compared with the recovery, or with HEAD.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { runJsonCommand, waitUntil } from '../support/command-line.js';
import { mountFileSystem } from '../support/file-systems.js';
import { CAN_REPLACE_BUILT_INS, IS_LINUX } from '../support/host.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { runCalls, runKilled, runNode, UNPRIVILEGED } from '../support/node-process.js';
import { findPendingFiles, listSiblings } from '../support/pending-deletion.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { iterateSteps, SWEEP } from '../support/sweep.js';
import {
  collectGarbage,
  countLinkedWorktrees,
  createFlatProject,
  ID,
  listBranches,
  listLeftoverFiles,
  readFileStates,
} from '../support/tasks.js';

const FILES = { '.gitignore': '*.log\n', a: 'aaaa\n', 'd/b': 'bbbb\n', 'd/e/link': { link: '../b' } };
const TMPFS = ['mount', '-t', 'tmpfs', '-o', 'size=1m', 'tmpfs'];
/** On tmpfs, a write to a page that was first read changes no timestamp. */
const MAPPED_WRITE_SCRIPT = `import mmap, sys
with open(sys.argv[1], 'r+b') as file, mmap.mmap(file.fileno(), 0) as mapping: mapping[0] = mapping[0] - 32`;

/** Removes the task in a process that is killed once `remove` has settled. */
const removeAndKill = (main, task) =>
  expect(
    runNode(
      `await (await (await t.openProject(args[0])).task(args[1])).remove(); process.kill(process.pid, 'SIGKILL');`,
      [main.dir, task.id],
    ),
  ).rejects.toMatchObject({ signal: 'SIGKILL' });

forEachEngine((implementation) => {
  test('remove() settles with the path and the branch gone, and flushRemovals() with the files deleted', async () => {
    const { main, project, create, warnings } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    repo.write({ a: 'edited\n', 'd/new': 'new\n', 'node_modules/x.log': '', 'd/x.log': 'log\n' });
    await task.remove();
    expect(findPendingFiles(task).read('d/b')).toBe('bbbb\n');
    expect([repo.has(), listBranches(main), countLinkedWorktrees(main)]).toEqual([false, ['main'], 0]);
    const { filesRead, processesStarted } = await traceCalls(() => project.flushRemovals());
    if (implementation.native) expect({ filesRead, processesStarted }).toEqual({ filesRead: 5, processesStarted: 0 });
    expect([listSiblings(task), listLeftoverFiles(main), warnings]).toEqual([[], [], []]);
    expect(await project.recoveries()).toMatchObject([{ earlier: [] }]);
  });

  test.runIf(IS_LINUX).for([false, true])(
    'recover() restores a write through a memory mapping, after saved: %s',
    async (saved, { skip }) => {
      const main = new Repo(mountFileSystem(skip, TMPFS, 'tmpfs')).write({ 'repository/a': '' }).at('repository');
      main.git('init');
      const { project, create, warnings } = await openTestProject(main.write(FILES).commit());
      const { task, repo } = await create();
      fs.utimesSync(repo.path('d/b'), 1, 1);
      repo.git('update-index', '--refresh');
      execFileSync('python3', ['-c', MAPPED_WRITE_SCRIPT, repo.path('d/b')]);
      skip(repo.git('status', '--porcelain') !== '', 'this kernel updates the timestamps');
      if (saved) repo.write({ a: 'staged\n', 'x.log': 'log\n' }).git('add', 'a');
      const before = readFileStates(repo);
      expect(await task.remove()).toMatchObject({ saved });
      expect(await project.recover('one')).toMatchObject({ base: 'main', branch: task.branch });
      expect([readFileStates(repo), repo.git('branch', '--show-current'), warnings]).toEqual([before, task.branch, []]);
      expect(repo.git('status', '--porcelain')).toBe(`${saved ? 'M  a\n' : ''} M d/b`);
    },
  );

  test('a clean checkout with converted line endings and a filter leaves no recovery', async () => {
    const main = Repo.create({
      ...FILES,
      '.gitattributes': 'a text eol=crlf\n',
      'd/.gitattributes': 'b filter=case\n',
    });
    main.config({ 'filter.case.clean': 'tr A-Z a-z', 'filter.case.smudge': 'tr a-z A-Z' });
    const { project, create, warnings } = await openTestProject(main);
    const { task, repo } = await create();
    expect([repo.read('a'), repo.read('d/b')]).toEqual(['aaaa\r\n', 'BBBB\n']);
    await task.remove();
    await project.flushRemovals();
    expect([await project.recoveries(), listSiblings(task), warnings]).toEqual([[], [], []]);
  });

  test('the next call resumes a killed deletion, after a gc and with a new task of the same id', async () => {
    const { main, project, create, warnings } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    main.git('branch', 'retaining', repo.write({ committed: 'x\n' }).commit().id());
    await removeAndKill(main, task);
    const pending = findPendingFiles(task).write({ 'd/late': 'late\n', 'late.log': 'log\n' });
    main.git('branch', '-D', 'retaining');
    collectGarbage(main);
    const successor = await create();
    await waitUntil(() => expect(pending.has()).toBe(false));
    expect(successor.repo.git('status', '--porcelain', '--ignored')).toBe('');
    await successor.task.remove();
    await project.recover('one');
    expect([repo.read('committed'), repo.git('status', '--porcelain', '--ignored'), warnings]).toEqual([
      'x\n',
      '?? d/late\n!! late.log',
      [],
    ]);
  });

  test("a submodule's files are compared with its HEAD, and deleted", async () => {
    const main = Repo.create();
    main.git('submodule', 'add', Repo.create({ ...FILES, '.gitattributes': 'b text eol=crlf\n' }).dir, 'sub');
    const { project, create, warnings } = await openTestProject(main.commit());
    const { task } = await create();
    await task.remove();
    findPendingFiles(task).write({ 'sub/node_modules/x.log': 'log\n' });
    await project.flushRemovals();
    expect([await project.recoveries(), listLeftoverFiles(main), listSiblings(task), warnings]).toEqual([
      [],
      [],
      [],
      [],
    ]);
  });

  test('a file that cannot be read is kept, and a warning names its directory', async () => {
    const { create, main, at } = createFlatProject(FILES);
    const task = await create();
    const body = `await calls.removeWorktree(...args);
      const fs = process.getBuiltinModule('node:fs');
      const parent = args[1].replace(/[^/]+$/, '');
      fs.chmodSync(parent + fs.readdirSync(parent).find((name) => name.startsWith('.taskdiff-deleting-')) + '/d/b', 0);
      await calls.flushRemovals(args[0]);`;
    const { warnings } = await runCalls(implementation, body, [main.dir, task.dir], UNPRIVILEGED);
    const found = at(`${ID}-found-1`);
    expect(warnings).toEqual([expect.stringContaining(found.dir)]);
    fs.chmodSync(found.path('d/b'), 0o644);
    expect([found.read('d/b'), found.has('a')]).toEqual(['bbbb\n', false]);
  });

  test.each(['ignored', 'snapshots/objects'])(
    'an unwritable store of %s fails the call and deletes nothing',
    async (store) => {
      const { create, remove, main } = createFlatProject(FILES);
      await remove((await create()).write({ a: 'first\n', 'x.log': 'first\n' }));
      const task = (await create()).write({ a: 'second\n', 'x.log': 'second\n' });
      const before = readFileStates(task);
      const setModes = (mode) => execFileSync('chmod', ['-R', mode, main.path(`.git/taskdiff/${store}`)]);
      setModes('u-w');
      const body = 'await calls.removeWorktree(...args)';
      const { warnings } = await runCalls(implementation, body, [main.dir, task.dir], UNPRIVILEGED);
      setModes('u+w');
      expect([warnings, readFileStates(task)]).toEqual([[expect.stringContaining('could not be saved')], before]);
    },
  );

  test('across mounts, ignored files are copied, and a full store fails the call and deletes nothing', async ({
    skip,
  }) => {
    const main = new Repo(mountFileSystem(skip, TMPFS, 'tmpfs'));
    main.git('init');
    const { project, create, warnings } = await openTestProject(main.write(FILES).commit(), {
      worktreesDir: new Repo().dir,
    });
    const { task, repo } = await create();
    repo.write({ 'd/small.log': 'log\n', 'link.log': { link: 'a' } });
    const before = readFileStates(repo);
    repo.write({ 'large.log': Buffer.alloc(2 * 1024 * 1024, 1) });
    await expectCode(task.remove(), 'unsaved_work', 'ENOSPC');
    expect([repo.has('large.log'), fs.readdirSync(main.path('.git/taskdiff/ignored'))]).toEqual([true, []]);
    expect(readFileStates(repo.write({ 'large.log': null }))).toEqual(before);
    await task.remove();
    await project.recover('one');
    expect([readFileStates(repo), listSiblings(task), warnings]).toEqual([before, ['one'], []]);
    expect(await project.recoveries()).toMatchObject([{ earlier: [] }]);
  });
});

test.runIf(CAN_REPLACE_BUILT_INS)('a late write is saved after a kill during the deletion', SWEEP, async () => {
  const { main, project, create, warnings } = await openTestProject(Repo.create(FILES));
  for (const index of iterateSteps()) {
    // Each step starts two processes, so only every seventh runs.
    const step = index * 7;
    const { task, repo } = await create();
    repo.write({ a: `${step}\n`, 'early.log': 'early\n' }).git('add', 'a');
    await removeAndKill(main, task);
    findPendingFiles(task).write({ 'd/b': 'late\n', 'late.log': 'late\n' });
    const wasKilled = runKilled({ step, use: 'auto', name: 'flushRemovals', args: [main.dir] });
    await project.recover('one');
    expect([repo.git('status', '--porcelain', '--ignored'), repo.id(), warnings], `step ${step}`).toEqual([
      'M  a\n M d/b\n!! early.log\n!! late.log',
      main.id(),
      [],
    ]);
    await task.remove({ discardWork: true });
    await project.flushRemovals();
    expect([listSiblings(task), listLeftoverFiles(main)], `step ${step}`).toEqual([[], []]);
    if (!wasKilled) return expect(index).toBeGreaterThan(5);
  }
});

test('a process deletes the files before it exits, and the command hands them to a detached process', async () => {
  const { main, create } = await openTestProject(Repo.create(FILES));
  const { task } = await create();
  await runNode(`await (await (await t.openProject(args[0])).task('one')).remove();`, [main.dir]);
  expect([listSiblings(task), listLeftoverFiles(main)]).toEqual([[], []]);
  await create();
  expect(runJsonCommand(main, 'remove', 'one')).toBe('removed one\n');
  await waitUntil(() => expect([listSiblings(task), listLeftoverFiles(main)]).toEqual([[], []]));
  await removeAndKill(main, (await create()).task);
  expect(runJsonCommand(main, 'flush-removals')).toBe('');
  expect([listSiblings(task), listLeftoverFiles(main)]).toEqual([[], []]);
});

test('consecutive removals leave at most 8 deletions pending', async () => {
  const { main, create } = await openTestProject(Repo.create(FILES));
  for (let index = 0; index < 12; index++) await create(`task-${index}`);
  // With the background suspended, as in the command, only the bound makes a deletion run.
  const { removed } = runJsonCommand(main, 'prune', '--all', '--json');
  const pending = fs.readdirSync(main.path('.git/taskdiff')).filter((name) => /^deletion-.*\.journal$/.test(name));
  expect([removed.length, pending.length <= 8]).toEqual([12, true]);
  await waitUntil(() => expect(listLeftoverFiles(main)).toEqual([]));
});
