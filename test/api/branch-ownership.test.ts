import * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { listRecords, writeRecord } from '../../src/storage/record.js';
import { Config } from '../../src/git/config.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { listBranches, expectClean } from '../support/tasks.js';

const getRecord = (main, id) => listRecords(main.path('.git'), id)[0];
const editRecord = (main, id, fields) =>
  writeRecord({ commonDir: main.path('.git'), config: new Config([]) }, { ...getRecord(main, id), ...fields });
const expireReflogs = (main) => main.git('reflog', 'expire', '--expire=now', '--all');
const getBranchConfig = (repo) => repo.tryGit('config', '--get-regexp', '^branch\\.fix\\.');

/** A clone whose `origin` has the branches `fix` and `task/one`, one commit ahead of `main`. */
function createClone() {
  const origin = Repo.create();
  origin.git('checkout', '-b', 'fix');
  origin.write({ fix: 'fix\n' }).commit().git('branch', 'task/one');
  origin.git('checkout', 'main');
  return origin.clone();
}

function addSecondRemote(main) {
  main.config({ 'remote.fork.url': main.dir, 'remote.fork.fetch': '+refs/heads/*:refs/remotes/mirrors/fork/*' });
  main.git('update-ref', 'refs/remotes/mirrors/fork/fix', 'main');
  return main;
}

forEachEngine(() => {
  test.for([
    ['a current record', false, false],
    ['a current record and expired reflogs', false, true],
    ['a record without ownsBranch', true, false],
    ['a record without ownsBranch and expired reflogs', true, true],
  ])('prune deletes only the branches that create made, given %s', async ([, isLegacy, isExpired]) => {
    const { main, project, create } = await openTestProject();
    main.git('branch', 'release');
    await create('adopted', { branch: 'release' });
    await create('named', { branch: 'feature' });
    expect(['adopted', 'named'].map((id) => getRecord(main, id).ownsBranch)).toEqual([false, true]);
    if (isLegacy) for (const id of ['adopted', 'named']) editRecord(main, id, { ownsBranch: undefined });
    if (isExpired) expireReflogs(main);
    expect((await project.prune({ keep: [] })).removed).toHaveLength(2);
    expect(listBranches(main)).toEqual(['main', 'release']);
  });

  test('prune keeps a branch of the user’s that has replaced the task’s', async () => {
    const { main, project, create } = await openTestProject();
    (await create()).repo.git('checkout', '--detach');
    main.git('branch', '-D', 'task/one');
    main.git('branch', 'task/one');
    await project.prune({ keep: [] });
    expect(listBranches(main)).toEqual(['main', 'task/one']);
  });

  test('create keeps ownsBranch and lineage until it has to make a new branch', async () => {
    const { main, create } = await openTestProject();
    const { repo } = await create('one', { branch: 'feature' });
    const lineage = { ancestors: [main.id()], landings: [] };
    editRecord(main, 'one', { lineage });
    expireReflogs(main);
    for (const deletedPath of [repo.path('.git'), repo.dir]) {
      fs.rmSync(deletedPath, { recursive: true });
      await create();
      expect(getRecord(main, 'one')).toMatchObject({ ownsBranch: true, lineage });
    }
    main.git('worktree', 'remove', repo.dir);
    main.git('branch', '-D', 'feature');
    await create();
    expect(getRecord(main, 'one')).toMatchObject({ ownsBranch: true, lineage: undefined });
  });

  test('create owns a branch that an earlier task of the same id left', async () => {
    const { main, create } = await openTestProject();
    await (await create()).task.remove({ keepBranch: true });
    await create();
    expect(getRecord(main, 'one').ownsBranch).toBe(true);
  });

  test.for([
    ['one remote', (main) => main],
    ['branch.autoSetupRebase', (main) => main.config({ 'branch.autoSetupRebase': 'always' })],
    ['branch.autoSetupMerge=false', (main) => main.config({ 'branch.autoSetupMerge': false })],
    ['checkout.defaultRemote', (main) => addSecondRemote(main).config({ 'checkout.defaultRemote': 'fork' })],
  ])('a remote’s branch is checked out as by git worktree add, given %s', async ([, configureRepo]) => {
    const { main, project, create } = await openTestProject(configureRepo(createClone()));
    const oracle = new Repo();
    main.git('worktree', 'add', oracle.dir, 'fix');
    const expected = [oracle.id(), 'fix', getBranchConfig(main)];
    main.git('worktree', 'remove', oracle.dir);
    main.git('branch', '-D', 'fix');

    const { repo } = await create('review', { branch: 'fix' });
    expect([repo.id(), repo.git('branch', '--show-current'), getBranchConfig(main)]).toEqual(expected);
    expect(getRecord(main, 'review')).toMatchObject({ base: 'main', fork: null, ownsBranch: false });
    expectClean(repo);
    await project.prune({ keep: [] });
    expect(listBranches(main)).toEqual(['fix', 'main']);
  });

  test('a branch that several remotes have is rejected', async () => {
    const { main, create, ids } = await openTestProject(addSecondRemote(createClone()));
    await expectCode(create('review', { branch: 'fix' }), 'invalid_argument', 'checkout.defaultRemote');
    expect([listBranches(main), await ids()]).toEqual([['main'], []]);
  });

  test('the default branch name starts at the base, even if a remote has it', async () => {
    const { main, create } = await openTestProject(createClone());
    expect((await create()).repo.id()).toBe(main.id());
  });

  test('concurrent creates from a remote wait for config.lock', async () => {
    const { main, create } = await openTestProject(createClone());
    main.write({ '.git/config.lock': '' });
    const creating = Promise.all([create('a', { branch: 'fix' }), create('b', { branch: 'task/one' })]);
    await sleep(300);
    main.write({ '.git/config.lock': null });
    const [{ task }] = await creating;
    expect(main.git('rev-parse', '--abbrev-ref', 'fix@{u}', 'task/one@{u}')).toBe('origin/fix\norigin/task/one');
    expect(await task.counts()).toEqual({ adds: 1, dels: 0, files: 1 });
  });

  test('an aborted create from a remote leaves neither the branch nor its config', async () => {
    const { main, create } = await openTestProject(createClone());
    const controller = new AbortController();
    const options = { branch: 'fix', signal: controller.signal, onProgress: () => controller.abort() };
    await expect(create('review', options)).rejects.toThrow('aborted');
    expect([listBranches(main), getBranchConfig(main)]).toEqual([['main'], '']);
  });
});
