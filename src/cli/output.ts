// Standard output and standard error. Setting up Node's streams for them takes a tenth of a command's
// time, so output is written directly to the file descriptor, unless that is a terminal or would block.
import { fstatSync, writeSync } from 'node:fs';
import { getErrorMessage } from '../util/errors.js';
import { getErrno } from '../platform/files.js';
import { EXIT } from './exit.js';

const STDOUT = 1;
let output: NodeJS.WriteStream | undefined;
let errorOutput: NodeJS.WriteStream | undefined;

export const getErrorStream = (): NodeJS.WriteStream => (errorOutput ??= process.stderr.on('error', () => {}));
export const getOutputStream = (): NodeJS.WriteStream => (output ??= process.stdout.on('error', exitOnWriteError));

function exitOnWriteError(error: unknown): never {
  if (getErrno(error) === 'EPIPE') process.exit();
  getErrorStream().write(`taskdiff: cannot write the output: ${getErrorMessage(error)}\n`);
  process.exit(EXIT.failed);
}

/** Undefined if the output goes to a pipe or a file. */
export const getTerminal = (): NodeJS.WriteStream | undefined =>
  (output ?? fstatSync(STDOUT).isCharacterDevice()) && getOutputStream().isTTY ? output : undefined;

export function writeOutput(text: string | Buffer): void {
  let remaining = typeof text === 'string' ? Buffer.from(text) : text;
  try {
    while (!output && remaining.length > 0) remaining = remaining.subarray(writeSync(STDOUT, remaining));
  } catch (error) {
    if (getErrno(error) !== 'EAGAIN') exitOnWriteError(error);
  }
  if (remaining.length > 0) getOutputStream().write(remaining);
}

/** Settles when both streams are flushed. */
export async function flushOutput(): Promise<void> {
  for (const stream of [output, errorOutput]) if (stream) await new Promise((resolve) => stream.write('', resolve));
}
