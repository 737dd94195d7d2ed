// Selects what the rollback of a transition or a restore may revert: only what it wrote, and nobody has replaced since.
import { lstatIfExists } from '../../platform/files.js';
import { WorkingDirectory, getFingerprint } from '../../git/working-directory.js';
import type { PathChange } from '../../repository/checkout-backend.js';
import type { FileWrite } from '../../repository/work-tree.js';
import type { TransitionWrites, SubmoduleAction } from '../../storage/journal-entries.js';

/** Each list of changes runs from the transition's target back to its start. */
export class Rollback {
  /** False for a transition that 0.3.0 began. Any file that has the target's content then counts as written by it. */
  readonly hasFingerprints: boolean;
  readonly submoduleActions: Map<string, SubmoduleAction>;
  readonly #disk: WorkingDirectory;
  /** By submodule prefix, then by path. A superproject's file can replace a removed submodule's. */
  readonly #files = new Map<string, Map<string, FileWrite>>();
  readonly #indexFingerprint?: string;

  constructor(root: string, writes: TransitionWrites[]) {
    this.hasFingerprints = writes.length > 0;
    this.submoduleActions = new Map(
      writes.flatMap(({ submodules = [] }) => submodules).map(({ path, action }) => [path, action]),
    );
    this.#disk = new WorkingDirectory(root);
    for (const { files = [], prefix = '' } of writes) {
      const byPath = this.#files.getOrInsert(prefix, new Map());
      for (const write of files) byPath.set(write.path, { ...write, path: prefix + write.path });
    }
    this.#indexFingerprint = writes.findLast(({ index }) => index)?.index;
  }

  /** `prefix` is the path of the submodule that `changes` belong to, with a trailing slash. */
  selectFileChanges(changes: PathChange[], prefix = ''): PathChange[] {
    if (!this.hasFingerprints) return changes;
    return changes.flatMap((change) => {
      const write = this.#getWrite(change.path, prefix);
      if (!write || this.#isReplaced(write)) return [];
      // A path outside a sparse checkout has an old entry, but had no file.
      return write.existed ? change : change.from ? { ...change, to: undefined } : [];
    });
  }

  /** The index at `indexPath` has the target's entry for each of `changes`. Returns those that the transition staged. */
  selectIndexChanges(indexPath: string, changes: PathChange[]): PathChange[] {
    if (!this.hasFingerprints) return changes;
    const stat = lstatIfExists(indexPath);
    if (!stat || this.#indexFingerprint === undefined) return [];
    if (getFingerprint(stat) === this.#indexFingerprint) return changes;
    // git has rewritten the index, which a refresh does too. A replaced file shows that it staged the change again.
    const isRestaged = changes.some(({ path }) => this.#isReplaced(this.#getWrite(path)));
    if (!isRestaged) return changes;
    return changes.filter(({ path }) => this.#getWrite(path)?.fingerprint && !this.#isReplaced(this.#getWrite(path)));
  }

  #getWrite(path: string, prefix = ''): FileWrite | undefined {
    return this.#files.get(prefix)?.get(path);
  }

  /** A missing file is not replaced: a checkout unlinks each file before it renames the new one. */
  #isReplaced(write?: FileWrite): boolean {
    const stat = write && this.#disk.lstatPath(write.path).stat;
    return stat !== undefined && !stat.isDirectory() && getFingerprint(stat) !== write?.fingerprint;
  }
}
