// Kills each operation at every step, and fills the disk at every point.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { releaseCaches } from '../../src/index.js';
import { CAN_REPLACE_BUILT_INS } from '../support/host.js';
import { forEachEngine } from '../support/implementations.js';
import { runKilled } from '../support/node-process.js';
import { generateLines, Repo, makeTemporaryDirectory } from '../support/repo.js';
import { iterateSteps, SWEEP } from '../support/sweep.js';
import {
  BRANCH,
  listBranches,
  expectClean,
  expectFsckClean,
  ID,
  listLeftoverFiles,
  createFlatProject,
  countLinkedWorktrees,
} from '../support/tasks.js';

const FILES = {
  ...Object.fromEntries(Array.from({ length: 60 }, (_, i) => [`d${i % 4}/f${i}`, generateLines(200, `file ${i}`)])),
  '.gitignore': '.env\n',
};
const EDITS = { 'd0/f0': 'edited\n', 'd1/f1': null, new: generateLines(3000), '.env': 'secret\n' };
const expectEditsPresent = (task) =>
  expect([task.read('d0/f0'), task.has('d1/f1'), task.read('new'), task.read('d3/f59'), task.read('.env')]).toEqual([
    EDITS['d0/f0'],
    false,
    EDITS.new,
    FILES['d3/f59'],
    EDITS['.env'],
  ]);

const OPERATIONS = {
  createWorktree: {
    prepareArguments: async ({ main }) => [main.dir, ID, 'main'],
    async verifyState(calls) {
      expectClean(await calls.create());
      expect(countLinkedWorktrees(calls.main)).toBe(1);
      await calls.remove(calls.at(), { discardWork: true });
    },
  },
  'createWorktree after a prune': {
    async prepareArguments({ create, main }) {
      fs.rmSync((await create()).write(EDITS).gitPath('.'), { recursive: true });
      return [main.dir, ID, 'main'];
    },
    async verifyState(calls) {
      expectEditsPresent(await calls.create());
      expect([calls.at().git('status', '--porcelain'), countLinkedWorktrees(calls.main)]).toEqual([
        ' M d0/f0\n D d1/f1\n?? new',
        1,
      ]);
      await calls.remove(calls.at(), { discardWork: true });
    },
  },
  autosaveCommit: {
    prepareArguments: async ({ create }) => [(await create()).write(EDITS).dir, 'periodic'],
    async verifyState(calls) {
      expect(await calls.save(calls.at())).toMatch(/committed|nothing-to-do/);
      expectClean(calls.at());
      expectEditsPresent(calls.at());
      await calls.remove(calls.at(), { discardWork: true });
    },
  },
  removeWorktree: {
    prepareArguments: async ({ create, main }) => [main.dir, (await create()).commit('mine').write(EDITS).dir, BRANCH],
    async verifyState(calls) {
      await calls.remove(calls.at());
      expect([fs.readdirSync(calls.at('').dir), listBranches(calls.main), countLinkedWorktrees(calls.main)]).toEqual([
        ['.gitignore'],
        ['main'],
        0,
      ]);
      const task = await calls.recover();
      expectEditsPresent(task);
      expect(task.git('log', '-1', '--format=%s')).toBe('mine');
      await calls.remove(task, { discardWork: true });
      calls.main.snapshotGit('update-ref', '-d', `refs/taskdiff/recovery/${ID}`);
    },
  },
  recoverWorktree: {
    async prepareArguments({ create, remove, main, recoveries }) {
      if ((await recoveries()).length === 0) await remove((await create()).commit('mine').write(EDITS));
      return [main.dir, ID];
    },
    async verifyState(calls) {
      const isReady = (await calls.listWorktrees(calls.main.dir))[0]?.state === 'ready';
      expectEditsPresent(isReady ? calls.at() : await calls.recover());
      await calls.remove(calls.at(), { discardWork: true });
    },
  },
};

forEachEngine(({ native }) => {
  const use = native ? 'auto' : 'git';

  test.runIf(CAN_REPLACE_BUILT_INS).each(Object.entries(OPERATIONS))(
    '%s is recoverable after a kill at any step',
    SWEEP,
    async (name, { prepareArguments, verifyState }) => {
      const calls = createFlatProject(FILES);
      for (const step of iterateSteps()) {
        if (!runKilled({ step, use, name, args: await prepareArguments(calls) }))
          return expect(step).toBeGreaterThan(5);
        expectFsckClean(calls.main);
        await verifyState(calls);
        expect(calls.warnings).toEqual([]);
      }
    },
  );

  test.for(Object.entries(OPERATIONS))(
    '%s is recoverable after ENOSPC at any point',
    { tags: ['slow'] },
    async ([name, { prepareArguments, verifyState }], { skip }) => {
      const mountPoint = makeTemporaryDirectory();
      skip(
        spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', mountPoint]).status !== 0,
        'mounting a small disk needs root',
      );

      onTestFinished(async () => {
        await releaseCaches();
        spawnSync('umount', ['--lazy', mountPoint]);
      });
      const main = new Repo(mountPoint);
      main.git('init');
      const calls = createFlatProject(main.write(FILES).commit());

      let failureCount = 0;
      for (let freeBlockCount = 0, failed = true; failed; freeBlockCount += 1 + (freeBlockCount >> 3)) {
        main.git('prune');
        const args = await prepareArguments(calls);
        fs.writeFileSync(
          main.path('.git/filler'),
          Buffer.alloc(Math.max(0, fs.statfsSync(mountPoint).bavail - freeBlockCount) * 4096),
        );
        await calls[name.split(' ')[0]](...args).catch((error) => calls.warnings.push(error.message));
        main.write({ '.git/filler': null });
        failed = calls.warnings.splice(0).length > 0;
        if (failed) failureCount++;
        expectFsckClean(main);
        await verifyState(calls);
      }
      expect(failureCount).toBeGreaterThan(2);
    },
  );
});

test.runIf(CAN_REPLACE_BUILT_INS).for(['createWorktree', 'removeWorktree'])(
  'pruneOrphans deletes all leftover files of a killed %s',
  SWEEP,
  async (name) => {
    const calls = createFlatProject(FILES);
    const { main } = calls;
    for (const step of iterateSteps()) {
      if (!runKilled({ step, use: 'auto', name, args: await OPERATIONS[name].prepareArguments(calls) })) break;
      await calls.pruneOrphans(main.dir, new Set());
      expect(
        [calls.at().has(), listBranches(main), countLinkedWorktrees(main), listLeftoverFiles(main), calls.warnings],
        `step ${step}`,
      ).toEqual([false, ['main'], 0, [], []]);
      if (name === 'removeWorktree')
        expect(main.snapshotGit('show', `refs/taskdiff/recovery/${ID}:d0/f0`)).toBe('edited');
    }
  },
);
