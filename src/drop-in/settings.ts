// The drop-in's options and their defaults.
import { isAbsolute, normalize } from 'node:path';
import { escapeControls } from '../util/escape.js';
import { getFormat1Branch, invokeIgnoringErrors, type Settings, WORKTREES_DIR } from '../api/flat-tasks.js';

export interface TaskSettings {
  /** The directory of all task worktrees, relative to the repository's root. Default `.ai/cezar/worktrees`. */
  worktreesDir: string;
  /** Default `cez/` and the first 8 characters of the id. Ids with a common prefix need another function. */
  branchFor(this: void, runId: string): string;
  /** An autosave's message is `<prefix> (<reason>)`. Default `cezar autosave`. */
  autosavePrefix: string;
  /** For a repository without a configured name and email. Default `cezar <cezar@local>`. */
  fallbackIdentity: Settings['fallbackIdentity'];
  /** Milliseconds that an autosave waits for a signer and for hooks. Default 30,000. */
  commitTimeout: number;
  /** Default `console.warn`. */
  onWarning(this: void, message: string): void;
}

const DEFAULT_SETTINGS: TaskSettings = {
  worktreesDir: WORKTREES_DIR,
  branchFor: getFormat1Branch,
  autosavePrefix: 'cezar autosave',
  fallbackIdentity: { name: 'cezar', email: 'cezar@local' },
  commitTimeout: 30_000,
  onWarning: (message) => console.warn(message),
};

export function parseSettings(options: Partial<TaskSettings>): TaskSettings {
  const entries = Object.entries(options).filter(([, value]) => value !== undefined);
  for (const [name, value] of entries) {
    if (typeof value !== typeof DEFAULT_SETTINGS[name as keyof TaskSettings])
      throw new TypeError(`taskdiff: the option ${name} is unknown, or of the wrong type`);
  }
  const settings: TaskSettings = { ...DEFAULT_SETTINGS, ...Object.fromEntries(entries) };
  const worktreesDir = normalize(settings.worktreesDir).replace(/(?<=.)[/\\]$/, '');
  if (isAbsolute(worktreesDir) || /^(\.\.?[/\\]?)*$/.test(worktreesDir)) {
    throw new TypeError('taskdiff: worktreesDir must be a relative path to a dedicated directory');
  }
  const onWarning = (message: string): void =>
    invokeIgnoringErrors(() => settings.onWarning(`taskdiff: ${escapeControls(message)}`));
  return { ...settings, worktreesDir, onWarning };
}
