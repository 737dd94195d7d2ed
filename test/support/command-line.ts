// Runs the built `taskdiff` command.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { getAddonEnvironment, CHECKOUT } from './node-process.js';
import { Repo } from './repo.js';

export const COMMAND = join(CHECKOUT, 'dist/cli/main.cjs');

export function runCommand(repo, ...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [COMMAND, ...args], {
    cwd: repo.dir,
    env: getAddonEnvironment(),
    maxBuffer: Infinity,
    timeout: 150_000,
  });
  return { status, bytes: stdout, out: stdout.toString(), err: stderr.toString() };
}

/** Asserts status 0 and an empty stderr. Returns stdout, parsed if `args` has `--json`. */
export function runJsonCommand(repo, ...args) {
  const { status, out, err } = runCommand(repo, ...args);
  expect({ status, err }).toEqual({ status: 0, err: '' });
  return args.includes('--json') ? JSON.parse(out) : out;
}

export const waitUntil = (check) => vi.waitFor(check, { timeout: 20_000 });

export const createTask = (repo, ...args) => new Repo(runJsonCommand(repo, 'create', ...args).trimEnd());

/** Node cannot open a pseudo-terminal. Python can, and node-gyp already requires it. */
const PTY_WRAPPER_SCRIPT = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';

/** Starts the command and collects its output. With `terminal`, `out` includes stderr. */
export function startCommand(repo, args, { terminal = false, columns = 100, env = {} } = {}) {
  const [program, ...rest] = [
    ...(terminal
      ? ['python3', '-c', PTY_WRAPPER_SCRIPT, 'sh', '-c', `stty rows 24 cols ${columns} && exec "$@"`, 'sh']
      : []),
    process.execPath,
    COMMAND,
    ...args,
  ];
  const child = spawn(program, rest, {
    cwd: repo.dir,
    env: {
      PATH: process.env.PATH,
      HOME: process.env.HOME,
      GIT_CONFIG_NOSYSTEM: '1',
      NODE_OPTIONS: process.env.NODE_OPTIONS,
      TERM: 'xterm-256color',
      PAGER: 'cat',
      LD_PRELOAD: process.env.SANITIZER_PRELOAD,
      ASAN_OPTIONS: process.env.ASAN_OPTIONS,
      ...env,
    },
  });
  const running = { child, out: '', err: '', ended: once(child, 'close').then(([status]) => status) };
  child.stdout.setEncoding('utf8').on('data', (text) => (running.out += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (running.err += text));
  return running;
}

export async function runInTerminal(repo, args, env?, columns?) {
  const running = startCommand(repo, args, { terminal: true, env, columns });
  await running.ended;
  return running.out;
}
