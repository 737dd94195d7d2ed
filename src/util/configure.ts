export interface Configuration {
  /** `'git'` runs every working-tree operation with the git command. Default `'auto'`. */
  engine: 'auto' | 'git';
  /** `'git'` runs every query of refs with the git command, and never loads nodegit. Default `'auto'`. */
  repository: 'auto' | 'git';
  /** The size limit of all worktree caches together, in bytes. Default 512 MiB. */
  memoryBudget: number;
  /** Milliseconds after which a git process is killed. Default ten minutes. */
  gitTimeout: number;
}

const MAX_TIMEOUT_MS = 2 ** 31 - 1;

let current: Readonly<Configuration> = {
  engine: 'auto',
  repository: 'auto',
  memoryBudget: 512 * 1024 * 1024,
  gitTimeout: 600_000,
};

/** Returns a new object after each change, so that caches can compare by identity. */
export const getConfiguration = (): Readonly<Configuration> => current;

/** Changes settings for this thread's later calls, and returns the previous ones. */
export function configure(changes: Partial<Configuration>): Configuration {
  const next = { ...current, ...changes };
  const isValidByName: Record<string, boolean> = {
    engine: ['auto', 'git'].includes(next.engine),
    repository: ['auto', 'git'].includes(next.repository),
    memoryBudget: next.memoryBudget >= 0,
    gitTimeout: next.gitTimeout > 0 && next.gitTimeout <= MAX_TIMEOUT_MS,
  };
  for (const [name, value] of Object.entries(changes)) {
    if (!isValidByName[name]) throw new TypeError(`taskdiff: cannot set ${name} to ${String(value)}`);
  }
  const previous = current;
  current = next;
  return { ...previous };
}
