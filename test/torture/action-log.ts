// The log of the actors' actions, one JSON line each. Each actor appends to its own file, so a kill loses no entry.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';

export const TASKS = ['t0', 't1', 't2', 't3'];
/** This task forks from the others and is removed with `discardWork`, so its writes need not survive. */
export const DISCARDED_TASK = 'throwaway';
/** No agent moves this task's HEAD off its branch, so most of its landings can succeed. */
export const TASK_WITHOUT_AGENT = 'without-agent';
/** Nobody commits in this task, so none of its lines may reach the mirror. */
export const UNCOMMITTED_TASK = 'uncommitted';
/** The `commit-msg` hook, where a seed installs it, rejects this message. */
export const REJECTED_MESSAGE = 'rejected by the hook';

export class ActionLog {
  #count = 0;

  constructor(
    private readonly directory,
    readonly actor,
  ) {}

  appendEntry(entry) {
    fs.appendFileSync(
      join(this.directory, this.actor),
      `${JSON.stringify({ ...entry, by: this.actor, at: Date.now() })}\n`,
    );
  }

  createUniqueName() {
    return `${this.actor}-${++this.#count}`;
  }

  /** Appends a unique line to `path`. If the write succeeds, logs the line as one that must survive, and returns true. */
  writeUniqueLine(path, { task, createDirectories = false }) {
    const line = `owed:${this.createUniqueName()};`;
    let descriptor;
    try {
      if (createDirectories) fs.mkdirSync(dirname(path), { recursive: true });
      descriptor = fs.openSync(path, 'a');
      fs.writeSync(descriptor, `${line}\n`);
      // The write does not count if the file was unlinked after the open.
      if (fs.fstatSync(descriptor).nlink === 0) return false;
    } catch {
      return false;
    } finally {
      if (descriptor !== undefined) fs.closeSync(descriptor);
    }
    this.appendEntry({ wrote: line, path, task });
    return true;
  }
}

export const readActionLog = (directory) =>
  fs.readdirSync(directory).flatMap((name) =>
    fs
      .readFileSync(join(directory, name), 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line)),
  );
