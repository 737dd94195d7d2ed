import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { expectClean } from '../support/tasks.js';

const getMode = (path) => fs.statSync(path).mode & 0o777;
const getModes = (repo, modes) =>
  Object.fromEntries(Object.keys(modes).map((path) => [path, getMode(repo.path(path))]));

function setModes(repo, modes) {
  for (const [path, mode] of Object.entries(modes)) fs.chmodSync(repo.path(path), mode);
}

const createRepoWithKey = () =>
  Repo.create({ '.gitignore': 'keys/\n', '.worktreeinclude': 'keys/\n', 'config/app/a': 'a\n', 'src/a': 'a\n' }).write({
    'config/app/keys/key': 'secret\n',
  });

forEachEngine(() => {
  test('the tracked directories above a copy are no more readable than their source', async () => {
    const { main, create } = await openTestProject(createRepoWithKey());
    const modes = { config: 0o700, 'config/app': 0o711, 'config/app/keys': 0o750, 'config/app/keys/key': 0o644 };
    setModes(main, modes);
    const { repo } = await create();
    expect(getModes(repo, modes)).toEqual(modes);
    expect(getMode(repo.path('src'))).toBe(getMode(main.path('src')));
    expectClean(repo);
  });

  test('a task outside a private directory that contains the main checkout is private', async () => {
    const parent = new Repo();
    fs.renameSync(createRepoWithKey().dir, parent.path('main'));
    setModes(parent, { '': 0o700, main: 0o755 });
    const { create } = await openTestProject(parent.at('main'), { worktreesDir: new Repo().dir });
    expect(getMode((await create()).repo.dir)).toBe(0o700);
  });

  test.runIf(process.getuid() === 0)(
    'create() preserves the group and the group permissions of the source',
    async () => {
      const { main, create } = await openTestProject(createRepoWithKey());
      const modes = { config: 0o750, 'config/app/keys': 0o750, 'config/app/keys/key': 0o640 };
      setModes(main, modes);
      for (const path of Object.keys(modes)) fs.chownSync(main.path(path), -1, 4321);
      const { repo } = await create();
      expect(getModes(repo, modes)).toEqual(modes);
      expect(Object.keys(modes).map((path) => fs.statSync(repo.path(path)).gid)).toEqual([4321, 4321, 4321]);
    },
  );

  test('a submodule’s directories and repository are no more readable than their source', async () => {
    const { main, create } = await openTestProject();
    main.git('submodule', 'add', '--name', 'lib', Repo.create({ 'd/é': 'x\n' }).dir, 'vendor/lib');
    const modes = { vendor: 0o751, 'vendor/lib': 0o711, 'vendor/lib/d': 0o700, 'vendor/lib/d/é': 0o600 };
    const gitModes = { '': 0o750, config: 0o600, objects: 0o700, logs: 0o700, 'packed-refs': 0o600 };
    setModes(main.commit(), modes);
    setModes(main.at('.git/modules/lib'), gitModes);
    const { repo } = await create();
    expect(getModes(repo, modes)).toEqual(modes);
    expect(getModes(new Repo(repo.gitPath('modules/lib')), gitModes)).toEqual(gitModes);
    expect(repo.at('vendor/lib').git('status', '--porcelain')).toBe('');
  });
});
