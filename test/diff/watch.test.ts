import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect, test, vi } from 'vitest';
import { WatchedRoots } from '../../src/backends/native/watched-roots.js';
import { Random } from '../../bench/random.js';
import {
  autosaveCommit,
  collectChanges,
  releaseCaches,
  watchWorktree,
  worktreeDiff,
  worktreeShortstat,
} from '../../src/index.js';
import { USES_LINUX_CALLS } from '../support/host.js';
import { forEachImplementation, traceCalls } from '../support/implementations.js';
import { runNode } from '../support/node-process.js';
import { readGitResults } from '../support/oracle.js';
import { createRandomEditor, getSeeds } from '../support/random-edits.js';
import { generateLines, Repo, waitForClockTick, makeTemporaryDirectory } from '../support/repo.js';
import { countInotifyInstances, startWatch } from '../support/watching.js';

const FILES = Object.fromEntries(
  Array.from({ length: 100 }, (_, i) => [`d${i % 10}/f${i}`, generateLines(3, `file ${i}`)]),
);
const traceShortstat = (repo) => traceCalls(() => worktreeShortstat(repo.dir, 'main'));

/**
 * Suspends this process, overflows the inotify queue with events in `overflowRepo`, runs `finalCommand`, and
 * resumes.
 */
function overflowEventQueue(overflowRepo, finalCommand = 'true') {
  const count = Number(fs.readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'));
  const overflowScript = `i=0; while [ $i -lt ${count / 2 + 9} ]; do : >> one; : >> two; i=$((i+1)); done`;
  // Under load the signal takes effect late, and until then the watcher's thread empties the queue.
  const waitForStop = `while grep -h ^State: /proc/${process.pid}/task/*/status | grep -qv stopped; do sleep 0.01; done`;
  const suspendProcess = `kill -STOP ${process.pid}; trap 'kill -CONT ${process.pid}' EXIT; ${waitForStop}`;
  execFileSync('sh', ['-c', `${suspendProcess}; ${overflowScript}; ${finalCommand}`], { cwd: overflowRepo.dir });
}

forEachImplementation(() => {
  test('the watch yields the initial counts, and new counts after an edit, a commit, a base update and a checkout', async () => {
    const main = Repo.create();
    const task = main.addWorktree('cez/task');
    const changes = (await startWatch(task, { taskBranch: 'cez/task' }))[Symbol.asyncIterator]();
    const waitForCountsAfter = async (change, expected) => {
      let next = changes.next();
      await waitForClockTick();
      change();
      while (JSON.stringify((await next).value) !== JSON.stringify(expected)) next = changes.next();
    };
    expect((await changes.next()).value).toEqual({ adds: 0, dels: 0, files: 0 });
    await waitForCountsAfter(() => task.write({ 'new/deep/file': generateLines(2) }), { adds: 2, dels: 0, files: 1 });
    await waitForCountsAfter(() => task.write({ 'new/deep/file': generateLines(3) }), { adds: 3, dels: 0, files: 1 });
    await waitForCountsAfter(() => task.commit(), { adds: 3, dels: 0, files: 1 });
    await waitForCountsAfter(() => main.git('update-ref', 'refs/remotes/origin/main', task.id()), {
      adds: 0,
      dels: 0,
      files: 0,
    });
    await waitForCountsAfter(() => task.git('checkout', '-b', 'other'), {
      adds: 0,
      dels: 0,
      files: 0,
      repointed: true,
    });
  }, 20_000);

  test('close, dispose and abort end the iteration; invalid input and a deleted worktree reject', async () => {
    const repo = Repo.task();
    const controller = new AbortController();
    for (const stopWatch of [
      (watch) => watch.close(),
      (watch) => watch[Symbol.asyncDispose](),
      () => controller.abort(),
    ]) {
      const watch = await startWatch(repo, { signal: controller.signal });
      const events = [];
      for await (const stat of watch) setTimeout(() => stopWatch(watch), events.push(stat));
      expect(events).toHaveLength(1);
    }
    await expect(watchWorktree(repo.dir, 'nope')).rejects.toThrow('unknown base');
    await expect(watchWorktree(makeTemporaryDirectory(), 'main')).rejects.toThrow('not a git repository');
    const iterateAndDeleteWorktree = async (watch) => {
      for await (const stat of watch) fs.rmSync(repo.dir, { recursive: true, force: stat !== null });
    };
    await expect(iterateAndDeleteWorktree(await startWatch(repo))).rejects.toThrow('no such directory');
  }, 20_000);
});

test.runIf(USES_LINUX_CALLS)(
  'under a watch, `worktreeShortstat` stats only changed directories and includes an edit immediately',
  async () => {
    const repo = Repo.task(FILES);
    await waitForClockTick();
    await startWatch(repo);
    await traceShortstat(repo);
    expect(await traceShortstat(repo)).toMatchObject({ filesStatted: 0 });
    for (let i = 1; i < 200; i++) {
      expect(await traceShortstat(repo.write({ 'd1/f1': generateLines(3 + i, 'file 1') }))).toMatchObject({
        result: { adds: i },
        filesStatted: 10,
      });
    }
    expect(await traceCalls(() => collectChanges(repo.dir, 'main'))).toMatchObject({
      result: { changes: { stat: { adds: 199 } } },
      filesStatted: expect.toSatisfy((count) => count <= 10),
    });
  },
);

test.runIf(USES_LINUX_CALLS)(
  '`worktreeDiff`, `autosaveCommit` and the next full scan detect a write through an external hard link',
  async () => {
    const repo = Repo.task(FILES);
    const outside = new Repo();
    await waitForClockTick();
    await startWatch(repo);
    await traceShortstat(repo);
    fs.linkSync(repo.path('d1/f1'), outside.path('link'));
    outside.write({ link: 'one\n' });
    expect((await traceShortstat(repo)).result.files).toBe(0);
    const now = performance.now();
    const clock = vi.spyOn(performance, 'now').mockReturnValue(now + 61_000);
    expect((await traceShortstat(repo)).result.files).toBe(1);
    clock.mockRestore();
    outside.write({ link: 'two\n' });
    expect(await worktreeDiff(repo.dir, 'main')).toContain('+two');
    outside.write({ link: 'three\n' });
    await autosaveCommit(repo.dir, 'periodic');
    expect(repo.git('show', 'HEAD:d1/f1')).toBe('three');
  },
);

test.runIf(USES_LINUX_CALLS)(
  'worktrees share one inotify instance, ignored directories use no watches, and `close` releases the watches',
  async () => {
    const repos = [1, 2, 3].map(() =>
      Repo.task({ '.gitignore': 'node_modules\n', 'd/a': 'a\n' }).write({ 'node_modules/x/y': 'y\n' }),
    );
    const watches = await Promise.all(repos.map((repo) => startWatch(repo)));
    expect(countInotifyInstances()).toEqual([6]);
    await releaseCaches();
    expect((await traceShortstat(repos[0].write({ 'd/a': 'b\n' }))).result.files).toBe(1);
    for (const watch of watches) await watch.close();
    expect(countInotifyInstances()).toEqual([0]);
  },
);

test.runIf(USES_LINUX_CALLS)(
  'at the watch limit, the directories without a watch are still scanned',
  async ({ skip }) => {
    const watchLimitWrapper = [
      'unshare',
      '--user',
      '--map-root-user',
      'sh',
      '-ec',
      'echo 3 > /proc/sys/user/max_inotify_watches; exec "$@"',
      'sh',
    ];
    skip(
      process.env.SANITIZER_PRELOAD !== undefined ||
        spawnSync(watchLimitWrapper[0], [...watchLimitWrapper.slice(1), 'true']).status !== 0,
      'this needs a user namespace',
    );
    const program = `const { appendFileSync } = await import('node:fs');
    const watch = await t.watchWorktree(args[0], 'main'); const changes = watch[Symbol.asyncIterator](); await changes.next();
    for (let i = 0; i < 10; i++) { appendFileSync(args[0] + '/d' + i + '/f' + i, 'x\\n'); console.log((await t.worktreeShortstat(args[0], 'main')).files); }
    console.log((await changes.next()).value.files); await watch.close();`;
    expect(
      (await runNode(program, [Repo.task(FILES).dir], watchLimitWrapper)).stdout.trim().split('\n').map(Number),
    ).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10]);
  },
);

