import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { forEachEngine, traceCalls } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { isGitAtLeast, Repo } from '../support/repo.js';
import { expectClean, expectFsckClean, readFileStates } from '../support/tasks.js';

/** The remotes of the submodules are deleted, so that any fetch fails. */
function createRepoWithSubmodules(...initOptions) {
  const [inner, outer] = [
    Repo.create({ deep: 'deep\n' }, ...initOptions),
    Repo.create({ lib: 'lib\n' }, ...initOptions),
  ];
  outer.git('tag', '-a', '-m', 'tag', 'v1');
  outer.git('submodule', 'add', inner.dir, 'in ner');
  const main = Repo.create({ a: 'a\n' }, ...initOptions);
  main.git('submodule', 'add', '--name', 'named', outer.commit().dir, 'vendor/outer');
  main.git('submodule', 'add', inner.dir, 'unused');
  main.commit().git('submodule', 'update', '--init', '--recursive');
  main.git('submodule', 'deinit', 'unused');
  for (const remote of [inner, outer]) fs.rmSync(remote.dir, { recursive: true });
  return main;
}

const readSubmoduleStatus = (repo) => repo.git('submodule', 'status', '--recursive').replace(/ \(.*/g, '');

forEachEngine(({ inProcess }) => {
  test('create() checks out the submodules of the main checkout, and they survive its deinit', async () => {
    const { main, create, warnings } = await openTestProject(createRepoWithSubmodules());
    const [state, files] = [readSubmoduleStatus(main), readFileStates(main, 'vendor/')];
    main.write({ 'vendor/outer/lib': 'the user’s edit\n' });
    const { result, processesStarted } = await traceCalls(() => create());
    const { task, repo } = result;
    expect([readSubmoduleStatus(repo), readFileStates(repo, 'vendor/'), warnings]).toEqual([state, files, []]);
    if (inProcess) expect(processesStarted).toBe(0);

    main.git('submodule', 'deinit', '--force', '--all');
    fs.rmSync(main.path('.git/modules'), { recursive: true });
    for (const path of ['', 'vendor/outer', 'vendor/outer/in ner']) expectClean(repo.at(path));
    expect(repo.at('vendor/outer').git('describe', 'origin/main')).toMatch(/^v1-1-/);
    expect([await task.counts(), await task.remove()]).toMatchObject([{ files: 0 }, { saved: false }]);
  });

  test(
    'remove() rejects with unsaved_work only for an unpushed submodule commit that the main checkout lacks',
    { tags: ['slow'] },
    async () => {
      const main = createRepoWithSubmodules();
      main.at('vendor/outer').write({ lib: 'unpushed\n' }).commit();
      const { create } = await openTestProject(main.commit());
      const [one, two] = [await create('one'), await create('two')];
      expect(one.repo.read('vendor/outer/lib')).toBe('unpushed\n');
      await one.task.remove();
      two.repo.at('vendor/outer').write({ lib: 'mine\n' }).commit();
      await expectCode(two.task.remove(), 'unsaved_work', 'none of its remotes');
    },
  );

  test('remove() locks the index of each submodule against concurrent commits', { tags: ['slow'] }, async () => {
    const { main, create } = await openTestProject(createRepoWithSubmodules());
    const { task, repo } = await create();
    // git runs this filter as the removal saves the new file.
    const commit = `env -i PATH="$PATH" git --git-dir='${repo.gitPath('modules/named')}' --work-tree=. -c user.name=a -c user.email=a@example.com commit --allow-empty -qm late`;
    main.config({ 'filter.late.clean': `${commit} 2>>'${main.path('.git/refused')}' >&2; cat` });
    repo.write({ '.gitattributes': 'new filter=late\n', new: 'new\n' });
    expect((await task.remove()).saved).toBe(true);
    expect(main.read('.git/refused')).toContain('index.lock');
  });

  test('create() warns and leaves a submodule empty if the main checkout lacks its commit', async () => {
    const main = createRepoWithSubmodules();
    main.git('update-index', '--cacheinfo', `160000,${'1'.repeat(40)},vendor/outer`);
    main.git('commit', '-m', 'not fetched');
    const { create, warnings } = await openTestProject(main);
    expect([readFileStates((await create()).repo, 'vendor/outer/'), warnings]).toMatchObject([
      [],
      [{ code: 'submodule_empty' }],
    ]);
  });
});

test.runIf(isGitAtLeast(48)).for(['--object-format=sha256', '--ref-format=reftable'])(
  'create() checks out submodules with %s',
  { tags: ['slow'] },
  async (option) => {
    const { main, create } = await openTestProject(createRepoWithSubmodules(option));
    const { repo } = await create();
    expect(readSubmoduleStatus(repo)).toBe(readSubmoduleStatus(main));
    expectFsckClean(repo.at('vendor/outer'));
  },
);
