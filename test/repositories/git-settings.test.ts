import { existsSync, readdirSync } from 'node:fs';
import { userInfo } from 'node:os';
import { relative } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { runCall } from '../../src/util/call.js';
import { Dependencies } from '../../src/platform/dependencies.js';
import { findSystemAttributeFiles, findSystemConfigFiles } from '../../src/git/system-files.js';
import { openProject } from '../../src/index.js';
import { openRepository } from '../../src/backends/select.js';
import { forEachEngine } from '../support/implementations.js';
import { expectCode, openTestProject } from '../support/project.js';
import { GIT, isGitAtLeast, Repo, makeTemporaryDirectory } from '../support/repo.js';

const FAILING_HOOK = { executable: '#!/bin/sh\nexit 1\n' };

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

/** Puts a script on the PATH that runs `prelude`, and then git. */
function wrapGit(prelude) {
  const prefix = new Repo().write({ 'bin/git': { executable: `#!/bin/sh\n${prelude}\nexec ${GIT} "$@"\n` } });
  vi.stubEnv('PATH', `${prefix.path('bin')}:${process.env.PATH}`);
  return prefix;
}

/** Checks commit, checkpoint, update, land, remove and recover against what git then reports. */
async function expectWorkingLifecycle(main) {
  const { project, create } = await openTestProject(main);
  const { task, repo } = await create();
  expect(await task.commits()).toEqual([]);
  repo.write({ one: '1\n' }).commit('by git');
  expect(await task.commits()).toMatchObject([{ subject: 'by git' }]);
  repo.write({ two: '2\n' });
  const checkpoint = await task.checkpoint();
  repo.write({ two: null });
  await task.restore(checkpoint);
  main.write({ theirs: 'x\n' }).commit();
  await task.update();
  await task.remove();
  await (await project.recover('one')).land();
  expect(main.git('ls-tree', '--name-only', 'HEAD')).toBe('a.txt\none\ntheirs\ntwo');
  expect(main.git('status', '--porcelain')).toBe('');
  main.git('fsck');
}

test('a project opens if the directory of the system config does not exist', async () => {
  const main = Repo.create();
  // git ignores this file, but its existence makes taskdiff query git for the real path.
  wrapGit('export GIT_CONFIG_SYSTEM=/nonexistent/etc/gitconfig').write({
    'etc/gitconfig': '[taskdiff]\nbranchPrefix = unread/\n',
  });
  vi.stubEnv('GIT_CONFIG_NOSYSTEM', undefined);
  expect((await (await openTestProject(main)).create()).task.branch).toBe('task/one');
});

test("Apple's git reads share/git-core before /etc", async () => {
  const tools = new Repo().write({ 'CommandLineTools/usr/bin/git': { executable: '' } }).at('CommandLineTools/usr');
  vi.spyOn(process, 'platform', 'get').mockReturnValue('darwin');
  vi.stubEnv('GIT_CONFIG_NOSYSTEM', undefined).stubEnv('GIT_ATTR_NOSYSTEM', undefined);
  vi.stubEnv('DEVELOPER_DIR', tools.path('..'));
  for (const path of [tools.path('bin'), ...(existsSync('/usr/bin/git') ? ['/usr/bin'] : [])]) {
    vi.stubEnv('PATH', path);
    for (const [name, listFiles] of Object.entries({
      gitconfig: findSystemConfigFiles,
      gitattributes: findSystemAttributeFiles,
    }))
      expect(await runCall('test', '/', undefined, (call) => listFiles(call, new Dependencies()))).toEqual([
        tools.path(`share/git-core/${name}`),
        `/etc/${name}`,
      ]);
  }
});

