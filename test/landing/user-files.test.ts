// The effect of `land`, its rollback and `restore` on the user's uncommitted and ignored files.
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { USES_LINUX_CALLS } from '../support/host.js';
import { forEachEngine } from '../support/implementations.js';
import { readCheckoutState, editLine, FILES } from '../support/landing.js';
import { runNode } from '../support/node-process.js';
import { expectCode, openTestProject } from '../support/project.js';
import { Repo } from '../support/repo.js';

const HOOK = '.git/hooks/reference-transaction';
const getStatus = (repo) => repo.git('status', '--porcelain');

async function createTask(main = Repo.create(FILES)) {
  const context = await openTestProject(main);
  return { ...context, ...(await context.create()) };
}

/** Runs `script` once, when git has locked main for an update. */
const setMainHook = (main, script) =>
  main.write({
    [HOOK]: {
      executable: `#!/bin/sh\n[ "$1" = prepared ] && grep -q ' refs/heads/main$' || exit 0\nrm "$0"\n${script}\n`,
    },
  });

/** Kills a landing after it has written the files and the index. The orphaned git then runs `script`. */
async function killLanding(main, script = 'exit 1') {
  setMainHook(main, `kill -KILL "$LANDING_PID"\n${script}`);
  const program = `process.env.LANDING_PID = process.pid;
    await (await (await t.openProject(args[0])).task('one')).land();`;
  await expect(runNode(program, [main.dir])).rejects.toMatchObject({ signal: 'SIGKILL' });
}

function createFilteredRepository() {
  const main = Repo.create({ '.gitattributes': 'notebook filter=strip\n', notebook: 'one\n\n\n\ntwo\n' });
  return main.config({ 'filter.strip.clean': 'sed /^output/d' });
}

forEachEngine(() => {
  test.for(['--no-sparse-index', '--sparse-index'])('ignored files outside the cone stay with %s', async (option) => {
    const main = Repo.create({ ...FILES, 'api/x': 'x\n', 'api/y': 'y\n' });
    const other = await createTask(main);
    main.git('sparse-checkout', 'set', '--cone', option, 'src');
    const { task, repo } = await other.create('two');
    for (const checkout of [main, repo]) checkout.write({ 'api/keep.log': 'ignored\n' });
    other.repo.write({ 'api/x': 'changed\n', 'src/new': 'new\n' });
    await other.task.land();
    await task.update();
    for (const checkout of [main, repo]) {
      expect([fs.readdirSync(checkout.path('api')), checkout.read('src/new')]).toEqual([['keep.log'], 'new\n']);
      expect([getStatus(checkout), checkout.git('config', 'core.sparseCheckoutCone')]).toEqual(['', 'true']);
    }
    fs.rmSync(main.path('api'), { recursive: true });
    other.repo.write({ 'src/new': 'newer\n' });
    await other.task.land();
    expect(main.read('.git/index').includes('sdir')).toBe(option === '--sparse-index');
  });

  test('a rollback keeps the user’s files that equal the incoming ones', async () => {
    const { main, task, repo } = await createTask();
    const shared = { '.env': 'secret\n', 'a.txt': 'same\n', 'b.txt': null };
    repo.write({ ...shared, 'src/c.txt': null, 'src/new': 'new\n' }).commit();
    const before = readCheckoutState(setMainHook(main, 'exit 1').write(shared));
    await expectCode(task.land(), 'git_failed');
    expect(readCheckoutState(main)).toEqual(before);
  });

  test('land and restore write into a bind mount', async ({ skip }) => {
    const { main, task, repo } = await createTask();
    for (const path of [main.path('src'), repo.path('src')]) {
      skip(spawnSync('mount', ['--bind', path, path]).status !== 0, 'this needs the right to mount');
      onTestFinished(() => void execFileSync('umount', ['--lazy', path]));
    }
    const files = { 'src/c.txt': { executable: 'new\n' }, 'src/d/link': { link: '../c.txt' } };
    const checkpoint = await (repo.write(files), task.checkpoint());
    repo.write({ 'src/c.txt': 'later\n', 'src/d': null });
    await task.restore(checkpoint);
    const before = readCheckoutState(setMainHook(main, 'exit 1'));
    await expectCode(task.land(), 'git_failed');
    expect(readCheckoutState(main)).toEqual(before);
    await task.land();
    expect([main.read('src/d/link'), getStatus(main)]).toEqual(['new\n', '']);
    expect(fs.readdirSync(main.path('src')).sort()).toEqual(['c.txt', 'd']);
  });

  test.for([
    [
      'stripped output',
      createFilteredRepository,
      (main) => main.write({ notebook: `${main.read('notebook')}output\n` }),
    ],
    ['an executable bit', createFilteredRepository, (main) => fs.chmodSync(main.path('notebook'), 0o755)],
    [
      'CRLF',
      () => Repo.create({ '.gitattributes': '* text\n', notebook: 'one\n' }),
      (main) => main.write({ notebook: 'one\r\n' }),
    ],
  ])('a file that differs only by %s is dirty', async ([, createRepository, changeFile]) => {
    const { main, task, repo } = await createTask(createRepository());
    changeFile(main);
    const before = [main.read('notebook'), fs.statSync(main.path('notebook')).mode];
    for (const content of ['task\n', null]) {
      repo.write({ notebook: content }).commit();
      expect(() => main.git('merge', repo.id())).toThrow('would be overwritten');
      expect((await expectCode(task.land(), 'dirty')).paths).toEqual(['notebook']);
    }
    expect([main.read('notebook'), fs.statSync(main.path('notebook')).mode]).toEqual(before);
  });

  test('a converted file that git reports as unmodified is overwritten', async () => {
    const { main, task, repo } = await createTask(Repo.create({ '.gitattributes': '* text\n', file: 'one\r\n' }));
    fs.utimesSync(main.path('file'), 1, 1);
    repo.write({ file: 'two\n' });
    await task.land();
    expect(main.read('file')).toBe('two\n');
  });

  test('update carries an edit that survives conversion, and rejects one that does not', async () => {
    const main = createFilteredRepository();
    const { task, repo } = await createTask(main.write({ '.git/info/attributes': 'notebook eol=crlf\n' }));
    editLine(main, 'notebook', 1, 'base').commit();
    repo.write({ notebook: 'one\r\n\r\n\r\n\r\nmine\r\noutput\r\n' });
    await expectCode(task.update(), 'dirty');
    repo.write({ notebook: 'one\r\n\r\n\r\n\r\nmine\r\n' });
    await task.update();
    expect(repo.read('notebook')).toBe('base\r\n\r\n\r\n\r\nmine\r\n');
  });

  test('a restore overwrites a file with stripped output', async () => {
    const { task, repo } = await createTask(createFilteredRepository());
    const [checkpoint, content] = [await task.checkpoint(), repo.read('notebook')];
    repo.write({ notebook: { executable: 'edited\noutput\n' } });
    await task.restore(checkpoint);
    expect([repo.read('notebook'), getStatus(repo)]).toEqual([content, '']);
  });

  test('a restore with head sets exactly the checkpoint’s index flags', async () => {
    const { task, repo } = await createTask();
    const listFlags = () => repo.git('ls-files', '-v');
    const [checkpoint, plain] = [await task.checkpoint(), listFlags()];
    repo.git('update-index', '--skip-worktree', 'a.txt', 'src/c.txt');
    repo.git('update-index', '--assume-unchanged', 'b.txt', 'src/c.txt');
    const flagged = listFlags();
    const { undo } = await task.restore(checkpoint, { head: true });
    expect(listFlags()).toBe(plain);
    await task.restore(undo, { head: true });
    expect(listFlags()).toBe(flagged);
  });

  test('update and land set ORIG_HEAD in the worktree that they move', async () => {
    const { main, task, repo } = await createTask();
    const [taskCommit, baseCommit] = [
      editLine(repo, 'a.txt', 1).commit().id(),
      editLine(main, 'b.txt', 1).commit().id(),
    ];
    await task.update();
    expect(repo.id('ORIG_HEAD')).toBe(taskCommit);
    await task.land();
    expect(main.id('ORIG_HEAD')).toBe(baseCommit);
  });
});

