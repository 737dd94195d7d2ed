// Gitlinks in an update and a landing.
import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { runCall } from '../../src/util/call.js';
import { followGitlinks, requireSubmodulesCanFollow } from '../../src/operations/transition/follow-gitlinks.js';
import { openWorkingTree } from '../../src/backends/select.js';
import { openContext } from '../../src/operations/project/context.js';
import { createDefaultSettings } from '../../src/operations/project/settings.js';
import { CAN_REPLACE_BUILT_INS } from '../support/host.js';
import { forEachEngine } from '../support/implementations.js';
import { readCheckoutState } from '../support/landing.js';
import { runNode } from '../support/node-process.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';

/** `lib` has the submodule `inner`. Their remotes are deleted, so every commit must come from a local checkout. */
async function createSuperproject() {
  const [inner, lib] = [
    Repo.create({ deep: '1\n' }),
    Repo.create({ code: '1\n', other: '1\n', '.gitignore': '*.o\n' }),
  ];
  lib.git('submodule', 'add', inner.dir, 'inner');
  const main = Repo.create({ a: 'a\n' });
  main.git('submodule', 'add', '--name', 'named', lib.commit().dir, 'lib');
  main.commit().git('submodule', 'update', '--init', '--recursive');
  for (const remote of [inner, lib]) fs.rmSync(remote.dir, { recursive: true });
  const context = await openTestProject(main);
  return { ...context, ...(await context.create()) };
}

function bumpSubmodules(repo) {
  repo.at('lib/inner').write({ deep: '2\n' }).commit();
  repo.at('lib').write({ code: '2\n', added: '2\n' }).commit();
  return repo.commit('bump');
}

function removeSubmodule(repo) {
  repo.git('rm', 'lib');
  return repo.commit('remove');
}

function addSubmodule(repo, path = 'extra') {
  const remote = Repo.create({ file: 'extra\n' });
  repo.git('submodule', 'add', remote.dir, path);
  fs.rmSync(remote.dir, { recursive: true });
  return repo.commit('add');
}

function setMissingCommit(repo) {
  repo.git('update-index', '--cacheinfo', `160000,${'1'.repeat(40)},lib`);
  repo.git('commit', '-m', 'not fetched');
}

