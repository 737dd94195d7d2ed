// In a repository with `core.sharedRepository=group`, each user has a snapshot store and pins of their own.
import * as fs from 'node:fs';
import { expect, test, vi } from 'vitest';
import { CAN_SET_GROUP_ID } from '../support/host.js';
import { forEachEngine } from '../support/implementations.js';
import { getUnprivilegedOptions, runCalls } from '../support/node-process.js';
import { makeTemporaryDirectory, Repo } from '../support/repo.js';
import { collectGarbage, expectFsckClean } from '../support/tasks.js';

const CAN_SWITCH_USER = CAN_SET_GROUP_ID && process.getuid() === 0 && process.env.SANITIZER_PRELOAD === undefined;
const [FIRST_USER, SECOND_USER] = [4001, 4002];

function createSharedRepository(implementation) {
  const [parent, scratch] = [makeTemporaryDirectory(), makeTemporaryDirectory()];
  for (const directory of [process.env.TMPDIR, process.env.HOME]) fs.chmodSync(directory, 0o755);
  const main = new Repo(`${parent}/main`);
  fs.mkdirSync(main.dir);
  for (const directory of [parent, main.dir, scratch]) {
    fs.chownSync(directory, 0, 4000);
    fs.chmodSync(directory, 0o2775);
  }
  main.git('init', '--shared=group');
  main.write({ a: 'a\n' }).commit();
  vi.stubEnv('TMPDIR', scratch);
  const config = `[safe]\ndirectory = *\n[include]\npath = ${process.env.HOME}/.gitconfig\n`;
  vi.stubEnv('GIT_CONFIG_GLOBAL', new Repo(scratch).write({ config }).path('config'));

  /** Runs `body` with the project as `project`, and returns its result. */
  async function runAsUser(user, body) {
    const program = `const fs = await import('node:fs');
      const project = await t.openProject(args[0], { onWarning: ({ message }) => warnings.push(message) });
      try { ${body} } finally { await project.flushRemovals(); }`;
    const { result, warnings } = await runCalls(implementation, program, [main.dir], getUnprivilegedOptions(user));
    expect(warnings).toEqual([]);
    return result;
  }
  return { main, runAsUser };
}

const saveTask = (id) => `const task = await project.create('${id}');
  fs.writeFileSync(task.path + '/new', 'checkpoint of ${id}');
  await task.checkpoint();
  fs.writeFileSync(task.path + '/new', 'recovery of ${id}');
  await task.remove();`;

const recoverTask = (id) => `const ids = (await project.recoveries()).map(({ id }) => id);
  const task = await project.recover('${id}');
  const recovered = fs.readFileSync(task.path + '/new', 'utf8');
  await task.restore((await task.checkpoints())[0], { head: true });
  return [ids, recovered, fs.readFileSync(task.path + '/new', 'utf8')];`;

const COMPACT_STORE = `const tree = await t.openWorktree(args[0]);
  await tree.checkpoint();
  return tree.dropCheckpoints();`;

forEachEngine((implementation) => {
  test.runIf(CAN_SWITCH_USER)(
    'the snapshots of two users survive each other’s compaction and a gc',
    { tags: ['slow'] },
    async () => {
      const { main, runAsUser } = createSharedRepository(implementation);
      const users = Object.entries({ first: FIRST_USER, second: SECOND_USER });
      // Only the pins retain the commit on which each user's snapshots are based.
      for (const [id, user] of users) {
        await runAsUser(user, saveTask(id));
        main.git('commit', '--amend', '--message', `after ${id}`);
      }
      for (const [, user] of users) expect(await runAsUser(user, COMPACT_STORE)).toBe(1);
      expect(main.git('for-each-ref', '--format=%(objectname)', 'refs/taskdiff/')).not.toContain(main.id());
      collectGarbage(main);
      for (const [id, user] of users)
        expect(await runAsUser(user, recoverTask(id))).toEqual([[id], `recovery of ${id}`, `checkpoint of ${id}`]);
      expectFsckClean(main);
    },
  );

  test.runIf(CAN_SWITCH_USER && implementation.native)(
    'the second user keeps their snapshots after the first user’s store is deleted',
    { tags: ['slow'] },
    async () => {
      const { main, runAsUser } = createSharedRepository(implementation);
      await runAsUser(FIRST_USER, saveTask('first'));
      await runAsUser(SECOND_USER, saveTask('second'));
      fs.rmSync(main.getSnapshotStore(), { recursive: true });
      expect(await runAsUser(SECOND_USER, recoverTask('second'))).toContain('checkpoint of second');
    },
  );
});
