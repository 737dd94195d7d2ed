import { execFile, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect } from 'vitest';

export const LIBRARY = new URL('../../dist/index.js', import.meta.url).href;

/** The environment for a process that loads the addon, which under a sanitizer needs its runtime. */
export const getAddonEnvironment = () => ({ ...process.env, LD_PRELOAD: process.env.SANITIZER_PRELOAD });

/** Runs a module in a new process, with the library as `t` and its arguments as `args`. */
export function runNode(program, args = [], wrapper = []) {
  const source = `const t = await import('${LIBRARY}'); const args = process.argv.slice(1);\n${program}`;
  const [command, ...rest] = [...wrapper, process.execPath, '--input-type=module', '-e', source, ...args];
  return promisify(execFile)(command, rest, { env: getAddonEnvironment(), timeout: 150_000 });
}

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

/** A command prefix that drops the capabilities with which root bypasses file permissions. */
export const UNPRIVILEGED =
  process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search,-fowner'] : [];

/** For root: runs as another user of the group 4000, who can still read the library wherever it is. */
export const getUnprivilegedOptions = (id) => [
  'setpriv',
  ...[`--reuid=${id}`, '--regid=4000', '--clear-groups'],
  ...['--inh-caps=+dac_read_search', '--ambient-caps=+dac_read_search'],
];

/** Runs a function body in a new process, with the task calls as `calls`. Returns its result and their warnings. */
export async function runCalls({ native, inProcess }, body, args, wrapper?) {
  const program = `t.configure({ engine: '${native ? 'auto' : 'git'}', repository: '${inProcess ? 'auto' : 'git'}' });
    const warnings = [];
    const calls = t.createTaskWorktrees({ onWarning: (message) => warnings.push(message) });
    const result = await (async () => { ${body} })();
    console.log(JSON.stringify({ result, warnings }));`;
  return JSON.parse((await runNode(program, args, wrapper)).stdout);
}

/** Makes one call in a process that is killed at `call.step`. False if the call ended before that. */
export function runKilled(call) {
  const program = join(CHECKOUT, 'test/support/killed-call.js');
  const { signal, status, stderr } = spawnSync(process.execPath, [program, JSON.stringify(call)], {
    env: getAddonEnvironment(),
    timeout: 150_000,
  });
  if (signal !== 'SIGKILL') expect({ status, stderr: stderr.toString() }).toEqual({ status: 0, stderr: '' });
  return signal === 'SIGKILL';
}
