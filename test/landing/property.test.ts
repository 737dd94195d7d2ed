// For random changes to the base and the task, `conflicts`, `update` and `land` must match `git merge-tree`.
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { traceCalls } from '../support/implementations.js';
import { commitWorkingFiles, mergeByGit } from '../support/landing.js';
import { expectCode, openTestProject } from '../support/project.js';
import { listFiles, getSeeds } from '../support/random-edits.js';
import { isGitAtLeast, generateLines, Repo } from '../support/repo.js';
import { expectClean, writeAddAllTree } from '../support/tasks.js';

const ROUND_COUNT = 12;
const DIRECTORIES = ['', 'd/', 'd/e/', 'f/', 'g/'];
const NAMES = ['a', 'b', 'c', 'd', 'e'];

function applyRandomChange(repo, random) {
  const files = listFiles(repo);
  const path = random.pickItem(files);
  const isLink = path && fs.lstatSync(repo.path(path)).isSymbolicLink();
  const pickNewPath = () => random.pickItem(DIRECTORIES) + random.pickItem(NAMES);
  const editLines = () => {
    const text = repo.read(path).split('\n');
    text.splice(
      random.nextIntegerBelow(text.length),
      random.nextIntegerBelow(3),
      ...random.sampleItems(['x', 'y', '', '}'], random.nextIntegerBelow(3)),
    );
    repo.write({ [path]: text.join('\n') });
  };
  const changes = [
    ...Array(6).fill(editLines),
    () => repo.write({ [pickNewPath()]: generateLines(20, `new ${random.nextIntegerBelow(3)}`) }),
    () => repo.write({ [path]: null }),
    () => repo.move(path, pickNewPath()),
    () => repo.move(random.pickItem(['d', 'd/e', 'f']), random.pickItem(['g', 'h', 'f/e'])),
    () => fs.chmodSync(repo.path(path), random.pickItem([0o644, 0o755])),
    () => repo.write({ [path]: `binary\0${random.nextIntegerBelow(2)}` }),
    () => repo.write({ [path]: { link: `target${random.nextIntegerBelow(2)}` } }),
    () => repo.write({ [path]: null }).write({ [`${path}/inside`]: generateLines(20, path) }),
    () => repo.write({ [random.pickItem(['d', 'f'])]: 'was a directory\n' }),
  ];
  try {
    if (isLink) repo.write({ [path]: random.pickItem([null, { link: 'elsewhere' }]) });
    else random.pickItem(changes)();
  } catch (error) {
    // A file system error means that the change is not applicable to the current tree.
    if (!error.code) throw error;
  }
}

// Earlier releases of git use a different line diff algorithm.
test.runIf(isGitAtLeast(54)).for(getSeeds(3))(
  'conflicts, update and land match git merge-tree, seed %i',
  async (seed) => {
    const random = new Random(seed);
    const files = ['a', 'b', 'd/a', 'd/b', 'd/e/c', 'f/c'].map((path) => [path, generateLines(12, path)]);
    const { main, create } = await openTestProject(Repo.create(Object.fromEntries(files)));
    if (seed % 2 === 0) main.config({ 'merge.conflictStyle': 'zdiff3' });
    const initialCommit = main.id();
    let inProcessCount = 0;
    for (let round = 0; round < ROUND_COUNT; round++) {
      main.git('reset', '--hard', initialCommit);
      const { task, repo } = await create(`round${round}`);
      const applyRandomChanges = (checkout) =>
        Array.from({ length: 1 + random.nextIntegerBelow(3) }, () => applyRandomChange(checkout, random));
      applyRandomChanges(main);
      main.commit();
      if (random.nextBoolean(0.5)) applyRandomChanges(repo.commit());
      if (random.nextBoolean(0.5)) repo.commit();
      applyRandomChanges(repo);

      const expected = mergeByGit(repo, main.id(), commitWorkingFiles(repo));
      const { result, usedGitEngine } = await traceCalls(() => task.conflicts());
      if (!usedGitEngine) inProcessCount++;
      if (expected.isClean || expected.paths.length > 0) expect(result, `round ${round}`).toEqual(expected.paths);
      if (!expected.isClean) {
        expect((await expectCode(task.land(), 'conflict')).paths).toEqual(result);
      } else if (random.nextBoolean(0.3) && repo.id() === initialCommit) {
        await task.update();
        expect([writeAddAllTree(repo), repo.id()]).toEqual([expected.tree, main.id()]);
      } else {
        await task.land({ strategy: random.pickItem(['squash', 'merge']) });
        expect(main.id('HEAD^{tree}'), `round ${round}`).toBe(expected.tree);
        expectClean(repo);
      }
      expectClean(main);
    }
    expect(inProcessCount).toBeGreaterThan(2);
  },
);
