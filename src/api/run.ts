// Runs every call on a repository, of the main API and of the drop-in alike.
import { dirname } from 'node:path';
import { type Abortable, type Call, runCall, runWritingCall } from '../util/call.js';
import { toTaskdiffError, requireArgument } from '../util/errors.js';
import { escapeControls } from '../util/escape.js';
import { openRepository } from '../backends/select.js';
import type { Repository } from '../repository/repository.js';
import { recoverInterruptedOperations } from '../operations/crash-recovery/recover.js';
import {
  createDefaultSettings,
  type Settings,
  invokeIgnoringErrors,
  type WarningCode,
} from '../operations/project/settings.js';
import { METHOD_TABLE } from './method-table.js';
import { validateOptions } from './validate-options.js';

export interface Warning {
  code: WarningCode;
  message: string;
  /** The id of the affected task. */
  task?: string;
}

export type OnWarning = (this: void, warning: Warning) => void;

/** What a call operates on: a project, one worktree, or a plain directory, which opens as undefined. */
export interface Target<Opened extends Repository | undefined = Repository> {
  path: string;
  settings: Settings;
  /** The default `kind` is `read`. */
  open(this: void, call: Call, kind?: OperationKind): Promise<Opened>;
  /** Opens the repository without the worktree, if `open` fails. Default: the repository around or beside `path`. */
  openProject?(this: void, call: Call): Promise<Repository>;
}

/**
 * A `read` settles immediately on an abort, and the others only once they have left a consistent state. A `write` changes
 * or records the target's working tree, so it waits for a landing, an update or a restore in that. An `admin` does not.
 */
export type OperationKind = 'read' | 'write' | 'admin';

/** Validates `options` against the method table, and rejects only with a TaskdiffError or `signal.reason`. */
export async function runValidated<T>(
  name: string,
  options: Abortable | undefined,
  callback: () => Promise<T>,
): Promise<T> {
  validateOptions(name, options);
  const signal = options?.signal;
  try {
    return await callback();
  } catch (error) {
    throw signal?.aborted ? signal.reason : toTaskdiffError(error);
  }
}

/** Opens `target` after recovering the interrupted operations of its repository. */
export async function openTarget<Opened extends Repository | undefined>(
  call: Call,
  {
    path,
    settings,
    open,
    openProject = (call) => openRepository(call, dirname(path).replace(/\.worktrees$/, '')),
  }: Target<Opened>,
  kind: OperationKind = 'read',
): Promise<Opened> {
  let opened: Opened;
  try {
    opened = await open(call, kind);
  } catch (error) {
    // An interrupted removal may have moved the worktree away.
    const project = await Promise.try(openProject, call).catch(() => undefined);
    if (project && (await recoverInterruptedOperations(project, { call, settings }))) return open(call, kind);
    throw error;
  }
  if (!opened) return opened;
  const awaitedRoot = kind === 'write' ? opened.root : undefined;
  return (await recoverInterruptedOperations(opened, { call, settings, awaitedRoot })) ? open(call, kind) : opened;
}

/** Validates, traces, recovers and opens, and then runs `callback`. The flat calls are not in the method table. */
export function runOperation<Opened extends Repository | undefined, T>(
  name: string,
  kind: OperationKind,
  target: Target<Opened>,
  options: Abortable | undefined,
  callback: (opened: Opened, call: Call) => Promise<T>,
): Promise<T> {
  const runTraced = (): Promise<T> =>
    (kind === 'read' ? runCall : runWritingCall)(name, target.path, options, async (call) =>
      callback(await openTarget(call, target, kind), call),
    );
  return name in METHOD_TABLE ? runValidated(name, options, runTraced) : runTraced();
}

export function requirePath(path: unknown): asserts path is string {
  requireArgument(
    typeof path === 'string' && path !== '' && !path.includes('\0'),
    'path must be a non-empty string without NUL characters',
  );
}

export function requireMessage(message: unknown): void {
  requireArgument(
    typeof message === 'string' && /[^ \t\r\n]/.test(message) && !message.includes('\0'),
    'the commit message must be a non-blank string without NUL characters',
  );
}

const logWarning: OnWarning = ({ message }) => console.warn(`taskdiff: ${escapeControls(message)}`);

export const createWarningHandler =
  (onWarning: OnWarning = logWarning, task?: string): Settings['onWarning'] =>
  (message, code = 'left_behind') =>
    invokeIgnoringErrors(() => onWarning({ code, message, ...(task !== undefined && { task }) }));

/** For a call that gets a `path` and has no project. */
export const createPathTarget = (
  path: string,
  onWarning: OnWarning | undefined,
  open: (call: Call, path: string) => Promise<Repository>,
): Target => ({
  path,
  settings: createDefaultSettings(createWarningHandler(onWarning)),
  open(call) {
    requirePath(path);
    return open(call, path);
  },
});

/** For a call that opens no repository at `path`, and so recovers nothing. */
export const createDirectoryTarget = (path: string): Target<undefined> => ({
  path,
  settings: createDefaultSettings(createWarningHandler()),
  open: () => Promise.resolve(undefined),
});
