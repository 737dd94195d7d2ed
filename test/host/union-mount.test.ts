// On mergerfs, an entry can be added to a directory without changing the directory's stat data.
// @module-tag slow
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { mountUnion, createRepositoryIn } from '../support/file-systems.js';
import { forEachImplementation } from '../support/implementations.js';
import { expectSameAsGit, listResultPaths } from '../support/oracle.js';
import { Repo, waitForClockTick, makeTemporaryDirectory } from '../support/repo.js';
import { createFlatProject } from '../support/tasks.js';

function createUnionRepository(skip, files) {
  const secondDisk = makeTemporaryDirectory();
  const mountPoint = mountUnion(skip, [makeTemporaryDirectory(), secondDisk]);
  return {
    repo: createRepositoryIn(mountPoint, files),
    openOnSecondDisk: (repo) => new Repo(repo.dir.replace(mountPoint, secondDisk)),
  };
}

async function warmCaches(repo) {
  for (let i = 0; i < 2; i++) {
    await expectSameAsGit(repo);
    await waitForClockTick();
  }
  await expectSameAsGit(repo);
}

forEachImplementation(() => {
  test('the diff lists a new file, and `remove` saves it', async ({ skip }) => {
    const { repo, openOnSecondDisk } = createUnionRepository(skip, { 'd/e/old': 'old\n' });
    const { create, remove, recover } = createFlatProject(repo);
    const task = await create();
    await warmCaches(task);
    const previousCtimeMs = fs.statSync(task.path('d/e')).ctimeMs;
    openOnSecondDisk(task).write({ 'd/e/new': 'new\n' });
    expect(fs.statSync(task.path('d/e')).ctimeMs).toBe(previousCtimeMs);
    expect(listResultPaths(await expectSameAsGit(task))).toEqual(['d/e/new']);
    openOnSecondDisk(task).write({ 'd/later': 'later\n' });
    await remove(task);
    expect((await recover()).read('d/later')).toBe('later\n');
  });

  test('a new pack lengthens the abbreviated ids', async ({ skip }) => {
    const { repo, openOnSecondDisk } = createUnionRepository(skip, { file: 'old\n' });
    await warmCaches(repo.write({ file: 'new\n' }));
    const source = Repo.create();
    const blobs = Array.from({ length: 16_384 }, (_, i) => `blob\ndata ${`${i}`.length}\n${i}\n`);
    source.run(['fast-import', '--quiet'], { input: blobs.join('') });
    fs.cpSync(source.path('.git/objects/pack'), openOnSecondDisk(repo).path('.git/objects/pack'), { recursive: true });
    expect((await expectSameAsGit(repo)).patch).toMatch(/^index \w{8}\.\./m);
  });

  test('the diff applies a new replace ref', async ({ skip }) => {
    const { repo, openOnSecondDisk } = createUnionRepository(skip, { file: 'old\n' });
    fs.mkdirSync(repo.path('.git/refs/replace'));
    const replacementId = repo.run(['hash-object', '-w', '--stdin'], { input: 'other\n' });
    await warmCaches(repo.write({ file: 'new\n' }));
    openOnSecondDisk(repo).write({ [`.git/refs/replace/${repo.id('HEAD:file')}`]: replacementId });
    expect((await expectSameAsGit(repo)).patch).toContain('-other');
  });
});
