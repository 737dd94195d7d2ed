// Every entry point first recovers an interrupted operation.
import * as fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { openWorkingTree } from '../../src/backends/select.js';
import { withStateLock } from '../../src/git/locks.js';
import * as taskdiff from '../../src/index.js';
import { commitAll } from '../../src/operations/commit/commit-all.js';
import { getTaskKey } from '../../src/storage/journal.js';
import { waitForBackgroundWork } from '../../src/util/background.js';
import { runCall } from '../../src/util/call.js';
import { CAN_REPLACE_BUILT_INS } from '../support/host.js';
import { forEachEngine } from '../support/implementations.js';
import { editLine, FILES, readCheckoutState } from '../support/landing.js';
import { runKilled, runNode, UNPRIVILEGED } from '../support/node-process.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { getSweepSeed, iterateSteps, SWEEP } from '../support/sweep.js';
import { expectFsckClean, listBranches } from '../support/tasks.js';

const listLocksAndJournals = (main) =>
  fs.readdirSync(main.path('.git'), { recursive: true }).filter((path) => /\.(lock|journal|intent)$/.test(path));

/** Runs `statement` on the task `one` in a process that is killed before it renames a file to a matching path. */
async function killBeforeRename(main, pattern, statement, engine = 'auto') {
  const program = `const fs = (await import('node:fs')).default;
    for (const [owner, name] of [[fs, 'renameSync'], [fs.promises, 'rename']]) {
      const rename = owner[name];
      owner[name] = (from, to) => ${pattern}.test(to) ? process.kill(process.pid, 'SIGKILL') : rename(from, to);
    }
    (await import('node:module')).syncBuiltinESMExports();
    t.configure({ engine: '${engine}' });
    const project = await t.openProject(args[0]);
    const [task] = await project.tasks();
    await ${statement};`;
  await expect(runNode(program, [main.dir])).rejects.toMatchObject({ signal: 'SIGKILL' });
}

/** Leaves the task with the base's `a.txt` and without `b.txt`. */
async function killUpdate(engine?) {
  const context = await openTestProject(Repo.create(FILES));
  const { task, repo } = await context.create();
  const before = readCheckoutState(repo);
  editLine(editLine(context.main, 'a.txt', 1), 'b.txt', 1).commit();
  await killBeforeRename(context.main, /b\.txt$/, 'task.update()', engine);
  expect(repo.has('b.txt')).toBe(false);
  return { ...context, task, repo, before };
}

const holdLock = (main, name, callback) =>
  runCall('test', main.dir, {}, async (call) =>
    withStateLock(call, await openWorkingTree(call, main.dir), name, callback),
  );

