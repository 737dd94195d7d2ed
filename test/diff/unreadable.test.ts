import * as fs from 'node:fs';
import { expect, test } from 'vitest';
import { forEachImplementation } from '../support/implementations.js';
import { runNode, UNPRIVILEGED } from '../support/node-process.js';
import { readGitResults } from '../support/oracle.js';
import { Repo } from '../support/repo.js';

forEachImplementation(({ native }) => {
  test.each([
    ['file', 'secret', 'secret', 0],
    ['file in a directory that can only be listed', 'directory/f', 'directory', 0o644],
    ['directory', 'directory/f', 'directory', 0],
  ])('the diff calls skip a new %s that cannot be read', { tags: ['slow'] }, async (_, file, restrictedPath, mode) => {
    const repo = Repo.task().write({ 'a.txt': 'edited\n', z: 'new\n' });
    const { patch, stat, counts } = readGitResults(repo, 'main');
    fs.chmodSync(repo.write({ [file]: 'x\n' }).path(restrictedPath), mode);
    const program = `t.configure({ engine: '${native ? 'auto' : 'git'}' });
      const results = [t.worktreeDiff, t.worktreeDiffStat, t.worktreeShortstat, t.collectChanges].map((call) => call(...args));
      console.log(JSON.stringify(await Promise.all(results)));`;
    const { stdout } = await runNode(program, [repo.dir, 'main'], UNPRIVILEGED);
    fs.chmodSync(repo.path(restrictedPath), 0o700);
    expect(JSON.parse(stdout)).toMatchObject([
      patch,
      stat,
      counts,
      { changes: { files: [{ path: 'a.txt' }, { path: 'z' }] } },
    ]);
  });
});
