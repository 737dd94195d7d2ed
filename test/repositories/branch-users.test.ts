import { expect, test } from 'vitest';
import { runCall } from '../../src/util/call.js';
import { OWN_IDENTITIES } from '../../src/git/identity.js';
import { openWorktree } from '../../src/index.js';
import { openRepository } from '../../src/backends/select.js';
import { listBranchUsers } from '../../src/operations/project/context.js';
import { forEachEngine } from '../support/implementations.js';
import { isGitAtLeast, Repo } from '../support/repo.js';

const withContext = (repo, callback) =>
  runCall('test', repo.dir, undefined, async (call) => callback({ ...(await openRepository(call, repo.dir)), call }));

/** Also checks that git refuses to move the branch exactly if it has a user. */
async function listUsers(repo, branch) {
  const users = await withContext(repo, (context) => listBranchUsers(context, `refs/heads/${branch}`));
  const moveBranch = expect(() => repo.git('branch', '--force', branch, branch));
  (users.length > 0 ? moveBranch : moveBranch.not).toThrow();
  return users.map(({ path, operation }) => [path, operation]);
}

function createStack(...initOptions) {
  const main = Repo.create(undefined, ...initOptions);
  const linked = main.addWorktree('top').write({ 'a.txt': 'one\n' }).commit();
  linked.git('branch', 'middle');
  linked.write({ 'a.txt': 'two\n' }).commit().commit();
  main.write({ 'a.txt': 'conflict\n' }).commit().git('branch', 'unused');
  return { main, linked };
}

const REF_FORMATS = isGitAtLeast(45) ? [[], ['--ref-format=reftable']] : [[]];

forEachEngine(() => {
  test.for(['--merge', '--apply', '--update-refs'])('rebase %s reserves its branches', async (option) => {
    const { main, linked } = createStack();
    expect(await listUsers(main, 'top')).toEqual([[linked.dir, undefined]]);
    linked.tryGit('rebase', option, 'main');
    expect(await listUsers(main, 'top')).toEqual([[linked.dir, 'rebase']]);
    expect(await listUsers(main, 'middle')).toEqual(option === '--update-refs' ? [[linked.dir, 'rebase']] : []);
    expect(await listUsers(main, 'unused')).toEqual([]);
  });

  test('a bisect reserves its original branch, even while HEAD is on another branch', async () => {
    const { main, linked } = createStack();
    linked.git('bisect', 'start', 'HEAD', 'HEAD~3');
    expect(await listUsers(main, 'top')).toEqual([[linked.dir, 'bisect']]);
    linked.git('checkout', 'unused');
    expect(await listUsers(main, 'top')).toEqual([[linked.dir, 'bisect']]);
    linked.git('bisect', 'reset', 'HEAD');
    expect(await listUsers(main, 'top')).toEqual([]);
  });

  test.for(REF_FORMATS)('symbolic branches are resolved recursively, and stay symbolic %s', async (initOptions) => {
    const repo = Repo.create(undefined, ...initOptions).commit();
    repo.git('symbolic-ref', 'refs/heads/trunk', 'refs/heads/main');
    repo.git('symbolic-ref', 'refs/heads/master', 'refs/heads/trunk');
    repo.git('symbolic-ref', 'HEAD', 'refs/heads/master');
    const [from, to] = [repo.id(), repo.id('HEAD~')];
    await withContext(repo, async (context) => {
      const { call, refs, gitDir } = context;
      expect(await refs.readCheckedOutBranch(call, gitDir)).toBe('refs/heads/main');
      expect(await refs.resolveSymbolicRef(call, 'refs/heads/master')).toBe('refs/heads/main');
      for (const name of ['main', 'trunk', 'master'])
        expect(await listBranchUsers(context, `refs/heads/${name}`)).toEqual([{ gitDir, path: repo.dir }]);
      await refs.updateRef(call, { ref: 'refs/heads/master', from, to, message: 'move', identities: OWN_IDENTITIES });
    });
    expect(repo.id('main')).toBe(to);

    await (await openWorktree(repo.write({ new: 'x\n' }).dir)).commit('through the aliases');
    expect(repo.git('symbolic-ref', 'refs/heads/master')).toBe('refs/heads/main');
    expect(repo.git('reflog', '-1', '--format=%gs', 'master')).toBe('commit: through the aliases');
  });
});