test.runIf(USES_LINUX_CALLS)(
  '`worktreeShortstat` includes an edit whose event was lost in a queue overflow',
  async () => {
    const [repo, overflowRepo] = [Repo.task(FILES), Repo.task()];
    await waitForClockTick();
    await Promise.all([repo, overflowRepo].map((watched) => startWatch(watched)));
    await traceShortstat(repo);
    overflowEventQueue(overflowRepo, `echo x > '${repo.path('d1/f1')}'`);
    expect(await traceShortstat(repo)).toMatchObject({ result: { files: 1 }, filesStatted: 100 });
  },
);

test.each(getSeeds(4))(
  'under a watch, results equal git’s after each random step, seed %i',
  { tags: ['slow'] },
  async (seed) => {
    const random = new Random(seed);
    const [main, overflowRepo] = [Repo.create({}), Repo.task()];
    createRandomEditor(main, random).fill(15);
    const task = main.commit().addWorktree();
    await Promise.all([task, overflowRepo].map((watched) => startWatch(watched)));
    const editor = createRandomEditor(task, random);
    fs.utimesSync(task.gitPath('index'), 1, 1);
    const history = [];
    for (let i = 0; i < 50; i++) {
      if (random.nextBoolean(0.06) && USES_LINUX_CALLS) overflowEventQueue(overflowRepo);
      const indexCtimeMs = fs.statSync(task.gitPath('index')).ctimeMs;
      history.push(editor.step(0.15));
      // Make all entries racy, but only after git wrote the index, because a changed index widens the scan.
      if (fs.statSync(task.gitPath('index')).ctimeMs !== indexCtimeMs) fs.utimesSync(task.gitPath('index'), 1, 1);
      const counts = await worktreeShortstat(task.dir, 'main');
      const { changes } = await collectChanges(task.dir, 'main', { patchCap: Infinity });
      const expected = readGitResults(task, task.git('merge-base', 'main', 'HEAD'));
      expect([counts, changes.files.map((file) => file.patch).join('')], `${history}`).toEqual([
        expected.counts,
        expected.filePatches,
      ]);
    }
  },
);

test('`getFullScanInterval` increases with the watched file count, between a minimum and a maximum', () => {
  const roots = new WatchedRoots();
  const getIntervalForSize = (root, files) => (
    roots.addRoot(root),
    roots.setSize(root, files),
    roots.getFullScanInterval()
  );
  expect([getIntervalForSize('a', 100_000), getIntervalForSize('b', 400_000), getIntervalForSize('b', 9e6)]).toEqual([
    60_000, 200_200, 600_000,
  ]);
  expect([roots.releaseRoot('b'), roots.releaseRoot('b'), roots.getFullScanInterval()]).toEqual([false, true, 60_000]);
});