const listSubmodules = (repo) => repo.git('submodule', 'status', '--recursive').replace(/ \(.*/g, '');
const getStatus = (repo) => repo.git('status', '--porcelain', '--ignore-submodules=none');
const getState = (repo) => [
  readCheckoutState(repo),
  listSubmodules(repo),
  readCheckoutState(repo.at('lib')),
  readCheckoutState(repo.at('lib/inner')),
];

async function expectOnlyFileLands({ main, task, repo }) {
  repo.write({ work: 'work\n' });
  expect((await task.changes()).files.map(({ path }) => path)).toEqual(['work']);
  await task.land();
  expect([main.git('diff', '--name-only', 'HEAD~', 'HEAD'), getStatus(repo)]).toEqual(['work', '']);
}

const BASE_CHANGES = {
  'a nested bump': bumpSubmodules,
  'a removal': removeSubmodule,
  'an addition': addSubmodule,
  'a rename': (main) => (main.git('mv', 'lib', 'moved'), main.commit()),
  'a replacement by files': (main) => removeSubmodule(main).write({ 'lib/code': 'vendored\n' }).commit(),
};

forEachEngine(() => {
  test.for(Object.keys(BASE_CHANGES))('update follows %s', { tags: ['matrix'] }, async (name) => {
    const context = await createSuperproject();
    const { main, task, repo, warnings } = context;
    BASE_CHANGES[name](main);
    await task.update();
    expect([listSubmodules(repo), getStatus(repo), warnings]).toEqual([listSubmodules(main), '', []]);
    await expectOnlyFileLands(context);
    await task.remove();
    expect(repo.has()).toBe(false);
  });

  test.for(['a nested bump', 'a removal'])('a task that lands follows %s', { tags: ['slow'] }, async (name) => {
    const context = await createSuperproject();
    BASE_CHANGES[name](context.main);
    context.repo.write({ first: 'first\n' });
    await context.task.land();
    expect(listSubmodules(context.repo)).toBe(listSubmodules(context.main));
    await expectOnlyFileLands(context);
  });

  test('a missing commit empties the checkout, and the gitlink stays', async () => {
    const context = await createSuperproject();
    const { main, task, repo, warnings } = context;
    setMissingCommit(main);
    await task.update();
    expect([fs.readdirSync(repo.path('lib')), warnings]).toMatchObject([[], [{ code: 'submodule_empty' }]]);
    await expectOnlyFileLands(context);
  });

  test('the ignored files of a removed submodule stay, and do not land', { tags: ['slow'] }, async () => {
    const context = await createSuperproject();
    context.repo.write({ 'lib/build/a b.o': 'object\n' });
    removeSubmodule(context.main);
    await context.task.update();
    await expectOnlyFileLands(context);
    expect(context.repo.read('lib/build/a b.o')).toBe('object\n');
  });

  test('a bump keeps unrelated edits and the commit of a checked-out branch', { tags: ['slow'] }, async () => {
    const { main, task, repo } = await createSuperproject();
    const lib = repo.at('lib').write({ other: 'mine\n' });
    lib.git('switch', '-c', 'topic');
    const topic = lib.id();
    bumpSubmodules(main);
    await task.update();
    expect([lib.id(), lib.id('topic'), getStatus(lib)]).toEqual([main.id('HEAD:lib'), topic, ' M other']);
  });

  test.for([
    ['lib/inner/deep', bumpSubmodules],
    ['lib/added', bumpSubmodules],
    ['lib/untracked', removeSubmodule],
    ['lib/inner/deep', removeSubmodule],
    ['lib/other', setMissingCommit],
  ])('a local change to %s rejects with dirty (%#)', { tags: ['matrix'] }, async ([path, changeBase]) => {
    const { main, task, repo } = await createSuperproject();
    changeBase(main);
    const before = getState(repo.write({ [path]: 'mine\n' }));
    expect((await expectCode(task.update(), 'dirty')).paths).toEqual([path]);
    expect(getState(repo)).toEqual(before);
  });

  test.for(Object.keys(BASE_CHANGES))('a failed ref update rolls back %s', { tags: ['matrix'] }, async (name) => {
    const { main, task, repo } = await createSuperproject();
    BASE_CHANGES[name](main);
    const before = getState(repo);
    const hook = `#!/bin/sh\n! grep -q ' ${repo.git('symbolic-ref', 'HEAD')}$'\n`;
    main.write({ '.git/hooks/reference-transaction': { executable: hook } });
    await expectCode(task.update(), 'git_failed');
    expect([...getState(repo), repo.has('extra'), repo.has('moved')]).toEqual([...before, false, false]);
  });

  test(
    'followGitlinks follows the index of a conflicted git merge, but no conflicted gitlink',
    { tags: ['slow'] },
    async () => {
      const { main, repo } = await createSuperproject();
      const runOperation = (operation, commits) =>
        runCall('test', main.dir, undefined, async (call) =>
          operation(
            await openContext(call, createDefaultSettings(console.warn), main.dir),
            await openWorkingTree(call, repo.dir),
            commits,
          ),
        );
      const ancestor = main.id();
      const from = repo.write({ a: 'task\n' }).commit().id();
      const to = bumpSubmodules(main.write({ a: 'base\n' })).id();
      repo.write({ 'lib/code': 'mine\n' });
      await expectCode(runOperation(requireSubmodulesCanFollow, { from: ancestor, to }), 'dirty');
      repo.write({ 'lib/code': '1\n' }).tryGit('merge', to);
      await runOperation(followGitlinks, { from, to });
      expect([listSubmodules(repo), getStatus(repo)]).toEqual([listSubmodules(main), 'UU a\nM  lib']);

      for (const checkout of [main, repo]) checkout.at('lib').write({ other: checkout.dir }).commit();
      const commits = { from: repo.commit().id(), to: main.commit().id() };
      repo.tryGit('merge', commits.to);
      await runOperation(followGitlinks, commits);
      expect([getStatus(repo), repo.read('lib/other')]).toEqual(['UU lib', repo.dir]);
    },
  );

  test('land copies the commits that only the task has, nested ones too', { tags: ['slow'] }, async () => {
    const { main, task, repo } = await createSuperproject();
    addSubmodule(bumpSubmodules(repo));
    const [expected, oldCommit] = [listSubmodules(repo), main.at('lib').id()];
    await task.land();
    expect(main.at('lib').id()).toBe(oldCommit);
    await task.remove();
    for (const path of ['lib', 'lib/inner']) main.at(path).git('gc', '--prune=now');
    main.git('submodule', 'update', '--init', '--recursive');
    expect([listSubmodules(main), main.read('lib/inner/deep'), main.read('extra/file')]).toEqual([
      expected,
      '2\n',
      'extra\n',
    ]);
  });

  test('land rejects a gitlink without a .gitmodules entry', async () => {
    const { main, task, repo } = await createSuperproject();
    repo.git('init', 'app');
    repo.at('app').write({ file: 'app\n' }).commit();
    const before = main.id();
    expect((await expectCode(task.land(), 'invalid_argument', '.gitmodules')).paths).toEqual(['app']);
    expect(main.id()).toBe(before);
  });
});

test.runIf(CAN_REPLACE_BUILT_INS).for(['a nested bump', 'a removal'])(
  'a kill during %s is rolled back',
  { tags: ['slow'] },
  async (name) => {
    const { main, task, repo } = await createSuperproject();
    BASE_CHANGES[name](main);
    const before = getState(repo);
    const program = `const fs = (await import('node:fs')).default;
    const { unlinkSync } = fs;
    fs.unlinkSync = (path) => (unlinkSync(path), String(path).endsWith('lib/code') && process.kill(process.pid, 'SIGKILL'));
    (await import('node:module')).syncBuiltinESMExports();
    await (await (await t.openProject(args[0])).task('one')).update();`;
    await expect(runNode(program, [main.dir])).rejects.toMatchObject({ signal: 'SIGKILL' });
    await task.status();
    expect(getState(repo)).toEqual(before);
  },
);
