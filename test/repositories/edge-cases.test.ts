// Config, layouts and resource limits under which in-process results could differ from git's.
import * as fs from 'node:fs';
import { expect, test, vi } from 'vitest';
import { autosaveCommit, worktreeDiff, worktreeShortstat } from '../../src/index.js';
import { HAS_NODEGIT } from '../support/host.js';
import { forEachImplementation } from '../support/implementations.js';
import { getUnprivilegedOptions, runCalls, UNPRIVILEGED } from '../support/node-process.js';
import { expectSameAsGit } from '../support/oracle.js';
import { isGitAtLeast, generateLines, Repo, waitForClockTick } from '../support/repo.js';
import { createFlatProject } from '../support/tasks.js';

function ignoreSecretIf(repo, condition) {
  const files = new Repo().write({ ignore: 'secret.env\n' });
  files.write({ config: `[core]\nexcludesFile = ${files.path('ignore')}\n` });
  return repo
    .config({ [`includeIf.${condition}.path`]: files.path('config') })
    .write({ 'secret.env': 'x\n', new: 'y\n' });
}

forEachImplementation((implementation) => {
  test('autosaveCommit honors an includeIf condition that only git implements', async ({ skip }) => {
    skip(!isGitAtLeast(56), 'this needs git 2.56');
    const repo = Repo.task();
    await autosaveCommit(ignoreSecretIf(repo, `worktree:${repo.dir}`).dir, 'periodic');
    expect(repo.git('ls-files')).toBe('a.txt\nnew');
  });

  test('includeIf.gitdir matches the symlink through which the repository is opened', async () => {
    const repo = Repo.task();
    const link = new Repo().write({ link: { link: repo.dir } }).at('link');
    ignoreSecretIf(repo, `gitdir:${link.dir}/`);
    for (const { dir } of [link, repo]) {
      const untracked = repo.run(['status', '--porcelain'], { cwd: dir, env: { PWD: dir } }).match(/^\?\?/gm);
      expect([untracked.length, (await worktreeShortstat(dir, 'main')).files]).toEqual(
        dir === link.dir ? [1, 1] : [2, 2],
      );
    }
    await autosaveCommit(link.dir, 'periodic');
    expect(repo.git('ls-files')).toBe('a.txt\nnew');
  });

  test('an unreadable global config file is skipped', async () => {
    const repo = Repo.task().write({ new: 'x\n' });
    const home = new Repo().write({ '.gitconfig': '' });
    fs.chmodSync(home.path('.gitconfig'), 0);
    const wrapper = [...UNPRIVILEGED, 'env', `HOME=${home.dir}`];
    const output = await runCalls(
      implementation,
      "return calls.worktreeShortstat(args[0], 'main')",
      [repo.dir],
      wrapper,
    );
    expect(output.result).toEqual({ adds: 1, dels: 0, files: 1 });
  });

  test('HEAD may be a symbolic link to a packed branch', async () => {
    const repo = Repo.task().write({ new: 'x\n' }).commit();
    await waitForClockTick();
    await expectSameAsGit(repo);
    repo.git('pack-refs', '--all');
    for (const [branch, files] of [
      ['task', 1],
      ['main', 0],
    ]) {
      repo.git('checkout', branch);
      repo.write({ '.git/HEAD': { link: `refs/heads/${branch}` } });
      expect((await expectSameAsGit(repo)).counts.files).toBe(files);
    }
  });

  test('a revision walk stops at the shallow boundary, even if the commit-graph has older commits', async () => {
    const origin = Repo.create();
    const repo = origin.write({ second: 'x\n' }).commit().clone();
    repo.git('checkout', '-b', 'task', 'HEAD~');
    repo.write({ mine: 'y\n' }).commit().git('commit-graph', 'write', '--reachable');
    repo.git('fetch', '--depth=1');
    expect(repo.tryGit('merge-base', 'main', 'HEAD')).toBe('');
    expect(await worktreeDiff(repo.dir, 'main')).toContain('share no commit');
  });

  test('create rejects a bare repository under safe.bareRepository=explicit, as git does', async () => {
    const { create, main } = createFlatProject(Repo.create().clone('--bare'), { worktreesDir: '../bare-tasks' });
    vi.stubEnv('GIT_CONFIG_GLOBAL', new Repo().write({ config: '[safe]\nbareRepository = explicit\n' }).path('config'));
    expect(() => main.git('branch')).toThrow('safe.bareRepository');
    await expect(create()).rejects.toThrow('safe.bareRepository');
  });
});

test.runIf(HAS_NODEGIT)('nodegit is not loaded if RLIMIT_NPROC is too low for its threads', async ({ skip }) => {
  skip(process.getuid() !== 0 || process.env.SANITIZER_PRELOAD !== undefined, 'this needs root, and no sanitizer');
  const repo = Repo.task().write({ new: 'x\n' }).commit();
  const home = new Repo().write({ '.gitconfig': '[safe]\ndirectory = *\n' });
  for (const directory of [process.env.TMPDIR, home.dir, repo.dir]) fs.chmodSync(directory, 0o755);
  const wrapper = ['prlimit', '--nproc=20', ...getUnprivilegedOptions(4003), 'env', `HOME=${home.dir}`];
  const body =
    "return [await calls.worktreeShortstat(args[0], 'main'), (await t.explain(args[0])).repository.implementation]";
  const output = await runCalls({ native: true, inProcess: true }, body, [repo.dir], wrapper);
  expect(output.result).toEqual([{ adds: 1, dels: 0, files: 1 }, 'native']);
});

test.each(['loose', 'packed'])(
  'worktreeDiff fails on a truncated commit behind 300 %s commits',
  async (storageFormat) => {
    const repo = Repo.task().commit('damaged');
    const corruptObjectPath = repo.path(`.git/objects/${repo.id().replace(/^../, '$&/')}`);
    const commits = generateLines(300).replace(
      /.*\n/g,
      'commit refs/heads/task\ncommitter T <t@example.com> 2000000000 +0000\ndata 0\n',
    );
    const input = commits.replace('data 0\n', `data 0\nfrom ${repo.id()}\n`);
    repo.run(['-c', `fastimport.unpackLimit=${storageFormat === 'loose' ? 999 : 0}`, 'fast-import', '--quiet'], {
      input,
    });
    fs.chmodSync(corruptObjectPath, 0o644);
    fs.truncateSync(corruptObjectPath, 60);
    expect(await worktreeDiff(repo.dir, 'main')).toMatch(/^\(diff failed: .*(corrupt|unable to unpack)/);
  },
);
