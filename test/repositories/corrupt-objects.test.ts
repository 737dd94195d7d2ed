// The guards that scripts/vendor.js adds to libgit2: a corrupt object gives an error, not a crash or a hang.
import * as fs from 'node:fs';
import { deflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { awaitJob, requireAddon } from '../../src/backends/native/addon.js';
import { Repo } from '../support/repo.js';

const OBJECT_ID = '12'.repeat(20);

function createRepository() {
  const repo = new Repo();
  repo.git('init');
  return repo;
}

const readCommit = (repo, id) =>
  awaitJob(requireAddon().readCommits({ objectsPath: repo.path('.git/objects'), ids: [id] }));

function writeLooseObject(repo, bytes) {
  fs.mkdirSync(repo.path(`.git/objects/${OBJECT_ID.slice(0, 2)}`));
  fs.writeFileSync(repo.path(`.git/objects/${OBJECT_ID.slice(0, 2)}/${OBJECT_ID.slice(2)}`), bytes);
}

test('a loose object that is longer than its header states is unreadable', async () => {
  const repo = createRepository();
  writeLooseObject(repo, deflateSync(`commit 1\0${'x'.repeat(100_000)}`));
  expect(() => repo.git('cat-file', 'commit', OBJECT_ID)).toThrow();
  expect(await readCommit(repo, OBJECT_ID)).toMatchObject({
    failure: 'unreadable',
    message: expect.stringContaining('longer than its header states'),
  });
});

test('a truncated loose object is unreadable', async () => {
  const repo = createRepository();
  writeLooseObject(repo, deflateSync(`commit 1000\0${'x'.repeat(1000)}`, { level: 0 }).subarray(0, 500));
  expect(() => repo.git('cat-file', 'commit', OBJECT_ID)).toThrow();
  expect(await readCommit(repo, OBJECT_ID)).toMatchObject({
    failure: 'unreadable',
    message: expect.stringContaining('the zlib stream is truncated'),
  });
});
