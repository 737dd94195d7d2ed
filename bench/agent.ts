// A simulated agent that edits a worktree, and the setup of its repository.
import { appendFileSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runGitSync } from './commands.js';
import { Random } from './random.js';
import { generateSourceLines } from './trees.js';

/** Clones without copying objects, so that the source is only read. */
export function cloneForBench(source: string, directory: string): void {
  runGitSync(dirname(directory), 'clone', '--quiet', '--shared', '--no-checkout', source, directory);
  const head = runGitSync(directory, 'rev-parse', 'HEAD');
  runGitSync(directory, 'update-ref', 'refs/remotes/origin/main', head);
  runGitSync(directory, '-c', 'checkout.workers=0', 'checkout', '--quiet', '--force', '-B', 'main', head);
}

/** Refreshes each index so that no entry is racy, as in a long-running task. git rereads the file of a racy entry. */
export async function refreshIndexes(...directories: string[]): Promise<void> {
  await sleep(1100);
  for (const directory of directories) runGitSync(directory, 'update-index', '-q', '--refresh', '--force-write-index');
}

export class Agent {
  readonly #random = new Random(1);
  readonly #files: string[];
  readonly editedPaths: string[];

  /** `makeInitialEdits` calls `addExtraFiles` to add untracked or ignored files to `directory`. */
  constructor(
    readonly directory: string,
    private readonly addExtraFiles?: (directory: string) => void,
  ) {
    const entries = runGitSync(directory, 'ls-tree', '-r', '-z', 'HEAD').split('\0');
    const regular = entries
      .flatMap((entry) => /^100644 \S+ \S+\t(.*)$/s.exec(entry)?.[1] ?? [])
      .filter((path) => !/(^|\/)\./.test(path));
    this.#files = this.#random
      .sampleItems(regular, 4000)
      .filter((path) => !readFileSync(join(directory, path)).includes(0));
    this.editedPaths = this.#files.slice(0, 20);
  }

  /** Edits 20 files and creates 5. */
  makeInitialEdits(): this {
    for (const path of this.editedPaths) this.#editFile(path);
    for (const path of this.editedPaths.slice(0, 5)) this.#createFile(path);
    this.addExtraFiles?.(this.directory);
    return this;
  }

  /** Changes 3,000 files: 1,500 edited, 500 moved, 400 moved and edited, 100 renamed and edited, 500 new. */
  rewriteFiles(): this {
    this.#files.slice(0, 3000).forEach((path, i) => {
      if (i >= 2500) return this.#createFile(path);
      if (i < 1500 || i >= 2000) this.#editFile(path);
      if (i < 1500) return;
      const target = join(
        this.directory,
        dirname(path),
        'moved',
        i < 2400 ? (path.split('/').at(-1) ?? '') : `renamed${i}.c`,
      );
      mkdirSync(dirname(target), { recursive: true });
      renameSync(join(this.directory, path), target);
    });
    return this;
  }

  /** Returns `count` tracked paths that are not in `editedPaths`. */
  listUneditedPaths(count: number): string[] {
    return this.#files.slice(this.editedPaths.length, this.editedPaths.length + count);
  }

  get canRewrite(): boolean {
    return this.#files.length >= 3000;
  }

  appendToFiles(count = 1): void {
    for (const path of this.editedPaths.slice(0, count))
      appendFileSync(join(this.directory, path), generateSourceLines(this.#random, 1).join(''));
  }

  #editFile(path: string): void {
    const lines = readFileSync(join(this.directory, path), 'latin1').split(/(?<=\n)/);
    for (let i = 0; i < 2; i++)
      lines.splice(this.#random.nextIntegerBelow(lines.length), 1, ...generateSourceLines(this.#random, 3));
    writeFileSync(join(this.directory, path), lines.join(''), 'latin1');
  }

  #createFile(siblingPath: string): void {
    writeFileSync(join(this.directory, `${siblingPath}.new.c`), generateSourceLines(this.#random, 60).join(''));
  }
}
