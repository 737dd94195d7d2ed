// Names a lock's owner, and checks whether it is alive. A name is `taskdiff:<scope>:<thread>:<start time>:<nonce>`.
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { getErrno } from './files.js';
import { readProcLink, readProcStat } from './proc.js';
import { computeShortHash } from '../util/short-hash.js';

/** With its id, this tells a thread from any later one. Empty if it is gone, or there is no /proc. */
function readStartTime(thread: string): string {
  // Not the shorter path: under qemu, as in a container of another processor, a process reads another time there than others do.
  const fields = readProcStat(`${thread}/task/${thread}`);
  return fields[0] === 'Z' ? '' : (fields[19] ?? '');
}

let self: { scope: string; name: string } | undefined;

/** Ids can be compared only within one `scope`: a machine and a process namespace. */
function getOwnName(): { scope: string; name: string } {
  if (self) return self;
  const scope = computeShortHash(hostname() + readProcLink('self/ns/pid'));
  const thread = readProcLink('thread-self').replace(/.*\//, '') || String(process.pid);
  return (self = { scope, name: `taskdiff:${scope}:${thread}:${readStartTime(thread)}` });
}

export const createOwnerName = (): string => `${getOwnName().name}:${randomBytes(4).toString('hex')}`;

export const isOwnerName = (text: string): boolean => /^taskdiff:\w+:\d+:\d*:\w+$/.test(text);

/** Undefined if only the heartbeat can tell: the owner is in another container, or there is no /proc. */
export function isAlive(owner: string): boolean | undefined {
  const [, scope, thread = '', startTime] = owner.split(':');
  if (scope !== getOwnName().scope) return undefined;
  try {
    process.kill(Number(thread), 0);
  } catch (error) {
    // Otherwise it is another user's, whose entry in /proc may be hidden.
    return getErrno(error) === 'ESRCH' ? false : undefined;
  }
  return startTime === '' ? undefined : readStartTime(thread) === startTime;
}
