import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { findPager } from '../api/pager.js';
import { getTerminal, writeOutput } from './output.js';

/** In a terminal, prints `text` through the pager that git would use for `command`. */
export async function printPaged(
  { cwd, signal }: { cwd: string; signal: AbortSignal },
  command: string,
  text: string | Buffer,
): Promise<void> {
  const pager = getTerminal() && text.length > 0 ? await findPager(cwd, command, { signal }) : undefined;
  if (pager === undefined) return writeOutput(text);
  // git's defaults: exit if the text fits on the screen, and pass color escapes through.
  const env = { LESS: 'FRX', LV: '-c', ...process.env };
  const child = spawn(pager, { shell: true, env, stdio: ['pipe', 'inherit', 'inherit'] });
  child.stdin.on('error', () => {}).end(text);
  const [status] = (await once(child, 'close')) as [number | null];
  const isMissing = status === 127;
  if (isMissing) writeOutput(text);
}
