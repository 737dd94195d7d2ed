// @module-tag slow
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { autosaveCommit } from '../../src/index.js';
import { mountMacVolume } from '../support/file-systems.js';
import { traceCalls } from '../support/implementations.js';
import { emulateMac, MAC_KEYS, VOLUMES } from '../support/mac.js';
import { readGitResults, readOurResults } from '../support/oracle.js';
import { createRandomEditor, getSeeds } from '../support/random-edits.js';
import { Repo, makeTemporaryDirectory } from '../support/repo.js';
import { writeAddAllTree } from '../support/tasks.js';

const STEP_COUNT = 15;
const ALLOWED_FALLBACK_REASON =
  /is not the same file|one case variant of the directory|whose mode or flags differ|\.gitattributes/i;

const createCaseRandomizer =
  (random, defaultChance) =>
  (text, chance = defaultChance) =>
    text.replace(/[^/]+/g, (name) =>
      random.nextBoolean(chance) ? name.replace(/[a-zé]/, (c) => c.toUpperCase()) : name,
    );

/** The base is committed on a case-sensitive file system, so it may contain case collisions. */
function createRandomWorktree(directory, random, keys, options) {
  const main = Repo.create({});
  createRandomEditor(main, random, options).fill(15);
  const task = new Repo(join(directory, 'task'));
  main.commit().config(keys).git('worktree', 'add', '-b', 'task', task.dir);
  return task;
}

/** `oracleRepo` is the same worktree as `task`, possibly through another mount. */
async function compareAfterEachStep(task, edits, { flush, folds }, oracleRepo = task) {
  const index = task.gitPath('index');
  const history = [];
  let nativeStepCount = 0;
  const tryCall = (callback) => {
    try {
      return callback();
    } catch {
      return undefined;
    }
  };
  for (let i = 1; i <= STEP_COUNT; i++) {
    flush();
    history.push(edits.step(0.2));
    flush();
    fs.utimesSync(index, 1, 1);
    const diffTrace = await traceCalls(() => readOurResults(task.dir, 'main'));
    expect(diffTrace.declined.filter((reason) => !ALLOWED_FALLBACK_REASON.test(reason))).toEqual([]);
    if (diffTrace.declined.length > 0) continue;
    nativeStepCount++;
    expect(diffTrace.result, `after ${history}`).toEqual(
      readGitResults(oracleRepo, task.git('merge-base', 'main', 'HEAD')),
    );
    // `git add` fails on a three-way case collision if the index has such an old mtime.
    const tree = i % 5 === 0 && task.git('ls-files', '--unmerged') === '' && tryCall(() => writeAddAllTree(oracleRepo));
    if (!tree) continue;
    const autosaveTrace = await traceCalls(() => autosaveCommit(task.dir, 'periodic'));
    expect(autosaveTrace.declined.filter((reason) => !ALLOWED_FALLBACK_REASON.test(reason))).toEqual([]);
    if (autosaveTrace.declined.length === 0) expect(task.id('HEAD^{tree}'), `saved after ${history}`).toBe(tree);
  }
  expect(nativeStepCount).toBeGreaterThan(folds ? STEP_COUNT / 2 : 0);
}

describe.each(Object.entries(VOLUMES))('on %s', (_, mountVolume) => {
  test.for(getSeeds(1))('diffs and autosaves equal git’s as names change case, seed %i', async (seed, { skip }) => {
    const volume = mountVolume(skip);
    const random = new Random(seed);
    const options = { spell: createCaseRandomizer(random, volume.folds ? 0.3 : 0.05), links: volume.links };
    const task = createRandomWorktree(volume.directory, random, volume.keys, options);
    await compareAfterEachStep(task, createRandomEditor(task, random, options), volume);
  });
});

test.for(getSeeds(1))(
  'diffs and autosaves match git on a case-insensitive file system without core.ignoreCase, seed %i',
  async (seed, { skip }) => {
    const random = new Random(seed);
    const options = { spell: createCaseRandomizer(random, 0.3) };
    const task = createRandomWorktree(mountMacVolume(skip), random, {}, options);
    await compareAfterEachStep(task, createRandomEditor(task, random, options), { folds: true, flush() {} });
  },
);

test.for(getSeeds(1))(
  'diffs and autosaves of NFD names match git with core.precomposeUnicode, seed %i',
  async (seed, { skip }) => {
    emulateMac();
    const directory = makeTemporaryDirectory();
    const random = new Random(seed);
    const randomizeCase = createCaseRandomizer(random, 0.2);
    const randomizeName = (text, chance?) =>
      randomizeCase(text.normalize().replace('doc', 'döc').replace('main', '한글'), chance).normalize(
        random.pickItem(['NFC', 'NFD']),
      );
    const task = createRandomWorktree(mountMacVolume(skip, directory), random, MAC_KEYS, { spell: randomizeName });
    const oracleRepo = new Repo(join(mountMacVolume(skip, directory, 'precomposed'), 'task'));
    await compareAfterEachStep(
      task,
      createRandomEditor(task, random, { spell: randomizeName }),
      { folds: true, flush() {} },
      oracleRepo,
    );
  },
);
