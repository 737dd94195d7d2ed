import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { expect, test, vi } from 'vitest';
import manifest from '../../package.json';
import {
  runJsonCommand,
  COMMAND,
  createTask,
  runInTerminal,
  startCommand,
  runCommand,
} from '../support/command-line.js';
import { IS_LINUX } from '../support/host.js';
import { generateLines, Repo } from '../support/repo.js';

const ESCAPE = '\x1b';
const GREEN = `${ESCAPE}[32m`;
/** Sets the title, then clears the screen by the one-character form of ESC [. */
const CONTROL_SEQUENCES = `${ESCAPE}]0;x\x07\x9b2J\x7f`;
const CONTROL_CHARACTER_PATTERN = /[^\P{Cc}\n\r\t]/u;

test('colour and the progress bar are written only to a terminal', { tags: ['slow'] }, async () => {
  const main = Repo.create();
  expect(await runInTerminal(main, ['create', 'one'])).toMatch(/█+ 1\/1 files/);
  createTask(main, 'one').write({ new: 'x\n' });
  for (const args of [['diff', 'one'], ['diff', 'one', '--stat'], ['changes', 'one'], ['list']]) {
    expect(await runInTerminal(main, args)).toContain(`${GREEN}+`);
    expect(await runInTerminal(main, args, { NO_COLOR: '1' })).not.toContain(ESCAPE);
    expect(runJsonCommand(main, ...args)).not.toContain(ESCAPE);
  }
});

test('no control character in a name or a file reaches the terminal', { tags: ['slow'] }, async () => {
  const main = new Repo(new Repo().write({ [`${CONTROL_SEQUENCES}/a`]: '' }).path(CONTROL_SEQUENCES));
  main.git('init');
  main.config({ 'core.quotePath': false }).commit();
  const id = 'run\x9b2J';
  const { path } = runJsonCommand(main, 'create', id, '--json');
  new Repo(path).write({ [CONTROL_SEQUENCES]: `${CONTROL_SEQUENCES}\n` });
  const commands = [
    ['create', id],
    ['diff', id],
    ['diff', id, '--stat'],
    ['changes', id],
    ['changes', id, '--json'],
    ['list'],
    ['doctor'],
    ['diff', `no${CONTROL_SEQUENCES}`],
    [`--${CONTROL_SEQUENCES}`],
    ['prune', '--all', '--dry-run'],
    ['remove', id],
    ['recover'],
  ];
  for (const args of commands) {
    const output = await runInTerminal(main, args, { NO_COLOR: '1' });
    expect(output, args[0]).toMatch(/(\\x9b|\\u009b)2J/);
    expect(output.replaceAll(`${ESCAPE}[K`, ''), args[0]).not.toMatch(CONTROL_CHARACTER_PATTERN);
  }
});

test('list aligns columns that contain wide characters', () => {
  const main = Repo.create();
  for (const id of ['abcdef', '日本語']) createTask(main, id);
  expect(runJsonCommand(main, 'list')).toMatch(/^abcdef {2}task\/abcdef {2}main.*\n日本語 {2}task\/日本語 {2}main/m);
});

test('watch redraws its table in place, and restores the cursor on exit', async () => {
  const main = Repo.create();
  const task = createTask(main, 'one');
  const watch = startCommand(main, ['watch'], { terminal: true });
  await vi.waitFor(() => expect(watch.out).toContain('+0'), 20_000);
  task.write({ new: generateLines(7) });
  await vi.waitFor(() => expect(watch.out).toContain('+7'), 20_000);
  watch.child.stdin.write('\x03');
  expect(await watch.ended).toBe(130);
  expect(watch.out.match(/BRANCH/g)).toHaveLength(1);
  expect(watch.out.lastIndexOf(`${ESCAPE}[?25h`)).toBeGreaterThan(watch.out.lastIndexOf(`${ESCAPE}[?25l`));
});

test.runIf(IS_LINUX)('diff exits with 0 on EPIPE, and with 1 and an error message on ENOSPC', async () => {
  const task = Repo.task().write({ big: generateLines(300_000) });
  const diff = startCommand(task, ['diff']);
  await once(diff.child.stdout, 'data');
  diff.child.stdout.destroy();
  expect([await diff.ended, diff.err]).toEqual([0, '']);
  const fullDiskResult = spawnSync(process.execPath, [COMMAND, 'diff'], {
    cwd: task.dir,
    stdio: ['ignore', fs.openSync('/dev/full', 'w'), 'pipe'],
  });
  expect([fullDiskResult.status, fullDiskResult.stderr.toString()]).toEqual([
    1,
    expect.stringContaining('cannot write the output: ENOSPC'),
  ]);
});

test('--version prints the version, and --help prints examples for each command', { tags: ['slow'] }, () => {
  const emptyDirectory = new Repo();
  expect(runJsonCommand(emptyDirectory, '--version')).toBe(`${manifest.version}\n`);
  expect(runCommand(emptyDirectory)).toMatchObject({ status: 2, err: expect.stringContaining('Usage:') });
  for (const command of 'diff,changes,create,list,watch,save,remove,prune,recover,workspace baseline,workspace diff,doctor'.split(
    ',',
  )) {
    expect(runJsonCommand(emptyDirectory, ...command.split(' '), '--help')).toContain(
      `Examples:\n  taskdiff ${command}`,
    );
  }
});

test('the bytecode cache is reused, and rewritten if it is corrupt or stale', () => {
  const [main, cache] = [Repo.create(), new Repo()];
  vi.stubEnv('XDG_CACHE_HOME', cache.dir);
  const cachePath = cache.path('taskdiff/bytecode/list');
  const checkCacheRewritten = () => {
    const before = fs.statSync(cachePath, { throwIfNoEntry: false })?.ino;
    expect(runJsonCommand(main, 'list', '--json')).toEqual([]);
    return fs.statSync(cachePath).ino !== before;
  };
  expect([checkCacheRewritten(), checkCacheRewritten()]).toEqual([true, false]);
  const validCache = fs.readFileSync(cachePath);
  for (const corruptedCache of [
    '',
    validCache.subarray(0, 5000),
    Buffer.concat([Buffer.from('other'), validCache.subarray(5)]),
  ]) {
    fs.writeFileSync(cachePath, corruptedCache);
    expect([checkCacheRewritten(), checkCacheRewritten()]).toEqual([true, false]);
  }
  vi.stubEnv('XDG_CACHE_HOME', cachePath);
  expect(runJsonCommand(main, 'list', '--json')).toEqual([]);
});
