// Work that follows a call, such as deleting a removed task's files. It runs serially, and keeps the process alive.
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

let queue = Promise.resolve();
let isSuspended = false;

/** `callback` must not reject. */
export function runInBackground(callback: () => Promise<void>): void {
  if (!isSuspended) queue = queue.then(() => yieldToEventLoop()).then(callback);
}

/** For a short-lived process, which hands its background work to another. */
export const suspendBackgroundWork = (): void => void (isSuspended = true);

export async function waitForBackgroundWork(): Promise<void> {
  for (let awaited; awaited !== queue;) await (awaited = queue);
}
