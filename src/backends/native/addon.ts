// Loads the addon, and wraps its jobs in promises.
import { withAbortGracePeriod, type Call, withAbortListener } from '../../util/call.js';
import { UnsupportedError, UnreadableError } from '../../util/fallback.js';
import { getErrorMessage } from '../../util/errors.js';
import { TooLargeError } from '../../repository/differ.js';
import type { Progress } from '../../repository/work-tree.js';
import { openAddonFile } from './addon-file.js';
import type { Addon, Job, JobOutcome } from './types.js';
import { isObjectId } from '../../git/object-id.js';

/** Whether `text` is a full object id that the addon and nodegit support. Neither implements SHA-256. */
export const isSupportedId = (text: string): boolean => isObjectId(text, 'sha1');

const pendingJobs = new Map<number, (outcome: JobOutcome) => void>();
let loadedAddon: Addon | null | undefined;
let loadError: string | undefined;

/** Returns null if the addon does not load, and warns once. */
export function loadAddon(): Addon | null {
  if (loadedAddon !== undefined) return loadedAddon;
  try {
    loadedAddon = openAddonFile() as Addon;
    loadedAddon.connect((job, outcome) => {
      pendingJobs.get(job)?.(outcome);
      pendingJobs.delete(job);
    });
  } catch (error) {
    loadedAddon = null;
    loadError = getErrorMessage(error);
    console.warn(`taskdiff: running on the git command, which is slower, because ${loadError}`);
  }
  return loadedAddon;
}

/** The runtime, the cause and the remedy, as complete sentences. */
export const getAddonLoadError = (): string | undefined => (loadAddon() ? undefined : loadError);

export function requireAddon(): Addon {
  const addon = loadAddon();
  if (!addon) throw new UnsupportedError('the addon did not load');
  return addon;
}

export const awaitJob = (job: number): Promise<JobOutcome> => new Promise((resolve) => pendingJobs.set(job, resolve));

const COUNTERS = ['filesStatted', 'directoriesListed', 'filesRead', 'objectsRead', 'filesDiffed'] as const;
const ERROR_CLASSES = {
  declined: UnsupportedError,
  unreadable: UnreadableError,
  too_large: TooLargeError,
  failed: Error,
  aborted: Error,
};

function startJob<Result>(addon: Addon, start: (addon: Addon) => Job<Result>): Job<Result> {
  try {
    return start(addon);
  } catch (error) {
    throw getErrorMessage(error).startsWith('cannot start a thread')
      ? new UnsupportedError(getErrorMessage(error))
      : error;
  }
}

const PROGRESS_INTERVAL_MS = 50;

/** Calls `onProgress` about 20 times a second for the job that `callback` passes to `trackJob`. */
export async function withProgress<T>(
  onProgress: ((progress: Progress) => void) | undefined,
  callback: (trackJob: <Result>(job: Job<Result>) => Job<Result>) => Promise<T>,
): Promise<T> {
  let trackedJob = 0;
  let thrown: { error: unknown } | undefined;
  // An exception in a timer would crash the process, so it rejects the call instead.
  const emitProgress = (): void => {
    try {
      const progress = requireAddon().getProgress(trackedJob);
      if (progress) onProgress?.(progress);
    } catch (error) {
      thrown ??= { error };
    }
  };
  const timer = onProgress && setInterval(emitProgress, PROGRESS_INTERVAL_MS);
  const result = await callback((job) => (trackedJob = job)).finally(() => clearInterval(timer));
  if (thrown) throw thrown.error;
  return result;
}

export async function runJob<Result>(call: Call, start: (addon: Addon) => Job<Result>): Promise<Result> {
  call.signal?.throwIfAborted();
  call.engine ??= 'native';
  const addon = requireAddon();
  const job = startJob(addon, start);
  if (call.inBackground) addon.unref(job);
  const outcome = await withAbortListener(
    call.signal,
    () => addon.cancel(job),
    withAbortGracePeriod(call, awaitJob(job)),
  );
  if (!outcome) throw new Error('aborted');
  for (const counter of COUNTERS) call.counters[counter] += outcome[counter];
  if (outcome.failure) throw new ERROR_CLASSES[outcome.failure](outcome.message);
  return outcome as Result;
}
