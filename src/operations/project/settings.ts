import { getErrorMessage } from '../../util/errors.js';
import { type Identity, OWN_IDENTITY } from '../../git/identity.js';
import { TASKS_DIR } from '../../git/worktrees-directory.js';

/** The warnings of a successful call. `left_behind` is anything that it could not delete or move. */
export type WarningCode =
  | 'hook_failed'
  | 'branch_kept'
  | 'left_behind'
  | 'ignored_files_gone'
  | 'include_skipped'
  | 'submodule_dirty'
  | 'submodule_empty'
  | 'spare_failed'
  | 'callback_failed'
  | 'not_watched';

export interface Settings {
  /** The directory of all task worktrees: absolute, or relative to the repository's root. */
  worktreesDir: string;
  /** Whether `worktreesDir` is the main API's default, as a real path. */
  isDefaultDirectory?: boolean;
  branchFor(this: void, id: string): string;
  /** For a repository without a configured name and email. */
  fallbackIdentity: Identity;
  onWarning(this: void, message: string, code?: WarningCode): void;
}

/** The main API's settings, before a project's options and git config are applied. */
export const createDefaultSettings = (onWarning: Settings['onWarning']): Settings => ({
  worktreesDir: TASKS_DIR,
  branchFor: (id) => `task/${id}`,
  fallbackIdentity: OWN_IDENTITY,
  onWarning,
});

/** For the caller's warning handler, whose own failure cannot be reported. */
export function invokeIgnoringErrors(callback: () => unknown): void {
  try {
    Promise.resolve(callback()).catch(() => {});
  } catch {
    // A successful call must not fail because of it.
  }
}

/** Turns the rejection of an async `callback` into a warning, since an unhandled one would end the process. */
export function invokeCallback({ onWarning }: Settings, name: string, callback: () => unknown): void {
  Promise.resolve(callback()).catch((error: unknown) =>
    onWarning(`${name} failed: ${getErrorMessage(error)}`, 'callback_failed'),
  );
}
