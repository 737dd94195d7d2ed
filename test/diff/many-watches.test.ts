// Checks the work counters with more watches than any cache has capacity for.
import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { openWorkingTree } from '../../src/backends/select.js';
import { runCall } from '../../src/util/call.js';
import { RateLimiter } from '../../src/util/rate-limiter.js';
import { worktreeShortstat } from '../../src/index.js';
import { LruCache } from '../../src/util/lru-cache.js';
import { HAS_NODEGIT, USES_LINUX_CALLS } from '../support/host.js';
import { traceCalls } from '../support/implementations.js';
import { Repo, waitForClockTick } from '../support/repo.js';
import { countInotifyInstances, startWatch } from '../support/watching.js';

/** Writes `count` worktrees and their administrative directories directly, because running git for each is slow. */
function createWorktrees(main, count) {
  const worktreesDirectory = new Repo();
  const [commit, index] = [`${main.id()}\n`, fs.readFileSync(main.path('.git/index'))];
  return Array.from({ length: count }, (_, i) => {
    const gitDir = main.at(`.git/worktrees/t${i}`);
    const task = worktreesDirectory.at(`t${i}`).write({ '.git': `gitdir: ${gitDir.dir}\n`, file: 'x\n' });
    gitDir.write({
      HEAD: `ref: refs/heads/tasks/t${i}\n`,
      commondir: '../..\n',
      gitdir: `${task.path('.git')}\n`,
      index,
    });
    main.write({ [`.git/refs/heads/tasks/t${i}`]: commit });
    return task;
  });
}

/** Watches `tasks`, and returns a map from each task to its latest counts. */
async function watchTasks(tasks) {
  const latestCounts = new Map();
  for (const task of tasks) {
    const watch = await startWatch(task);
    void (async () => {
      for await (const stat of watch) latestCounts.set(task, stat);
    })();
  }
  await vi.waitFor(() => expect(latestCounts.size).toBe(tasks.length), 10_000);
  return latestCounts;
}

const traceScannedPaths = async (change) => {
  const { calls } = await traceCalls(async () => {
    await change();
    await sleep(300);
  });
  return [...new Set(calls.map((call) => call.path))];
};

test.runIf(USES_LINUX_CALLS && HAS_NODEGIT)(
  '1,100 idle watches run no scan and hold no descriptors, and an edit rescans only its worktree',
  async () => {
    const main = Repo.create({ file: 'x\n' });
    const tasks = createWorktrees(main, 1100);
    await waitForClockTick();
    const openTaskWorkingTree = ({ dir }) => runCall('test', dir, {}, (call) => openWorkingTree(call, dir));
    const firstWorkingTree = await openTaskWorkingTree(tasks[0]);
    const descriptorCount = fs.readdirSync('/proc/self/fd').length;
    const latestCounts = await watchTasks(tasks);

    expect((await traceScannedPaths(() => {})).length).toBe(0);
    expect(await openTaskWorkingTree(tasks[0])).toBe(firstWorkingTree);
    expect(await traceCalls(() => worktreeShortstat(tasks[0].dir, 'main'))).toMatchObject({ directoriesListed: 0 });
    expect(fs.readdirSync('/proc/self/fd').length - descriptorCount).toBeLessThan(10);
    // One inotify watch per worktree root, one per git directory, and a few shared ones.
    expect(countInotifyInstances()).toEqual([expect.toSatisfy((count) => count < 2 * tasks.length + 30)]);

    expect(await traceScannedPaths(() => tasks[7].write({ file: 'x\ny\n' }))).toEqual([tasks[7].dir]);
    await vi.waitFor(() => expect(latestCounts.get(tasks[7])).toEqual({ adds: 1, dels: 0, files: 1 }), 10_000);
  },
  120_000,
);

test.runIf(USES_LINUX_CALLS)(
  'a commit, a new branch or a new worktree rescans no other task, and a base update stats none of their files',
  async () => {
    const main = Repo.create({ file: 'x\n' });
    const tasks = createWorktrees(main, 20);
    await waitForClockTick();
    const latestCounts = await watchTasks(tasks);

    expect(await traceScannedPaths(() => tasks[3].write({ new: 'x\n' }).commit())).toEqual([tasks[3].dir]);
    const makeUnrelatedChanges = () => {
      main.git('branch', 'tasks/another');
      main.git('tag', 'v1');
      main.addWorktree('elsewhere');
      main.write({ staged: 'x\n' }).git('add', 'staged');
    };
    expect(await traceScannedPaths(makeUnrelatedChanges)).toEqual([]);

    const { calls } = await traceCalls(async () => {
      main.git('update-ref', 'refs/heads/main', tasks[3].id());
      await vi.waitFor(() => expect(latestCounts.get(tasks[3]).files).toBe(0), 10_000);
      await sleep(300);
    });
    expect(calls.filter((call) => call.path !== tasks[3].dir && call.counters.filesStatted > 0)).toEqual([]);
  },
);

test('`RateLimiter.acquireSlot` resolves one caller at a time and skips an aborted caller', async () => {
  const limiter = new RateLimiter(1);
  const controllers = [0, 1, 2].map(() => new AbortController());
  const acquiredIndexes = [];
  const acquisitions = controllers.map(({ signal }, i) =>
    limiter.acquireSlot(signal).then(() => acquiredIndexes.push(i)),
  );
  controllers[1].abort();
  await acquisitions[0];
  expect(acquiredIndexes).toEqual([0]);
  await Promise.allSettled(acquisitions);
  expect(acquiredIndexes).toEqual([0, 2]);
});

test('`LruCache` evicts a pinned entry only after it is unpinned', () => {
  const [pinned, evicted] = [new Set(['a']), []];
  const cache = new LruCache(
    2,
    (value) => evicted.push(value),
    (value) => pinned.has(value),
  );
  for (const key of 'abcd') cache.set(key, key);
  expect([cache.get('a'), evicted]).toEqual(['a', ['b']]);
  pinned.clear();
  cache.set('e', 'e');
  expect(evicted).toEqual(['b', 'c', 'a']);
});
