// Writes that are concurrent with those of git, another user or another container.
import * as fs from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runCall } from '../../src/util/call.js';
import { withLock } from '../../src/platform/lock.js';
import { CAN_REPLACE_BUILT_INS, CAN_SET_GROUP_ID, USES_LINUX_CALLS } from '../support/host.js';
import { forEachImplementation } from '../support/implementations.js';
import { getUnprivilegedOptions, runCalls, runNode } from '../support/node-process.js';
import { Repo, makeTemporaryDirectory } from '../support/repo.js';
import {
  BRANCH,
  listBranches,
  expectFsckClean,
  createFlatProject,
  repeatCommand,
  createShellScript,
} from '../support/tasks.js';

forEachImplementation((implementation) => {
  test(
    'removals and expiry concurrent with pack-refs modify no other ref and restore no deleted ref',
    { tags: ['slow', 'nodegit'] },
    async () => {
      const { create, remove, main, pruneOrphans, recoveries, warnings } = createFlatProject();
      const id = main.id();
      const tags = Array.from({ length: 5000 }, (_, i) => `${id} refs/tags/v${10_000 + i}\n`);
      main.write({ '.git/packed-refs': `# pack-refs with: peeled fully-peeled sorted \n${tags.join('')}` });
      const stop = repeatCommand(main, 'git branch u$i && echo u$i; git pack-refs --all');
      onTestFinished(() => void vi.useRealTimers());
      for (let round = 0; round < (implementation.inProcess ? 100 : 10); round++) {
        const task = await create();
        await remove(round % 5 === 0 ? task.write({ new: `${round}\n` }) : task);
        if (round % 5 !== 4) continue;
        vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 15 * 86_400_000, shouldAdvanceTime: true });
        await pruneOrphans(main.dir, new Set());
        vi.useRealTimers();
      }
      const createdBranches = (await stop()).stdout.split('\n').filter(Boolean);
      expect(createdBranches.length).toBeGreaterThan(5);
      expect([warnings, await recoveries(), listBranches(main)]).toEqual([[], [], ['main', ...createdBranches].sort()]);
      expect(main.git('tag').split('\n')).toHaveLength(5000);
    },
  );

  test.runIf(CAN_SET_GROUP_ID)(
    'a second user of a shared repository creates, saves and removes a task',
    async ({ skip }) => {
      skip(process.getuid() !== 0 || process.env.SANITIZER_PRELOAD !== undefined, 'this needs root, and no sanitizer');
      const main = new Repo();
      const scratch = makeTemporaryDirectory();
      for (const directory of [process.env.TMPDIR, process.env.HOME]) fs.chmodSync(directory, 0o755);
      for (const directory of [main.dir, scratch]) fs.chownSync(directory, 0, 4000);
      for (const directory of [main.dir, scratch]) fs.chmodSync(directory, 0o2775);
      main.git('init', '--shared=group');
      main.write({ a: 'a\n' }).commit();
      vi.stubEnv('TMPDIR', scratch);
      vi.stubEnv('GIT_CONFIG_GLOBAL', new Repo(scratch).write({ config: '[safe]\ndirectory = *\n' }).path('config'));
      const body = `const { path, branch } = await calls.createWorktree(args[0], args[1], 'main');
      (await import('node:fs')).writeFileSync(path + '/new', args[1]);
      const saved = await calls.autosaveCommit(path, 'periodic');
      await calls.removeWorktree(args[0], path, branch);
      return saved;`;
      for (const user of [4001, 4002]) {
        const output = await runCalls(implementation, body, [main.dir, `by${user}`], getUnprivilegedOptions(user));
        expect(output).toEqual({ result: 'committed', warnings: [] });
      }
      expectFsckClean(main);
    },
  );
});

test('withLock creates a regular file, and deletes it on release', async () => {
  const directory = makeTemporaryDirectory();
  const path = `${directory}/index.lock`;
  const isFile = await runCall('test', path, {}, (call) => withLock(call, path, () => fs.lstatSync(path).isFile()));
  expect([isFile, fs.readdirSync(directory)]).toEqual([true, []]);
});

