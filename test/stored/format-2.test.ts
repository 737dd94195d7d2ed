// The archive contains what release 0.3.0 wrote with its clock in 2090, so that nothing expires: the task `open` with a
// checkpoint; `removed`, which was saved twice; `stopped`, removed during a rebase with an autostash; and a spare.
// Each uncommitted file contains the word SECRET.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { runCalls, runKilled, UNPRIVILEGED } from '../support/node-process.js';
import { openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';
import { extractArchive } from '../support/stored.js';
import { IS_EXHAUSTIVE, iterateSteps, SWEEP } from '../support/sweep.js';
import { collectGarbage, expectClean, expectFsckClean } from '../support/tasks.js';

const RECOVERIES = [
  { id: 'stopped', commit: '51702cad0944c8a8dfe70667f48859b137c74dd4', earlier: [] },
  {
    id: 'removed',
    commit: 'bd6cfbe901a35e96e9aa7105cff8da67ae1b1eed',
    earlier: ['99e0612af8e15ce6ecfc7cb39140089eab9aa9bc'],
  },
];
const CHECKPOINT = { commit: 'dc8a2fa7212d9dc7beff64d80633f5d9ee15dc48', label: 'turn 1' };

const openArchive = () => openTestProject(extractArchive(2).at('project'));

async function expectMigrated({ main, project }) {
  expect(await project.recoveries()).toMatchObject(RECOVERIES);
  expect(await (await project.task('open')).checkpoints()).toMatchObject([CHECKPOINT]);
  expect(main.git('log', '--all', '--patch', '-m')).not.toContain('SECRET');
  collectGarbage(main);
  expect(main.snapshotGit('fsck', '--no-dangling', '--no-progress')).toBe('');
}

forEachEngine(({ native }) => {
  test('the snapshots move to the private store with their ids, and can be restored after a gc', async () => {
    const { main, project, warnings } = await openArchive();
    await expectMigrated({ main, project });
    const open = await project.task('open');
    expect((await open.restore(CHECKPOINT)).changed).toEqual(['idea', 'new']);

    const task = await project.recover('removed', { commit: RECOVERIES[1].earlier[0] });
    const repo = new Repo(task.path);
    expect([repo.git('status', '--porcelain'), repo.read('new'), repo.read('.env')]).toEqual([
      'A  staged\n?? new',
      'SECRET new\n',
      'KEY=1\n',
    ]);
    await task.restore((await task.checkpoints())[0]);
    expect(repo.read('idea')).toBe('SECRET idea\n');

    const stopped = new Repo((await project.recover('stopped')).path);
    stopped.git('rebase', '--abort');
    expect([stopped.read('a'), stopped.read('b'), warnings]).toEqual(['ours\n', 'SECRET stashed\n', []]);
    expectFsckClean(main);
  });

  test('openProject() moves the snapshots, also if their refs are packed', async () => {
    const main = extractArchive(2).at('project');
    main.git('pack-refs', '--all');
    await openTestProject(main);
    expect(main.git('log', '--all', '--patch', '-m')).not.toContain('SECRET');
  });

  test('openProject() succeeds without a warning in a read-only repository', { tags: ['slow'] }, async () => {
    const main = extractArchive(2).at('project');
    execFileSync('chmod', ['-R', 'a-w', main.dir]);
    onTestFinished(() => void execFileSync('chmod', ['-R', 'u+w', main.dir]));
    const body = 'await t.openProject(args[0], { onWarning: ({ message }) => warnings.push(message) });';
    expect(await runCalls({ native, inProcess: native }, body, [main.dir], UNPRIVILEGED)).toEqual({ warnings: [] });
    expect(main.git('log', '--all', '--patch', '-m')).toContain('SECRET');
  });

  test.runIf(native && process.getuid() === 0)('openProject() leaves the snapshots of another user', async () => {
    const main = extractArchive(2).at('project');
    fs.chownSync(main.path('.git'), 4001, 4000);
    vi.stubEnv('GIT_CONFIG_GLOBAL', new Repo().write({ config: '[safe]\ndirectory = *\n' }).path('config'));
    await openTestProject(main);
    expect(fs.existsSync(main.getSnapshotStore())).toBe(false);
  });

  test.runIf(native)(
    'the pool of spares is kept, and create() gives a clean checkout',
    { tags: ['slow'] },
    async () => {
      const { project, create, ids } = await openArchive();
      expect(await project.spares()).toMatchObject({ count: 1, base: 'main' });
      expectClean((await create('new')).repo);
      await project.prepare({ count: 0 });
      expect([await ids(), await project.spares()]).toMatchObject([['new', 'open'], { ready: 0 }]);
    },
  );

  test.runIf(native)(
    'a snapshot with an empty object file does not block the migration',
    { tags: ['slow'] },
    async () => {
      const main = extractArchive(2).at('project');
      const id = main.id(`${CHECKPOINT.commit}^2`);
      main
        .write({ [`.git/objects/${id.replace(/../, '$&/')}`]: null })
        .write({ [`.git/objects/${id.replace(/../, '$&/')}`]: '' });
      const { project } = await openTestProject(main);
      expect(await project.recoveries()).toMatchObject(RECOVERIES);
      expect(await (await project.task('open')).checkpoints()).toEqual([]);
    },
  );

  test.runIf(native)('the next call completes a migration that was killed at any step', SWEEP, async () => {
    for (const step of iterateSteps()) {
      // Most steps take or release a lock, and leave the same data as their neighbours.
      if (IS_EXHAUSTIVE && step % 5 !== 0) continue;
      const main = extractArchive(2).at('project');
      const wasKilled = runKilled({ step, use: 'auto', project: main.dir, name: 'recoveries', args: [] });
      await expectMigrated(await openTestProject(main));
      if (!wasKilled) return expect(step).toBeGreaterThan(15);
    }
  });
});
