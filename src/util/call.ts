import { tracingChannel } from 'node:diagnostics_channel';
import { getErrorMessage } from './errors.js';

export interface Abortable {
  /** Aborts the call immediately, and cancels its work. */
  signal?: AbortSignal;
}

export interface WorkCounters {
  filesStatted: number;
  directoriesListed: number;
  filesRead: number;
  objectsRead: number;
  filesDiffed: number;
  processesStarted: number;
}

/** `native` is the ref files and the addon. `nodegit` is those and nodegit. */
export type RepositoryBackend = 'native' | 'nodegit' | 'git';

/** One public call. It is also the message on the `taskdiff` tracing channel. */
export interface Call extends Abortable {
  readonly name: string;
  readonly path: string;
  readonly counters: WorkCounters;
  /** If true, the call does not keep the process alive. */
  inBackground?: boolean;
  /** If true, the call rejects with `locked` instead of waiting for a lock that may be held for long. */
  isNonBlocking?: boolean;
  /** If set, this directory replaces the object directory of the repository at `commonDir`, which is its alternate. */
  objectOverride?: { commonDir: string; path: string };
  /** The backends that served the call. Absent if the call did not need that interface. */
  engine?: 'native' | 'git';
  repository?: RepositoryBackend;
  /** The reason for each fallback. */
  readonly declined: string[];
}

const ABORT_GRACE_PERIOD_MS = 20;
const channel = tracingChannel<Call>('taskdiff');

/** One listener per signal, however many calls share it: Node warns of a leak from the eleventh. */
const listenersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

function getListeners(signal: AbortSignal): Set<() => void> {
  const existing = listenersBySignal.get(signal);
  if (existing) return existing;
  const listeners = new Set<() => void>();
  signal.addEventListener('abort', () => listeners.forEach((listener) => listener()), { once: true });
  listenersBySignal.set(signal, listeners);
  return listeners;
}

/** A copy of `call` for steps that must not be aborted, because that would leave partial changes. */
export const withoutSignal = (call: Call): Call => ({ ...call, signal: undefined });

/** A copy of `call` with `objectOverride`. The backends that serve it are still recorded in `call`. */
export const withObjectOverride = (call: Call, objectOverride: Call['objectOverride']): Call => ({
  ...call,
  objectOverride,
  get engine() {
    return call.engine;
  },
  set engine(engine) {
    call.engine = engine;
  },
  get repository() {
    return call.repository;
  },
  set repository(repository) {
    call.repository = repository;
  },
});

/** The object directory that `call` uses instead of that of the repository at `commonDir`, if any. */
export const getObjectOverride = ({ objectOverride }: Call, commonDir: string | undefined): string | undefined =>
  objectOverride?.commonDir === commonDir ? objectOverride?.path : undefined;

/** Runs `listener` if `signal` aborts before `promise` settles. */
export function withAbortListener<T>(
  signal: AbortSignal | undefined,
  listener: () => void,
  promise: Promise<T>,
): Promise<T> {
  if (!signal) return promise;
  if (signal.aborted) listener();
  const listeners = getListeners(signal).add(listener);
  return promise.finally(() => listeners.delete(listener));
}

/** Rejects immediately on an abort, even while a step that cannot be cancelled continues. */
export function raceWithAbort<T>(signal: AbortSignal, promise: Promise<T>): Promise<T> {
  const { promise: result, resolve, reject } = Promise.withResolvers<T>();
  promise.then(resolve, reject);
  return withAbortListener(signal, () => reject(signal.reason), result);
}

/** Waits for `promise`, but for no more than the grace period after an abort. Returns undefined on that timeout. */
export async function withAbortGracePeriod<T>({ signal }: Call, promise: Promise<T>): Promise<T | undefined> {
  if (!signal) return promise;
  let timer: NodeJS.Timeout | undefined;
  const { promise: timeout, resolve } = Promise.withResolvers<undefined>();
  const startTimer = (): void => void (timer = setTimeout(() => resolve(undefined), ABORT_GRACE_PERIOD_MS));
  return withAbortListener(signal, startTimer, Promise.race([promise, timeout])).finally(() => clearTimeout(timer));
}

/** For a call that writes: after an abort, it settles only when `callback` has restored a consistent state. */
export function runWritingCall<T>(
  name: string,
  path: string,
  options: Abortable | undefined,
  callback: (call: Call) => Promise<T>,
): Promise<T> {
  const signal = options?.signal;
  const counters = {
    filesStatted: 0,
    directoriesListed: 0,
    filesRead: 0,
    objectsRead: 0,
    filesDiffed: 0,
    processesStarted: 0,
  };
  const call: Call = { name, path, signal, counters, declined: [] };
  return channel.tracePromise(async () => {
    signal?.throwIfAborted();
    try {
      return await callback(call);
    } catch (error) {
      throw signal?.aborted ? signal.reason : error;
    }
  }, call);
}

export const runCall: typeof runWritingCall = (name, path, options, callback) =>
  runWritingCall(name, path, options, (call) =>
    call.signal ? raceWithAbort(call.signal, callback(call)) : callback(call),
  );

/** For the calls that never throw: converts any error to their failure value. */
export async function withFailureValue<T, F>(
  callback: () => Promise<T>,
  toFailureValue: (reason: string) => F,
): Promise<T | F> {
  try {
    return await callback();
  } catch (error) {
    return toFailureValue(getErrorMessage(error));
  }
}
