// The periodic full scans of watched worktrees, with the interval reduced to a few milliseconds.
import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { WatchedRoots } from '../../src/backends/native/watched-roots.js';
import { openWorktree, worktreeDiffStat, worktreeShortstat } from '../../src/index.js';
import { USES_LINUX_CALLS } from '../support/host.js';
import { traceCalls } from '../support/implementations.js';
import { readGitResults } from '../support/oracle.js';
import { generateLines, Repo, waitForClockTick } from '../support/repo.js';
import { countInotifyInstances, startWatch } from '../support/watching.js';

const TIMEOUT_MS = 20_000;
const FILES = { 'a/one': generateLines(3), 'b/two': generateLines(3), three: generateLines(3) };

const setScanInterval = (intervalMs) =>
  vi.spyOn(WatchedRoots.prototype, 'getFullScanInterval').mockReturnValue(intervalMs);

/** Records the latest event of `watch`, and resolves after the first event. */
async function subscribeToWatch(watch) {
  const subscription = { latest: undefined };
  void (async () => {
    for await (const event of watch) subscription.latest = event;
  })();
  await vi.waitFor(() => expect(subscription.latest).toBeDefined(), TIMEOUT_MS);
  return subscription;
}

const waitForGitCounts = (subscription, repo) => {
  const { counts } = readGitResults(repo, 'main');
  expect(counts).not.toEqual({ adds: 0, dels: 0, files: 0 });
  return vi.waitFor(() => expect(subscription.latest).toEqual(counts), TIMEOUT_MS);
};

/**
 * Appends `text` to `path` through a temporary hard link: no inotify event in the worktree, and the same link
 * count.
 */
function appendWithoutEvent(repo, path, text = 'more\n') {
  const link = new Repo().path('link');
  fs.linkSync(repo.path(path), link);
  fs.appendFileSync(link, text);
  fs.unlinkSync(link);
}

/** Waits for an interval in which `fileCount` files were statted several times each, and no watch was refreshed. */
const waitUntilIdle = (fileCount) =>
  vi.waitFor(async () => {
    const { calls, filesStatted } = await traceCalls(() => sleep(600));
    expect([...new Set(calls.map((call) => call.name))]).toEqual(['watch.scan']);
    expect(filesStatted).toBeGreaterThan(3 * fileCount);
  }, TIMEOUT_MS);