test.runIf(USES_LINUX_CALLS)('recovery keeps the user’s files that equal the incoming ones', async () => {
  const { main, project, repo } = await createTask();
  repo.write({ '.env': 'secret\n', 'a.txt': 'task\n', 'b.txt': null }).commit();
  const before = readCheckoutState(main.write({ '.env': 'secret\n' }));
  await killLanding(main);
  fs.rmSync(main.path('.git/index.lock'));
  main.git('update-index', '--force-write-index');
  await project.tasks();
  expect(readCheckoutState(main)).toEqual(before);
});

test.runIf(USES_LINUX_CALLS)('recovery rolls back from the landing.note of 0.3.0', async () => {
  const { main, project, repo } = await createTask();
  repo.write({ new: 'new\n', 'a.txt': 'task\n', 'b.txt': null }).commit();
  const [before, journal] = [readCheckoutState(main), '.git/taskdiff/landing.journal'];
  await killLanding(main);
  const { transitions } = JSON.parse(main.read(journal).trim().split('\n')[0]);
  main.write({ [journal]: null, '.git/taskdiff/landing.note': `${JSON.stringify(transitions)}\nbegun 0\nsettl` });
  await project.tasks();
  expect([readCheckoutState(main), fs.readdirSync(main.path('.git/taskdiff'))]).toEqual([before, ['tasks']]);
});

test.runIf(USES_LINUX_CALLS).for([
  ['--no-ff', { new: 'new\n', 'a.txt': 'task\n', 'b.txt': null }],
  ['--squash', { new: 'new\n', 'a.txt': 'task\n', 'b.txt': null }],
  ['--squash', { 'b.txt': null }],
])('recovery leaves the user’s git merge %s of %j', async ([option, files]) => {
  const { main, project, repo } = await createTask();
  repo.write(files).commit();
  await killLanding(main);
  await expect.poll(() => main.has('.git/refs/heads/main.lock')).toBe(false);
  fs.rmSync(main.path('.git/index.lock'));
  main.git('reset', '--hard');
  main.git('merge', option, '--no-commit', repo.id());
  const before = readCheckoutState(main);
  await project.tasks();
  expect([readCheckoutState(main), main.has('.git/taskdiff/landing.journal')]).toEqual([before, false]);
});

test.runIf(USES_LINUX_CALLS)('recovery waits for the killed landing’s ref update', async () => {
  const { main, project, repo } = await createTask();
  repo.write({ 'a.txt': 'task\n' }).commit();
  await killLanding(main, 'sleep 1');
  await project.tasks();
  expect([main.git('show', 'HEAD:a.txt'), getStatus(main), repo.id()]).toEqual(['task', '', main.id()]);
});
