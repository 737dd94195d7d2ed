import { execFileSync, spawnSync } from 'node:child_process';
import { delimiter } from 'node:path';
import stringWidth from 'string-width';
import { expect, onTestFinished, test } from 'vitest';
import {
  runJsonCommand,
  COMMAND,
  createTask,
  waitUntil,
  runInTerminal,
  startCommand,
  runCommand,
} from '../support/command-line.js';
import { Repo } from '../support/repo.js';

const LONG_NAME = 'migrate-the-billing-service-to-the-new-queue-and-delete-the-old-worker';

test('list, log and changes fit 80 columns, and truncated task ids stay distinct', { tags: ['slow'] }, async () => {
  const main = Repo.create();
  for (const suffix of ['1', '2', '日本語'])
    createTask(main, `${LONG_NAME}-${suffix}`)
      .write({ [`${LONG_NAME}/${LONG_NAME}.txt`]: 'x\n' })
      .commit(LONG_NAME + LONG_NAME);
  main.commit();
  for (const args of [['list'], ['log', `${LONG_NAME}-1`], ['changes', `${LONG_NAME}-1`]]) {
    const lines = (await runInTerminal(main, args, { NO_COLOR: '1' }, 80)).trimEnd().split('\r\n');
    expect(Math.max(...lines.map((line) => stringWidth(line))), args[0]).toBe(80);
    if (args[0] === 'list') expect(new Set(lines.map((line) => line.split(' ')[0])).size).toBe(4);
  }
  expect(runJsonCommand(main, 'list')).toContain(`task/${LONG_NAME}-1`);
});

test('diff and log use git’s pager, in a terminal only', { tags: ['slow'] }, async () => {
  const main = Repo.create().config({ 'core.pager': 'sed s/^/paged:/', 'pager.log': 'sed s/^/log:/' });
  const task = createTask(main, 'one').write({ new: 'x\n' }).commit();
  const readTerminalOutput = (...args) => runInTerminal(task, args, { NO_COLOR: '1' });
  expect([await readTerminalOutput('diff'), await readTerminalOutput('log')]).toEqual([
    expect.stringMatching(/^paged:diff/),
    expect.stringMatching(/^log:COMMIT/),
  ]);
  expect(runJsonCommand(task, 'diff')).toMatch(/^diff/);
  main.config({ 'core.pager': 'no-such-pager' });
  expect(await readTerminalOutput('diff')).toContain('diff --git');
  main.config({ 'pager.diff': false });
  expect(await readTerminalOutput('diff')).toMatch(/^diff/);
});

test('remove accepts several tasks, and suggests the closest id for a mistyped one', () => {
  const main = Repo.create();
  for (const id of ['fix-login', 'add-tests']) createTask(main, id);
  expect(runCommand(main, 'remove', 'add-tests', 'fix-lgoin')).toMatchObject({
    status: 1,
    err: expect.stringContaining('did you mean fix-login?'),
  });
  expect(runCommand(main, 'diff', 'unrelated').err).toBe('taskdiff: no such task or directory: unrelated\n');
  expect(runJsonCommand(main, 'remove', 'add-tests', 'fix-login')).toBe('removed add-tests\nremoved fix-login\n');
});

test('watch updates sizeBytes after a write into an ignored directory', async () => {
  const main = Repo.create({ '.gitignore': 'out/\n' });
  const task = createTask(main, 'one').write({ 'out/small': '' });
  const watch = startCommand(main, ['watch', '--json']);
  onTestFinished(() => void watch.child.kill());
  const readLastSizeBytes = () => JSON.parse(watch.out.trimEnd().split('\n').at(-1)).sizeBytes;
  await waitUntil(() => expect(readLastSizeBytes()).toBeLessThan(1e6));
  await new Promise((resolve) => setTimeout(resolve, 1500));
  task.write({ 'out/large': Buffer.alloc(2e6, 'x') });
  await waitUntil(() => expect(readLastSizeBytes()).toBeGreaterThan(2e6));
});

/** Each script calls the completion function as its shell would, and prints the candidates. */
const COMPLETION_SCRIPTS = {
  bash: 'source <(taskdiff completion bash); COMP_WORDS=(taskdiff "$@"); COMP_CWORD=$#; _taskdiff; echo "${COMPREPLY[@]}"',
  zsh: 'compdef() { : }; compadd() { echo ${(P)2} }; _files() { echo }; source <(taskdiff completion zsh); words=(taskdiff "$@"); CURRENT=$#words; _taskdiff',
};
test.for(Object.entries(COMPLETION_SCRIPTS))(
  'completion in %s lists commands, task ids, options and option values',
  { tags: ['slow'] },
  ([shell, program], { skip }) => {
    skip(spawnSync(shell, ['-c', ':']).status !== 0, `this needs ${shell}`);
    const main = Repo.create();
    for (const id of ['fix-login', 'fix-logout', 'other']) createTask(main, id);
    const env = {
      ...process.env,
      PATH: new Repo().write({ taskdiff: { link: COMMAND } }).dir + delimiter + process.env.PATH,
    };
    const getCompletions = (...words) =>
      execFileSync(shell, ['-c', program, shell, ...words], { cwd: main.dir, env, encoding: 'utf8' }).trim();
    expect(getCompletions('la')).toBe('land');
    expect(getCompletions('land', 'fix')).toBe('fix-login fix-logout');
    expect(getCompletions('land', '--st')).toBe('--strategy');
    expect(getCompletions('land', '--strategy', '')).toBe('squash merge fast-forward');
    expect(getCompletions('conflicts', 'fix-login', '--with', 'o')).toBe('other');
    expect(getCompletions('diff', '--', '')).toBe('');
  },
);