describe.runIf(USES_LINUX_CALLS)('the periodic full scan', () => {
  beforeEach(() => void setScanInterval(50));

  test('refreshes only the watch whose worktree changed', async () => {
    const repos = [Repo.task(FILES), Repo.task(FILES).write({ new: 'x\n', three: 'edited\n' }), Repo.task(FILES)];
    const subscriptions = [];
    for (const repo of repos) subscriptions.push(await subscribeToWatch(await startWatch(repo)));
    await waitUntilIdle(10);

    const { calls } = await traceCalls(() => {
      appendWithoutEvent(repos[1], 'a/one');
      return waitForGitCounts(subscriptions[1], repos[1]);
    });
    const refreshedPaths = calls.filter((call) => call.name === 'watchWorktree').map((call) => call.path);
    expect([...new Set(refreshedPaths)]).toEqual([repos[1].dir]);
    await waitUntilIdle(10);
  });

  test('notifies each watch of one worktree, and then all of them become idle', async () => {
    const repo = Repo.task(FILES);
    const subscriptions = [
      await subscribeToWatch(await startWatch(repo)),
      await subscribeToWatch(await startWatch(repo)),
    ];
    appendWithoutEvent(repo, 'b/two');
    for (const subscription of subscriptions) await waitForGitCounts(subscription, repo);
    await waitUntilIdle(3);
  });

  test('emits a change that another call detected first', async () => {
    setScanInterval(1000);
    const repo = Repo.task(FILES);
    await waitForClockTick();
    const subscription = await subscribeToWatch(await startWatch(repo));
    appendWithoutEvent(repo, 'a/one');
    await waitForClockTick();
    // After the second call, the file's stat data is no longer racy.
    for (let i = 0; i < 2; i++) expect(await worktreeDiffStat(repo.dir, 'main')).toContain('a/one');
    await waitForGitCounts(subscription, repo);
  });

  test('emits each change while other calls poll the worktree', async () => {
    setScanInterval(5);
    const repo = Repo.task(FILES);
    const subscription = await subscribeToWatch(await startWatch(repo));
    const pollController = new AbortController();
    const polls = [worktreeShortstat, worktreeShortstat, worktreeShortstat].map(async (poll) => {
      while (!pollController.signal.aborted) await poll(repo.dir, 'main');
    });
    onTestFinished(() => (pollController.abort(), Promise.all(polls)));
    for (const path of [...Object.keys(FILES), ...Object.keys(FILES)]) {
      appendWithoutEvent(repo, path);
      await waitForGitCounts(subscription, repo);
    }
  });

  test('detects changes to the global config and to the ignore and attributes files that it names', async () => {
    const home = new Repo().write({ config: '', ignore: 'x\n', attributes: '' });
    const repos = [0, 1].map(() => Repo.task(FILES).write({ x: '1\n', y: '1\n2\n', z: '1\n2\n3\n4\n' }));
    vi.stubEnv('GIT_CONFIG_GLOBAL', home.path('config'));
    const subscriptions = [
      await subscribeToWatch(await startWatch(repos[0])),
      await subscribeToWatch(await startWatch(repos[1])),
    ];
    const steps = [
      { config: `[core]\nexcludesFile = ${home.path('ignore')}\nattributesFile = ${home.path('attributes')}\n` },
      { ignore: 'y\n' },
      { attributes: 'z binary\n' },
    ];
    const adds = [];
    for (const files of steps) {
      await waitUntilIdle(10);
      home.write(files);
      for (const i of [0, 1]) await waitForGitCounts(subscriptions[i], repos[i]);
      adds.push(subscriptions[0].latest.adds);
    }
    expect(adds).toEqual([6, 5, 1]);
  });

  test('detects that a symlinked root points to another worktree', async () => {
    const [first, second, links] = [Repo.task(FILES), Repo.task(FILES).write({ new: 'x\n' }), new Repo()];
    fs.symlinkSync(first.dir, links.path('current'));
    const subscription = await subscribeToWatch(await startWatch(links.at('current')));
    await waitUntilIdle(3);
    fs.symlinkSync(second.dir, links.path('next'));
    links.move('next', 'current');
    await waitForGitCounts(subscription, second);
  });

  test('emits a new version for new content with the same counts', async () => {
    const repo = Repo.task(FILES).write({ new: 'x' });
    const watch = await (await openWorktree(repo.dir, { base: 'main' })).watch();
    onTestFinished(watch.close);
    const subscription = await subscribeToWatch(watch);
    const { stat, version } = subscription.latest;
    await waitUntilIdle(4);
    appendWithoutEvent(repo, 'new', 'y');
    await vi.waitFor(() => expect(subscription.latest.version).not.toBe(version), TIMEOUT_MS);
    expect(subscription.latest.stat).toEqual(stat);
  });

  test('stops when the last watch closes, and leaks no inotify watch of those closed during a scan', async () => {
    setScanInterval(1);
    const repos = [0, 1, 2, 3].map(() => Repo.task(FILES));
    for (let round = 0; round < 10; round++) {
      const watches = await Promise.all(repos.map((repo) => startWatch(repo)));
      await Promise.all(watches.map(subscribeToWatch));
      await Promise.all(watches.map((watch) => watch.close()));
      await vi.waitFor(() => expect(countInotifyInstances()).toEqual([0]), TIMEOUT_MS);
    }
    expect((await traceCalls(() => sleep(100))).calls).toEqual([]);
  });
});
