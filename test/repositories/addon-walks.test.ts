// Compares the addon's revision walks with git's on random commit graphs.
import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { runCall } from '../../src/util/call.js';
import { UnsupportedError } from '../../src/util/fallback.js';
import { openWorktree } from '../../src/index.js';
import { AddonWalks } from '../../src/backends/native/walks.js';
import { getSeeds } from '../support/random-edits.js';
import { Repo } from '../support/repo.js';

const COMMITS = 40;

const callAddonWalks = (repo, method, ...args) =>
  runCall('test', repo.dir, {}, (call) => new AddonWalks(repo.path('.git'))[method](call, ...args));
const parseObjectIds = (text) => text.match(/[\da-f]{40}/g) ?? [];

/** Creates a graph with merges, several roots and equal commit times, and returns its commit ids. */
function createRandomGraph(repo, random) {
  let time = 1_700_000_000;
  const commits = Array.from({ length: COMMITS }, (_, i) => {
    const recent = Array.from({ length: Math.min(i, 8) }, (_, offset) => i - offset);
    const parents = random.sampleItems(
      recent,
      Math.min(recent.length, random.nextIntegerBelow(12) === 0 ? 0 : 1 + random.nextIntegerBelow(2)),
    );
    time += random.nextIntegerBelow(3);
    const header = `commit refs/heads/c${i}\nmark :${i + 1}\ncommitter A <a@example.com> ${time} +0000\ndata <<E\n${i}\nE\n`;
    return header + parents.map((mark, n) => `${n === 0 ? 'from' : 'merge'} :${mark}\n`).join('');
  });
  repo.run(['fast-import', '--quiet'], { input: commits.join('\n') });
  return parseObjectIds(repo.git('rev-parse', '--branches=c*'));
}

test.each(getSeeds(4))('findMergeBases, listCommits and countCommits match git, seed %i', async (seed) => {
  const [repo, random] = [Repo.create({ file: 'x\n' }), new Random(seed)];
  const ids = createRandomGraph(repo, random);
  if (seed % 2) repo.git('commit-graph', 'write', '--reachable');
  // While a worktree holds the store open, each walk uses the commits that earlier ones have read.
  if (seed % 4 < 3) await (await openWorktree(repo.dir, { base: 'main' })).counts();
  for (let round = 0; round < 40; round++) {
    const [one, other, third] = random.sampleItems(ids, 3);
    const bases = parseObjectIds(repo.git('rev-parse', `${one}...${other}`)).slice(2);
    if (bases.length > 1)
      await expect(callAddonWalks(repo, 'findMergeBases', one, other)).rejects.toThrow(UnsupportedError);
    else expect(await callAddonWalks(repo, 'findMergeBases', one, other)).toEqual(bases);

    const expectedCommits = parseObjectIds(repo.git('rev-list', one, `^${other}`, `^${third}`));
    expect(await callAddonWalks(repo, 'listCommits', [one], [other, third])).toEqual(expectedCommits);
    expect(await callAddonWalks(repo, 'countCommits', [one], [other, third], 3)).toBe(
      Math.min(expectedCommits.length, 3),
    );
  }
});

test('a walk rejects with UnsupportedError at a missing commit', async () => {
  const repo = Repo.create({ file: '0\n' });
  for (const text of ['1\n', '2\n']) repo.write({ file: text }).commit();
  const [last, missing, first] = parseObjectIds(repo.git('rev-list', 'HEAD'));
  rmSync(repo.path(`.git/objects/${missing.slice(0, 2)}/${missing.slice(2)}`));
  await expect(callAddonWalks(repo, 'findMergeBases', last, first)).rejects.toThrow(UnsupportedError);
  await expect(callAddonWalks(repo, 'listCommits', [last], [first])).rejects.toThrow(UnsupportedError);
  await expect(callAddonWalks(repo, 'listCommits', [last], [])).rejects.toThrow(UnsupportedError);
});

test('status() stops at a new shallow boundary, even if the commits behind it exist', async () => {
  const repo = Repo.task();
  for (const text of ['1\n', '2\n', '3\n']) repo.write({ file: text }).commit();
  const worktree = await openWorktree(repo.dir, { base: 'main' });
  expect(await worktree.status()).toMatchObject({ ahead: 3, behind: 0 });
  const [, boundary, behind] = parseObjectIds(repo.git('rev-list', 'HEAD'));
  repo.write({ '.git/shallow': `${boundary}\n` });
  repo.git('branch', '--force', 'main', behind);
  expect(repo.git('rev-list', '--count', 'HEAD..main')).not.toBe('0');
  await expect(worktree.status()).rejects.toThrow('shallow');
});