test.runIf(CAN_REPLACE_BUILT_INS)('locks work without hard links, and a killed owner’s are reclaimed', async () => {
  const { create, save } = createFlatProject();
  const task = (await create()).write({ new: 'x\n' });
  const program = `const fs = (await import('node:fs')).default;
    fs.linkSync = () => { throw Object.assign(new Error('no links'), { code: 'EPERM' }); };
    fs.promises.rename = () => process.kill(process.pid, 'SIGKILL');
    (await import('node:module')).syncBuiltinESMExports();
    await t.autosaveCommit(args[0], 'periodic');`;
  await expect(runNode(program, [task.dir])).rejects.toMatchObject({ signal: 'SIGKILL' });
  expect(fs.existsSync(task.gitPath('index.lock'))).toBe(true);
  expect(await save(task)).toBe('committed');
});

test.runIf(CAN_REPLACE_BUILT_INS)(
  'the lock of a killed container is reclaimed, and that of a running container is not',
  { tags: ['slow'] },
  async () => {
    const { create, save, main, warnings } = createFlatProject({ '.gitattributes': 'slow filter=slow\n' });
    const [killed, working] = [await create('killed'), await create('working')].map((task) =>
      task.write({ slow: 'x\n' }),
    );
    const [startedPath, resumePath] = [main.path('.git/began'), main.path('.git/go')];
    const filter = `[ -z "$ELSEWHERE" ] || { echo >> '${startedPath}'; until [ -e '${resumePath}' ]; do sleep 0.1; done; }; cat`;
    main.write({ '.git/filter': createShellScript(filter) }).config({ 'filter.slow.clean': main.path('.git/filter') });
    onTestFinished(() => fs.writeFileSync(resumePath, ''));
    // Under another host name, no process id can be checked.
    const autosaveOnOtherHost = (task, onLocked) => {
      const program = `(await import('node:os')).default.hostname = () => 'elsewhere';
      (await import('node:module')).syncBuiltinESMExports();
      const { existsSync } = await import('node:fs');
      const timer = setInterval(() => existsSync(args[1]) && ${onLocked}, 20);
      console.log(await t.autosaveCommit(args[0], 'periodic')); clearInterval(timer);`;
      return runNode(program, [task.dir, task.gitPath('index.lock')], ['env', 'ELSEWHERE=1']);
    };
    const runningAutosave = autosaveOnOtherHost(working, 'true');
    await expect(autosaveOnOtherHost(killed, "process.kill(process.pid, 'SIGKILL')")).rejects.toThrow();
    await vi.waitFor(() => expect(fs.existsSync(working.gitPath('index.lock'))).toBe(true), 10_000);
    const blockedAutosave = save(working);
    expect(await save(killed)).toBe('committed');
    expect(
      await Promise.race([blockedAutosave, new Promise((resolve) => setTimeout(resolve, 2000, 'still waits'))]),
    ).toBe('still waits');
    fs.writeFileSync(resumePath, '');
    expect([(await runningAutosave).stdout, await blockedAutosave].join()).toMatch(/committed/);
    expect(warnings).toEqual([]);
  },
);

test.runIf(USES_LINUX_CALLS)('a stale symlink lock of format 1 is reclaimed', async () => {
  const { create, save, main } = createFlatProject();
  const task = (await create()).write({ new: 'x\n' });
  const directory = makeTemporaryDirectory();
  const owner = await runCall('test', directory, {}, (call) =>
    withLock(call, `${directory}/lock`, () => fs.readdirSync(directory).find((name) => name !== 'lock')),
  );
  // The owner has the ids of this thread, but another start time.
  fs.symlinkSync(owner.split('.').with(3, '1').join(':'), task.gitPath('index.lock'));
  expect([await save(task), main.git('show', `${BRANCH}:new`)]).toEqual(['committed', 'x']);
});
