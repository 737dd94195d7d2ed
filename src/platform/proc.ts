// Reads Linux's /proc. Each result is empty if the entry is missing or hidden, and on any other system.
// TASKDIFF_PORTABLE=1 hides /proc on Linux too, so that the code for other systems can be tested.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

function readProcEntry<T>(read: (path: string) => T, entry: string, empty: T): T {
  try {
    return process.platform === 'linux' && process.env.TASKDIFF_PORTABLE !== '1' ? read(`/proc/${entry}`) : empty;
  } catch {
    return empty;
  }
}

export const listProcDirectory = (entry: string): string[] => readProcEntry((path) => readdirSync(path), entry, []);
export const readProcLink = (entry: string): string => readProcEntry((path) => readlinkSync(path), entry, '');

export const readProcText = (entry: string): string => readProcEntry((path) => readFileSync(path, 'utf8'), entry, '');

export const readProcArguments = (pid: string): string[] =>
  readProcEntry((path) => readFileSync(path, 'latin1'), `${pid}/cmdline`, '').split('\0');

/** The fields of a thread's `stat` that follow its name. The first is its state. */
export const readProcStat = (thread: string): string[] =>
  readProcEntry((path) => readFileSync(path, 'latin1'), `${thread}/stat`, '')
    .replace(/^.*\) /s, '')
    .split(' ');

/** `process.umask()` clears the mask for a moment, in which another thread could create a world-writable file. */
export function readUmask(): number {
  const digits = /^Umask:\s*(\d+)/m.exec(readProcText('self/status'))?.[1];
  return digits === undefined ? process.umask() : parseInt(digits, 8);
}
