import * as fs from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openWorktree } from '../../src/index.js';
import {
  listCheckpointRefs,
  countObjects,
  openTestWorktree,
  stopInMerge,
  readTree,
  writeHugeFile,
} from '../support/checkpoints.js';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { Repo, waitForClockTick } from '../support/repo.js';
import { collectGarbage, expectFsckClean, createShellScript, writeAddAllTree } from '../support/tasks.js';

const DAY_MS = 24 * 60 * 60 * 1000;

forEachEngine(({ native }) => {
  test('checkpoint() captures the files, the index and HEAD without changing them, and survives a gc', async () => {
    const { main, repo, tree: worktree } = await openTestWorktree();
    const head = repo.write({ done: 'done\n' }).commit().id();
    repo.write({ 'a.txt': 'staged\n' }).git('add', 'a.txt');
    const staged = repo.git('write-tree');
    repo.write({
      'a.txt': 'edited\n',
      'src/lib': { link: 'b.c' },
      'new/run': createShellScript(''),
      'x.log': 'ignored\n',
    });
    main
      .config({ 'commit.gpgSign': true, 'gpg.program': 'false' })
      .write({ '.git/hooks/pre-commit': createShellScript('exit 1') });
    const [expected, index] = [writeAddAllTree(repo), repo.gitPath('index')];
    fs.writeFileSync(`${index}.lock`, '');
    const before = [repo.snapshot(), fs.readFileSync(index)];

    const { result: checkpoint, processesStarted } = await traceCalls(() =>
      worktree.checkpoint({ label: 'turn 1: “é”\n' }),
    );
    expect([repo.snapshot(), fs.readFileSync(index), repo.id()]).toEqual([...before, head]);
    expect(processesStarted === 0).toBe(native);
    expect(checkpoint).toMatchObject({ label: 'turn 1: “é”\n', skipped: [] });
    expect(await worktree.checkpoints()).toEqual([checkpoint]);

    fs.rmSync(`${index}.lock`);
    repo.git('reset', '--hard', 'main');
    collectGarbage(main);
    expect([
      readTree(main, checkpoint),
      main.snapshotGit('rev-parse', `${checkpoint.commit}^1`),
      main.snapshotGit('rev-parse', `${checkpoint.commit}^2^{tree}`),
    ]).toEqual([expected, head, staged]);
    expectFsckClean(main);
  });

  test('checkpoint() writes no objects for an unchanged state, even with a new label', async () => {
    const { repo, tree: worktree } = await openTestWorktree();
    const first = await (repo.write({ new: 'x\n' }), worktree.checkpoint({ label: 'one' }));
    const objectCount = countObjects(repo);
    const [second, third] = [await worktree.checkpoint({ label: 'two' }), await worktree.checkpoint()];
    expect(countObjects(repo)).toBe(objectCount);
    const long = await worktree.checkpoint({ label: 'long '.repeat(500) });
    expect(await worktree.checkpoints()).toEqual([long, third, second, first]);
    expect([long.label.length, third.label, second.label]).toEqual([2500, undefined, 'two']);
  });

  test('checkpoint() lists the omitted paths in skipped', async () => {
    const { repo, tree: worktree } = await openTestWorktree();
    writeHugeFile(repo, 'src/huge');
    writeHugeFile(repo, 'huge.log');
    fs.renameSync(Repo.create().dir, repo.path('nested'));
    repo.write({ 'unborn/file': 'x\n', kept: 'kept\n', 'git~1': 'refused\n' }).at('unborn').git('init');
    const checkpoint = await worktree.checkpoint();
    expect(checkpoint.skipped).toEqual(['git~1', 'nested', 'src/huge', 'unborn']);
    expect(repo.snapshotGit('diff', '--name-only', repo.id(), checkpoint.commit)).toBe('kept\nnested');
  });

  test('checkpoint() works during a conflicted merge and on an unborn branch', async () => {
    const { main, repo, tree: worktree } = await openTestWorktree();
    stopInMerge(main, repo);
    expect(readTree(repo, await worktree.checkpoint())).toBe(writeAddAllTree(repo));

    const unbornRepo = new Repo().write({ a: 'a\n' });
    unbornRepo.git('init');
    const checkpoint = await (await openWorktree(unbornRepo.dir)).checkpoint();
    expect(unbornRepo.snapshotGit('show', `${checkpoint.commit}:a`)).toBe('a');
    expectFsckClean(unbornRepo);
  });

  test('checkpoint() writes its objects again after dropCheckpoints() and a gc', async () => {
    const { main, repo, tree: worktree } = await openTestWorktree();
    repo.write({ 'src/new': 'new\n' });
    await waitForClockTick();
    await worktree.checkpoint();
    expect(await worktree.dropCheckpoints()).toBe(1);
    collectGarbage(main);
    expect(repo.snapshotGit('show', `${(await worktree.checkpoint()).commit}:src/new`)).toBe('new');
    expectFsckClean(main);
  });

  test('checkpoints are per worktree, even if a worktree reuses the name of a removed one', async () => {
    const { main, repo, tree: worktree } = await openTestWorktree();
    const mainWorktree = await openWorktree(main.dir);
    const [mainCheckpoint, linkedCheckpoint] = [
      await mainWorktree.checkpoint({ label: 'main' }),
      await worktree.checkpoint({ label: 'linked' }),
    ];
    expect([await mainWorktree.checkpoints(), await worktree.checkpoints()]).toEqual([
      [mainCheckpoint],
      [linkedCheckpoint],
    ]);
    main.git('worktree', 'remove', repo.dir);
    main.git('worktree', 'add', repo.dir, 'task');
    expect(await (await openWorktree(repo.dir)).checkpoints()).toEqual([]);
  });

  test('dropCheckpoints() drops checkpoints by age, and checkpoints expire after 30 days', async () => {
    const { repo, tree: worktree } = await openTestWorktree();
    const start = Date.now();
    onTestFinished(() => vi.useRealTimers());
    vi.useFakeTimers({ toFake: ['Date'] });
    const createCheckpointOnDay = (day) => (vi.setSystemTime(start + day * DAY_MS), worktree.checkpoint());
    const [, second, third] = [
      await createCheckpointOnDay(0),
      await createCheckpointOnDay(1),
      await createCheckpointOnDay(5),
    ];
    expect(await worktree.dropCheckpoints({ before: second.createdAt })).toBe(1);
    vi.setSystemTime(start + 32 * DAY_MS);
    expect(await worktree.checkpoints()).toEqual([third]);
    await createCheckpointOnDay(32);
    expect(listCheckpointRefs(repo)).toHaveLength(2);
  });

  test.runIf(native)(
    'checkpoint() does not reread a file that is unchanged since the previous checkpoint',
    async () => {
      const { repo, tree: worktree } = await openTestWorktree();
      repo.write(Object.fromEntries(Array.from({ length: 50 }, (_, i) => [`new/${i}`, `${i}\n`])));
      await waitForClockTick();
      await worktree.checkpoint();
      const objectCount = countObjects(repo.write({ 'new/7': 'edited\n' }));
      expect((await traceCalls(() => worktree.checkpoint())).filesRead).toBe(1);
      // The blob, two trees and the commit.
      expect(countObjects(repo)).toBe(objectCount + 4);
    },
  );
});
