// Changes that the kernel does not report in the directory which they affect.
import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { WatchedRoots } from '../../src/backends/native/watched-roots.js';
import { worktreeShortstat } from '../../src/index.js';
import { forEachImplementation } from '../support/implementations.js';
import { readGitResults } from '../support/oracle.js';
import { generateLines, Repo, waitForClockTick } from '../support/repo.js';
import { startWatch } from '../support/watching.js';

/** Well below the interval of the periodic full scan, which would also detect the change. */
const TIMEOUT_MS = 20_000;

async function startWatchIterator(repo) {
  const changes = (await startWatch(repo))[Symbol.asyncIterator]();
  await changes.next();
  return changes;
}

forEachImplementation(() => {
  test.each([
    ['an old link', 'b/link', true],
    ['a new link', 'b/link', false],
    ['an old ignored link', 'b/link.log', true],
    ['a new ignored link', 'b/link.log', false],
  ])('a write through %s inside the tree is counted for both names', async (_, name, existsBeforeWatch) => {
    const repo = Repo.task({ '.gitignore': '*.log\n', 'a/file': generateLines(3), 'b/other': 'x\n' });
    const createHardLink = () => fs.linkSync(repo.path('a/file'), repo.path(name));
    if (existsBeforeWatch) createHardLink();
    await waitForClockTick();
    await startWatch(repo);
    await worktreeShortstat(repo.dir, 'main');
    if (!existsBeforeWatch) createHardLink();
    for (let i = 0; i < 3; i++) {
      fs.appendFileSync(repo.path(name), 'more\n');
      await waitForClockTick();
      expect(await worktreeShortstat(repo.dir, 'main')).toEqual(readGitResults(repo, 'main').counts);
      await worktreeShortstat(repo.dir, 'main');
    }
  });

  test(
    'the periodic full scan detects writes through external hard links, and the watch still emits ordinary edits',
    async () => {
      const intervalSpy = vi.spyOn(WatchedRoots.prototype, 'getFullScanInterval').mockReturnValue(100);
      const [repo, outside] = [Repo.task({ 'a/one': '1\n', 'b/two': '2\n', 'c/three': '3\n' }), new Repo()];
      await waitForClockTick();
      const changes = await startWatchIterator(repo);
      async function countFilesAfter(change) {
        const next = changes.next();
        // Let several scans complete before the change.
        await sleep(400);
        await change();
        return (await next).value.files;
      }
      const createHardLinkWriter = (path, name) => () => {
        fs.linkSync(repo.path(path), outside.path(name));
        fs.appendFileSync(outside.path(name), 'more\n');
      };
      expect(await countFilesAfter(createHardLinkWriter('a/one', 'one'))).toBe(1);
      expect(await countFilesAfter(createHardLinkWriter('b/two', 'two'))).toBe(2);
      const editWithoutFullScan = async () => {
        intervalSpy.mockReturnValue(600_000);
        await sleep(200);
        repo.write({ 'c/three': 'edited\n' });
      };
      expect(await countFilesAfter(editWithoutFullScan)).toBe(3);
    },
    TIMEOUT_MS,
  );

  test.each(['inside', 'beside'])(
    'the watch iterator rejects when the repository is renamed, with the worktree %s it',
    async (location) => {
      const root = new Repo();
      const main = root.at('repo').write({ file: 'x\n' });
      main.git('init');
      const task = location === 'inside' ? main.at('tasks/one') : root.at('one');
      main.commit().git('worktree', 'add', '-b', 'task', task.dir);
      const changes = await startWatchIterator(task);
      root.move('repo', 'renamed');
      await expect(changes.next()).rejects.toThrow(/no such directory|does not point to a git repository/);
    },
    TIMEOUT_MS,
  );

  test(
    'the watch emits new counts after changes to a packed symbolic base, info/exclude and included config',
    async () => {
      const main = Repo.create().config({ 'include.path': 'more' });
      const task = main.addWorktree().write({ one: '1\n' }).commit().write({ two: '2\n', three: '3\n' });
      main.git('branch', 'deep/er/target', 'main');
      main.git('symbolic-ref', 'refs/remotes/origin/main', 'refs/heads/deep/er/target');
      main.git('pack-refs', '--all');
      const changes = await startWatchIterator(task);
      const steps = [
        () => main.git('update-ref', 'refs/heads/deep/er/target', task.id()),
        () => main.write({ '.git/info/exclude': 'two\n' }),
        () => main.write({ ignored: 'three\n', '.git/more': `[core]\nexcludesFile = ${main.path('ignored')}\n` }),
      ];
      for (const [stepIndex, step] of steps.entries()) {
        const next = changes.next();
        await waitForClockTick();
        step();
        expect((await next).value.files).toBe(2 - stepIndex);
      }
    },
    TIMEOUT_MS,
  );
});