describe.runIf(CAN_REPLACE_BUILT_INS)('after a kill', () => {
  forEachEngine(({ native }) => {
    const engine = native ? 'auto' : 'git';

    test('autosaveCommit and commit do not commit a half-written update', async () => {
      for (const commit of [
        async (path) => expect(await taskdiff.autosaveCommit(path, 'periodic')).toBe('nothing-to-do'),
        async (path) => expect(await (await taskdiff.openWorktree(path)).commit('work')).toBeNull(),
      ]) {
        const { repo, before, main } = await killUpdate(engine);
        await commit(repo.dir);
        expect([readCheckoutState(repo), listLocksAndJournals(main)]).toEqual([before, []]);
      }
    });

    test.for([
      ['rolls back a restore that was writing files', /b\.txt$/, false],
      ['completes a restore that was writing the index', /index$/, true],
    ])('the next call %s', async ([, pattern, isCompleted]) => {
      const { main, create } = await openTestProject(Repo.create(FILES));
      const { task, repo } = await create();
      const [{ commit }, restored] = [await task.checkpoint(), readCheckoutState(repo)];
      const before = readCheckoutState(editLine(editLine(repo, 'a.txt', 1).commit(), 'b.txt', 1));
      await killBeforeRename(main, pattern, `task.restore({ commit: '${commit}' }, { head: true })`, engine);
      await create('two');
      expect([readCheckoutState(repo), listLocksAndJournals(main)]).toEqual([isCompleted ? restored : before, []]);
    });

    test('status() releases the index.lock of a commit', async () => {
      const { main, create } = await openTestProject(Repo.create(FILES));
      const { task, repo } = await create();
      editLine(repo, 'a.txt', 1);
      await killBeforeRename(main, /index$/, `task.commit('work')`, engine);
      expect(listLocksAndJournals(main)).toEqual(['worktrees/one/index.lock']);
      await task.status();
      expect(listLocksAndJournals(main)).toEqual([]);
    });
  });

  test('a commit that has passed recovery is refused while files are half written', async () => {
    const { repo } = await killUpdate();
    const commit = runCall('test', repo.dir, {}, async (call) =>
      commitAll(call, await openWorkingTree(call, repo.dir), { message: 'work' }),
    );
    await expectCode(commit, 'in_progress', 'only some of its files');
  });

  test('an in-place workspace call recovers, and a hermetic one does not trust the journal', async () => {
    const { repo, before } = await killUpdate();
    expect([await taskdiff.captureFastPathBaseline(repo.dir), repo.has('b.txt')]).toEqual([undefined, false]);
    expect(await taskdiff.captureInPlaceBaseline(repo.dir)).toBe(before.head);
  });

  test('worktreeSizeBytes restores a quarantined worktree', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES));
    const { repo } = await create();
    const size = await taskdiff.worktreeSizeBytes(editLine(repo, 'a.txt', 1).dir);
    await killBeforeRename(main, /taskdiff-trash/, 'task.remove()');
    if (repo.has()) fs.renameSync(repo.dir, repo.path(`../.taskdiff-aside-${getTaskKey(repo.dir)}`));
    expect(await taskdiff.worktreeSizeBytes(repo.dir)).toBe(size);
  });

  test('a read does not wait for a lock that recovery needs, and a later read recovers', async () => {
    const { main, task, repo, before, warnings } = await killUpdate();
    await holdLock(main, getTaskKey(repo.dir), () => task.status());
    expect(repo.has('b.txt')).toBe(false);
    await task.counts();
    expect([readCheckoutState(repo), warnings]).toEqual([before, []]);
  });

  test('a read succeeds in a repository that it cannot write to', async () => {
    const { main, repo } = await killUpdate();
    fs.chmodSync(main.path('.git/taskdiff'), 0o555);
    const program = `console.log((await (await t.openWorktree(args[0])).counts()).files);`;
    const output = await runNode(program, [repo.dir], UNPRIVILEGED);
    fs.chmodSync(main.path('.git/taskdiff'), 0o755);
    expect(output).toEqual({ stdout: '2\n', stderr: '' });
  });

  test('a call on a task restores the worktree that a removal of 0.3.0 had quarantined', async () => {
    const { main, create } = await openTestProject(Repo.create(FILES));
    const { task, repo } = await create();
    editLine(repo, 'a.txt', 1);
    await killBeforeRename(main, /taskdiff-trash/, 'task.remove()');
    fs.renameSync(repo.dir, repo.path(`../.taskdiff-aside-${getTaskKey(repo.dir)}`));
    expect([(await task.counts()).files, listLocksAndJournals(main)]).toEqual([1, []]);
  });

  test('a recover of an earlier save is rolled back without a new save', async () => {
    const { main, project, create, ids } = await openTestProject(Repo.create(FILES));
    for (const line of [1, 2]) {
      const { task, repo } = await create();
      editLine(repo, 'a.txt', line).commit();
      await task.remove();
    }
    const recoveries = await project.recoveries();
    const statement = `project.recover('one', { commit: '${recoveries[0].earlier[0]}' })`;
    await killBeforeRename(main, /index$/, statement);
    expect([await project.recoveries(), await ids(), listBranches(main)]).toEqual([recoveries, [], ['main']]);
  });

  const NEXT_CALLS = [
    ({ main }) => taskdiff.openProject(main.dir),
    ({ main }) => taskdiff.openWorktree(main.dir),
    ({ main }) => taskdiff.listWorktrees(main.dir),
    ({ main }) => taskdiff.resolveBaseRef(main.dir, 'main'),
    ({ main }) => taskdiff.explain(main.dir),
    ({ project }) => project.tasks(),
    ({ project }) => project.conflicts(),
    ({ project }) => project.create('other'),
    ({ project }) => project.prune({ keep: [], landed: true, dryRun: true }),
    ({ task }) => task.inspect(),
    ({ task }) => task.counts(),
    ({ task }) => task.status(),
    ({ task }) => task.checkpoint(),
    ({ task }) => task.commit('work'),
    ({ task }) => task.watch().then((watch) => watch.close()),
    ({ task }) => taskdiff.autosaveCommit(task.path, 'periodic'),
    ({ task }) => taskdiff.collectChanges(task.path, 'main'),
  ];

  /** Each returns the files that must survive. git tells a user to delete a stale `index.lock`. */
  const USER_ACTIONS = [
    () => ({}),
    () => ({}),
    (main, step) => (main.write({ mine: `${step}\n` }), { mine: `${step}\n` }),
    (main, step) => {
      main.write({ '.git/index.lock': null, mine: `${step}\n` }).git('add', 'mine');
      return { mine: `${step}\n` };
    },
  ];

  const readFiles = (repo) => ['a.txt', 'b.txt', 'src/c.txt'].map((path) => repo.read(path).split('\n')[0]).join();

  /** The arguments, and the first lines of the task's and the main checkout's files once the operation is complete. */
  const OPERATIONS = {
    land: { getArgs: () => [], task: 'committed,base,pending', main: 'committed,base,pending' },
    update: { getArgs: () => [], task: 'committed,base,pending' },
    restore: { getArgs: (checkpoint) => [checkpoint, { head: true }], task: 'a 1,b 1,c 1' },
    commit: { getArgs: () => ['work'] },
    remove: { getArgs: () => [] },
  };

  test.for(Object.keys(OPERATIONS))('of %s at any step, any call recovers', SWEEP, async (name) => {
    for (const step of iterateSteps()) {
      const { main, project, create, warnings, ids } = await openTestProject(Repo.create(FILES));
      const { task, repo } = await create();
      const args = OPERATIONS[name].getArgs(await task.checkpoint());
      editLine(editLine(repo, 'a.txt', 1, 'committed').commit(), 'src/c.txt', 1, 'pending');
      editLine(main, 'b.txt', 1, 'base').commit();
      const before = { task: readFiles(repo), main: readFiles(main) };
      if (!runKilled({ step, use: 'auto', project: main.dir, task: 'one', name, args }))
        return expect(step).toBeGreaterThan(5);

      const seed = getSweepSeed(step);
      const nextCall = NEXT_CALLS[seed % NEXT_CALLS.length];
      const userFiles = USER_ACTIONS[(seed >>> 8) % USER_ACTIONS.length](main, step);
      const label = `step ${step}, then ${nextCall}`;
      await nextCall({ main, project, task }).catch((error) =>
        expect([name, error.code], label).toEqual(['remove', 'not_found']),
      );
      await waitForBackgroundWork();
      expect([listLocksAndJournals(main), warnings], label).toEqual([[], []]);
      if (!repo.has()) {
        expect([await ids(), listBranches(main)].flat().join(), label).not.toContain('one');
        await project.recover('one');
      }
      const after = { ...before, ...OPERATIONS[name] };
      expect([before, { task: after.task, main: after.main }], label).toContainEqual({
        task: readFiles(repo),
        main: readFiles(main),
      });
      expect(main.git('diff', 'HEAD', '--name-only', '--', ':!mine'), label).toBe('');
      expect(repo.git('log', '--diff-filter=D', '--format=%s'), label).toBe('');
      for (const [path, content] of Object.entries(userFiles)) expect(main.read(path), label).toBe(content);
      expectFsckClean(main);
    }
  });
});

test('the .intent file of a removal that 0.3.0 began is converted and recovered', async () => {
  const { main, project, create } = await openTestProject(Repo.create(FILES));
  const { repo } = await create();
  const before = readCheckoutState(editLine(repo, 'a.txt', 1));
  const key = getTaskKey(repo.dir);
  const intent = { action: 'remove', path: repo.dir, branch: 'task/one', saved: { at: 1, commit: repo.id() } };
  main.write({ [`.git/taskdiff/${key}.intent`]: JSON.stringify(intent) });
  fs.renameSync(repo.dir, repo.path(`../.taskdiff-aside-${key}`));
  await project.tasks();
  expect([readCheckoutState(repo), listLocksAndJournals(main)]).toEqual([before, []]);
});

test('an exception that is neither git’s nor the file system’s is internal, with its cause', async () => {
  const { create } = await openTestProject();
  const { task } = await create();
  const cause = new TypeError('a bug');
  const point = {
    get commit() {
      if (++this.readCount > 1) throw cause;
      return 'HEAD';
    },
    readCount: 0,
  };
  expect((await expectCode(task.counts({ from: point }), 'internal', 'a bug')).cause).toBe(cause);
});
