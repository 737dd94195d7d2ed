import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { openWorktree } from '../../src/index.js';
import { openTestWorktree, readTree } from '../support/checkpoints.js';
import { forEachEngine } from '../support/implementations.js';
import { runKilled } from '../support/node-process.js';
import { listFiles, createRandomEditor, getSeeds } from '../support/random-edits.js';
import { Repo } from '../support/repo.js';
import { iterateSteps, SWEEP } from '../support/sweep.js';
import { expectFsckClean, readFileStates, writeAddAllTree } from '../support/tasks.js';

const splitNulTerminated = (output) => output.split('\0').slice(0, -1);
const listIgnoredPaths = (repo) =>
  splitNulTerminated(repo.run(['ls-files', '--others', '--ignored', '--exclude-standard', '-z']));
const readContent = (repo, path) =>
  fs.lstatSync(repo.path(path)).isSymbolicLink() ? `-> ${fs.readlinkSync(repo.path(path))}` : repo.read(path);
/** Strips CR, because git may convert line endings on add and on checkout. */
const readContents = (repo, paths) =>
  Object.fromEntries(paths.map((path) => [path, readContent(repo, path).replaceAll('\r', '')]));

forEachEngine(({ native }) => {
  test.each(getSeeds(native ? 3 : 1))(
    'restore() and its undo reproduce the files after random edits, seed %i',
    async (seed) => {
      const random = new Random(seed);
      const main = Repo.create({});
      createRandomEditor(main, random).fill(15);
      const repo = main.commit().addWorktree();
      const worktree = await openWorktree(repo.dir);
      const edits = createRandomEditor(repo, random);
      const snapshots = [];
      let restoreCount = 0;

      for (let round = 0; round < (native ? 15 : 6); round++) {
        const steps = Array.from({ length: 4 }, () => edits.step());
        // An old index mtime makes git read every file, so the result does not depend on timestamps.
        fs.utimesSync(repo.gitPath('index'), 1, 1);
        const ignored = listIgnoredPaths(repo);
        const capturedPaths = listFiles(repo).filter((path) => !ignored.includes(path));
        const current = { checkpoint: await worktree.checkpoint(), files: readContents(repo, capturedPaths) };
        expect(readTree(repo, current.checkpoint), `after ${steps}`).toBe(writeAddAllTree(repo));
        const target = random.pickItem([...snapshots, current]);
        snapshots.push(current);

        const before = readFileStates(repo);
        const ignoredBefore = ignored.map((path) => readContent(repo, path));
        const result = await worktree.restore(target.checkpoint).catch((error) => error);
        if (result instanceof Error) {
          expect([result.code, readFileStates(repo)]).toEqual(['dirty', before]);
          continue;
        }
        restoreCount++;
        expect(readContents(repo, Object.keys(target.files))).toEqual(target.files);
        expect(ignored.map((path) => readContent(repo, path))).toEqual(ignoredBefore);
        // Every other remaining file was ignored either at the target checkpoint or before the restore.
        const { ignored: targetIgnoredPaths } = JSON.parse(
          repo.snapshotGit('log', '-1', '--format=%b', `${target.checkpoint.commit}^2`),
        );
        const wasIgnored = (path) =>
          targetIgnoredPaths.some((ignoredPath) =>
            `${Buffer.from(path).toString('latin1')}/`.startsWith(`${ignoredPath}/`),
          );
        expect(
          listFiles(repo).filter((path) => !(path in target.files || ignored.includes(path) || wasIgnored(path))),
        ).toEqual([]);

        if (random.nextBoolean(0.5)) continue;
        // The undo does not delete a restored file that the restored ignore rules match.
        const expectedPaths = new Set([...capturedPaths, ...ignored, ...listIgnoredPaths(repo)]);
        await worktree.restore(result.undo);
        expect(readContents(repo, capturedPaths)).toEqual(current.files);
        expect(listFiles(repo).sort()).toEqual([...expectedPaths].sort());
      }
      expect(restoreCount).toBeGreaterThan(2);
      expectFsckClean(main);
    },
  );

  test.runIf(native)('restore() loses no work if killed at any step, and a retry completes it', SWEEP, async () => {
    const { repo, tree: worktree } = await openTestWorktree();
    const target = await (repo.write({ 'dir/x': 'x\n' }), worktree.checkpoint());
    const expected = readFileStates(repo);
    const edits = { 'a.txt': 'work\n', dir: 'a file\n', '.gitignore': 'cache\n', 'src/lib': null };
    for (const step of iterateSteps()) {
      const before = writeAddAllTree(repo.write(edits));
      const wasKilled = runKilled({ step, use: 'auto', open: repo.dir, name: 'restore', args: [target] });
      const [newest] = await worktree.checkpoints();
      expect([writeAddAllTree(repo), readTree(repo, newest)], `at step ${step}`).toContain(before);
      await worktree.restore(target);
      expect(readFileStates(repo), `at step ${step}`).toEqual(expected);
      await worktree.checkpoint();
      if (!wasKilled) return expect(step).toBeGreaterThan(15);
    }
  });
});