forEachEngine(() => {
  test('an optional core.hooksPath applies only while it exists', async () => {
    const hooks = new Repo().at('hooks');
    const main = Repo.create().write({ '.git/hooks/commit-msg': { executable: '#!/bin/sh\necho default >"$1"\n' } });
    const { task, repo } = await (
      await openTestProject(main.config({ 'core.hooksPath': `:(optional)${hooks.dir}` }))
    ).create();
    repo.write({ one: '1\n' });
    expect(await task.commit('work')).toMatchObject({ subject: 'default' });
    hooks.write({ 'pre-commit': FAILING_HOOK });
    repo.write({ two: '2\n' });
    await expectCode(task.commit('work'), 'hook_failed');
  });

  test('core.hooksPath may start with ~user', async () => {
    const [hooks, { username, homedir }] = [new Repo().write({ 'pre-commit': FAILING_HOOK }), userInfo()];
    const main = Repo.create().config({ 'core.hooksPath': `~${username}/${relative(homedir, hooks.dir)}` });
    const { task, repo } = await (await openTestProject(main)).create();
    repo.write({ one: '1\n' });
    await expectCode(task.commit('work'), 'hook_failed');
    expect(await task.commit('work', { verify: false })).toMatchObject({ subject: 'work' });
  });

  test('hook.<event>.enabled=false disables the hook in the hooks directory', async () => {
    const main = Repo.create().write({ '.git/hooks/pre-commit': FAILING_HOOK });
    const { task, repo } = await (await openTestProject(main.config({ 'hook.pre-commit.enabled': false }))).create();
    repo.write({ one: '1\n' });
    expect(await task.commit('work')).toMatchObject({ subject: 'work' });
  });

  test('a bare repository is refused if git refuses it by default, unless it is explicit', async () => {
    const bare = Repo.create().clone('--bare');
    wrapGit('set -- -c safe.bareRepository=explicit "$@"');
    await runCall('test', bare.dir, undefined, async (call) => {
      expect((await (await openRepository(call, bare.dir, true)).refs.readHead(call)).ref).toBe('refs/heads/main');
    });
    await expectCode(openProject(bare.dir), 'git_failed', 'safe.bareRepository');
  });

  test('a task of a bare repository works under safe.bareRepository=explicit', async () => {
    const bare = Repo.create().clone('--bare');
    const linked = bare.addWorktree('linked');
    vi.stubEnv('GIT_CONFIG_GLOBAL', new Repo().write({ config: '[safe]\nbareRepository = explicit\n' }).path('config'));
    const { task, repo } = await (await openTestProject(linked, { worktreesDir: makeTemporaryDirectory() })).create();
    repo.write({ one: '1\n' });
    await task.land();
    await task.remove();
    expect(linked.git('show', 'main:one')).toBe('1');
  });

  test('git does not inherit the variables that override the storage formats', async () => {
    const main = Repo.create().config({ 'i18n.commitEncoding': 'ISO-8859-1' });
    const { task, repo } = await (await openTestProject(main)).create();
    repo.write({ one: '1\n' });
    wrapGit('[ -z "$GIT_REF_STORAGE_FORMAT$GIT_OBJECT_STORAGE_FORMAT" ] || exit 128');
    vi.stubEnv('GIT_REF_STORAGE_FORMAT', 'reftable').stubEnv('GIT_OBJECT_STORAGE_FORMAT', 'files:///nonexistent');
    expect(await task.commit('work')).toMatchObject({ subject: 'work' });
  });

  test.runIf(isGitAtLeast(54)).for(['reftable', 'files'])(
    'the task lifecycle works with extensions.refStorage=%s://<directory>',
    { tags: ['slow'] },
    async (format) => {
      const [main, directory] = [new Repo(), makeTemporaryDirectory()];
      main.run(['init'], { env: { GIT_REFERENCE_BACKEND: `${format}://${directory}` } });
      expect(main.git('config', 'extensions.refStorage')).toBe(`${format}://${directory}`);
      await expectWorkingLifecycle(main.write({ 'a.txt': 'a\n' }).commit());
    },
  );

  test.runIf(isGitAtLeast(98))(
    'the task lifecycle works with extensions.objectStorage=files://<directory>',
    async () => {
      const [main, directory] = [new Repo(), makeTemporaryDirectory()];
      main.run(['init'], { env: { GIT_OBJECT_STORAGE_FORMAT: `files://${directory}` } });
      await expectWorkingLifecycle(main.write({ 'a.txt': 'a\n' }).commit());
      expect(readdirSync(main.path('.git/objects'))).toEqual([]);
    },
  );
});
