// The write-ahead journal. An operation of several steps first describes itself in `<name>.journal` in the state
// directory, while it holds `<name>.lock`, and deletes the file when it ends. So a journal whose lock is free belongs to
// an interrupted operation. Each line is JSON: an entry, which replaces all earlier lines, or an event of that entry.
// This is stored data, and docs/formats.md describes it.
import { appendFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { listIfExists, lstatIfExists, readIfExists, unlinkIfExists } from '../platform/files.js';
import { computeShortHash } from '../util/short-hash.js';
import { type LockScope, withStateLock } from '../git/locks.js';
import { getStateDirectory, applySharedPermissions } from '../git/state-directory.js';
import type { Call } from '../util/call.js';
import type {
  JournalEntry,
  JournalEvent,
  RestoreEntry,
  TaskEntry,
  TransitionEntry,
  TransitionWrites,
} from './journal-entries.js';
import { migrateLegacyJournal } from './journal-migration.js';
import { fromStoredPath, toPathKey, toStoredPath } from './stored-path.js';

export const LANDING_JOURNAL = 'landing';

/** Names a task's journal, lock and temporary files. An id may be too long for that itself. */
export const getTaskKey = (path: string): string => computeShortHash(basename(path));

export const getRestoreJournalName = (commonDir: string, root: string): string =>
  `restore-${computeShortHash(toPathKey(commonDir, root))}`;

/** The names of the journals among the state directory's files, including those that 0.3.0 wrote. */
export const parseJournalNames = (fileNames: string[]): string[] =>
  fileNames.flatMap((fileName) => /^([\w-]+)\.(?:journal|note|intent|intent\.new)$/.exec(fileName)?.[1] ?? []);

export class Journal<Entry extends JournalEntry = JournalEntry> {
  /** Undefined if no operation is recorded. */
  entry?: Entry;
  /** The ctime of the file when it was read. */
  readonly changedAtMs?: number;
  readonly #path: string;
  /** For each unfinished step, the writes that it has announced, oldest first. */
  readonly #writes = new Map<number, TransitionWrites[]>();

  /** Reads the journal. Only the holder of its lock may change it. */
  constructor(
    private readonly scope: LockScope,
    name: string,
  ) {
    this.#path = join(getStateDirectory(scope.commonDir), `${name}.journal`);
    this.changedAtMs = lstatIfExists(this.#path)?.ctimeMs;
    const reviveValue = (key: string, value: string): string =>
      key === 'root' ? fromStoredPath(scope.commonDir, value) : value;
    for (const line of readIfExists(this.#path)?.toString().split('\n') ?? []) {
      try {
        if (line !== '') this.#applyRecord(JSON.parse(line, reviveValue) as Entry | JournalEvent);
      } catch {
        // A kill or a full disk has truncated the line, so nothing that it announces has happened.
      }
    }
  }

  append(record: Entry | JournalEvent): void {
    const { commonDir, config } = this.scope;
    const line = JSON.stringify(record, (key, value: string) =>
      key === 'root' ? toStoredPath(commonDir, value) : value,
    );
    const isNew = !lstatIfExists(this.#path);
    appendFileSync(this.#path, `\n${line}`);
    if (isNew) applySharedPermissions(this.#path, config);
    this.#applyRecord(record);
  }

  delete(): void {
    unlinkIfExists(this.#path);
    this.entry = undefined;
  }

  /** Undefined unless `step` has begun and is unfinished. */
  getWrites(step: number): TransitionWrites[] | undefined {
    return this.#writes.get(step);
  }

  /** Records that `step` is complete or rolled back. */
  markFinished(step: number): void {
    try {
      if (this.#writes.delete(step)) this.append({ step, isFinished: true });
    } catch {
      // A full disk must not fail a complete step. The journal is about to be deleted anyway.
    }
  }

  deleteIfFinished(): void {
    if (this.#writes.size === 0) this.delete();
  }

  /** The worktrees that the operation changes, by step. */
  listRoots(): string[] {
    const { entry } = this;
    return entry?.type === 'transition' ? entry.transitions.map(({ root }) => root) : entry ? [entry.root] : [];
  }

  #applyRecord(record: Entry | JournalEvent): void {
    if ('type' in record) {
      this.entry = record;
      this.#writes.clear();
    } else if (record.isFinished) this.#writes.delete(record.step);
    else this.#writes.getOrInsert(record.step, []).push(...(record.writes ? [record.writes] : []));
  }
}

export type TaskJournal = Journal<TaskEntry>;
export type TransitionJournal = Journal<TransitionEntry>;
export type RestoreJournal = Journal<RestoreEntry>;

/** Holds the lock of the journal `name`. If the journal has an entry, that is of an interrupted operation. */
export const withJournalLock = <Entry extends JournalEntry, T>(
  call: Call,
  scope: LockScope,
  name: string,
  callback: (journal: Journal<Entry>) => T | Promise<T>,
): Promise<T> =>
  withStateLock(call, scope, name, () => {
    const journal = new Journal<Entry>(scope, name);
    migrateLegacyJournal(scope.commonDir, name, (record) => journal.append(record as Entry | JournalEvent));
    return callback(journal);
  });

/** Whether an operation, live or interrupted, has written only some of its files in the worktree at `root`. */
export const isPartiallyWritten = (scope: LockScope, root: string): boolean =>
  parseJournalNames(listIfExists(getStateDirectory(scope.commonDir)))
    .map((name) => new Journal(scope, name))
    .some((journal) => journal.getWrites(journal.listRoots().indexOf(root)));
