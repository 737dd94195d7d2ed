// `process.exit` frees nodegit's lock table while its threads run, and a thread that is still in a call then crashes.
// No new call can start by that time, so the exit handler waits for the running ones.
import { listProcDirectory, readProcStat } from '../../platform/proc.js';

const EXIT_TIMEOUT_MS = 1000;
/** Without /proc the threads' states are unknown, and most calls take far less time. */
const FIXED_DELAY_MS = 100;

let callsInFlight = 0;

const sleepSync = (milliseconds: number): unknown =>
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);

const isBusy = (thread: string): boolean =>
  thread !== String(process.pid) && ['R', 'D'].includes(readProcStat(`self/task/${thread}`)[0] ?? '');

function waitForThreads(): void {
  const deadline = performance.now() + EXIT_TIMEOUT_MS;
  if (listProcDirectory('self/task').length === 0) return void sleepSync(FIXED_DELAY_MS);
  // A call moves between threads, so a single sample could miss it.
  for (let idleSamples = 0; idleSamples < 3 && performance.now() < deadline; sleepSync(1)) {
    idleSamples = listProcDirectory('self/task').some(isBusy) ? 0 : idleSamples + 1;
  }
}

/** Wrap all work on nodegit's threads in this. */
export function withExitGuard<T>(promise: Promise<T>): Promise<T> {
  if (callsInFlight++ === 0) process.on('exit', waitForThreads);
  return promise.finally(() => {
    if (--callsInFlight === 0) process.off('exit', waitForThreads);
  });
}
