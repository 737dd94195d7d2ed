// Plans the step of a checkout at each path, and rejects before anything is changed.
import type { Stats } from 'node:fs';
import { decodePath, listParents } from '../../platform/byte-paths.js';
import { createPathsError, type TaskdiffError } from '../../util/errors.js';
import { Config } from '../../git/config.js';
import { type Entry, type ExactEntry, isGitlink, isRegular, MODES } from '../../repository/entry.js';
import { isCaseInsensitive } from './case-variants.js';
import type { CheckoutChangesJob } from '../../repository/work-tree.js';
import { type WorkingDirectory, foldName, type PathStatus } from '../../git/working-directory.js';
import type { FileContent, PathChange } from '../../repository/checkout-backend.js';

export interface InspectedChange extends PathChange, PathStatus, FileContent {
  /** The path of the new file, relative to the temporary directory. */
  temporaryName?: string;
}

export interface CheckoutStep {
  path: string;
  /** The expected stat of the existing file or directory, which the step removes. */
  stat?: Stats;
  /** What the step creates at `path`. */
  replacement?: { temporaryName: string } | 'directory';
  /** An earlier step removes a case variant of `path`. */
  replacesCaseVariant?: boolean;
}

export const createDirtyError = (paths: Iterable<string>): TaskdiffError =>
  createPathsError('dirty', 'local changes would be overwritten', [...new Set(paths)].sort().map(decodePath));

export const isIgnoreFile = (path: string): boolean => /(^|\/)\.gitignore$/.test(path);

export class CheckoutPlanner {
  /** By `#getKey`. */
  readonly #removals = new Map<string, CheckoutStep>();
  readonly #writes: CheckoutStep[] = [];
  /** The removals that must precede a write. */
  readonly #blockingRemovals = new Set<CheckoutStep>();
  readonly #nestedRepositories = new Set<string>();
  readonly #conflictingPaths: string[];
  readonly #isCaseInsensitive: boolean;

  constructor(
    private readonly disk: WorkingDirectory,
    private readonly config: Config,
    private readonly job: Pick<
      CheckoutChangesJob,
      'keepsDeletions' | 'conflictingPaths' | 'skipsDirtyPaths' | 'requiresExactMatch'
    >,
  ) {
    this.#conflictingPaths = [...(job.conflictingPaths ?? [])];
    this.#isCaseInsensitive = isCaseInsensitive(disk.root);
  }

  planSteps(changes: InspectedChange[]): CheckoutStep[] {
    for (const change of changes) this.#planRemoval(change);
    for (const change of changes) if (change.to) this.#planWrite(change, change.to);
    if (this.#conflictingPaths.length > 0 && !this.job.skipsDirtyPaths) throw createDirtyError(this.#conflictingPaths);

    // Ignore files change last, so that the retry of an interrupted checkout finds the same files ignored.
    const steps = [...this.#removals.values(), ...this.#writes];
    const isDeferred = (step: CheckoutStep): boolean => isIgnoreFile(step.path) && !this.#blockingRemovals.has(step);
    return [...steps.filter((step) => !isDeferred(step)), ...steps.filter(isDeferred)];
  }

  #getKey(path: string): string {
    return this.#isCaseInsensitive ? foldName(path) : path;
  }

  #matchesEntry({ stat, ids, cleanedId }: InspectedChange, entry?: ExactEntry): boolean {
    if (!stat || !entry) return false;
    if (entry.rawId) return ids[0] === entry.rawId && stat.isSymbolicLink() === (entry.mode === MODES.link);
    const isMatch = this.job.requiresExactMatch
      ? ids.includes(entry.id) && this.#hasMode(stat, entry)
      : ids.includes(entry.id) || cleanedId === entry.id;
    if (!isMatch) return false;
    const mayBeFile = isRegular(entry) || !this.config.getBoolean('core.symlinks', true);
    return stat.isSymbolicLink() ? entry.mode === MODES.link : mayBeFile;
  }

  #hasMode(stat: Stats, entry: Entry): boolean {
    const isExecutable = (stat.mode & 0o100) !== 0;
    return (
      !isRegular(entry) ||
      !this.config.getBoolean('core.filemode', true) ||
      isExecutable === (entry.mode === MODES.executable)
    );
  }

  #planRemoval(change: InspectedChange): void {
    const { path, from, to, stat } = change;
    if (!from || !stat) return;
    if (stat.isDirectory()) {
      if (!isGitlink(from) || isGitlink(to)) return;
      // No commit contains the files of a nested repository.
      if (!this.disk.isEmpty(path)) this.#nestedRepositories.add(path);
      else if (!to) this.#removals.set(this.#getKey(path), { path, stat });
    } else if (!to || (isGitlink(to) && !isGitlink(from))) {
      if (this.#matchesEntry(change, from)) this.#removals.set(this.#getKey(path), { path, stat });
      else this.#conflictingPaths.push(path);
    }
  }

  /** Returns whether the checkout removes `path`, and if so orders that removal before the writes. */
  #requireRemoval(path: string): boolean {
    const removal = this.#removals.get(this.#getKey(path));
    if (removal) this.#blockingRemovals.add(removal);
    return removal !== undefined;
  }

  #planWrite(change: InspectedChange, to: Entry): void {
    const { path, from, stat, blockedBy, temporaryName } = change;
    if (isGitlink(to) && (isGitlink(from) || stat?.isDirectory())) return;
    const replacement = temporaryName === undefined ? 'directory' : { temporaryName };
    const repository = [...listParents(path), path].find((each) => this.#nestedRepositories.has(each));
    if (repository !== undefined) {
      this.#conflictingPaths.push(repository);
    } else if (from && !stat && this.job.keepsDeletions) {
      this.#conflictingPaths.push(path);
    } else if (blockedBy !== undefined && !this.#requireRemoval(blockedBy)) {
      this.#conflictingPaths.push(blockedBy);
    } else if (stat?.isDirectory()) {
      const remaining = [...this.disk.walkDirectory(path)].filter(
        (entry) => !entry.isDirectory && !this.#requireRemoval(entry.path),
      );
      for (const entry of remaining) this.#conflictingPaths.push(entry.path);
      if (remaining.length === 0) this.#writes.push({ path, stat, replacement });
    } else if (!stat || this.#requireRemoval(path)) {
      this.#writes.push({ path, replacement, replacesCaseVariant: stat !== undefined });
    } else if (this.#matchesEntry(change, from)) {
      this.#writes.push({ path, stat, replacement });
    } else if (!this.#matchesEntry(change, to) || !this.#hasMode(stat, to)) {
      this.#conflictingPaths.push(path);
    }
  }
}
