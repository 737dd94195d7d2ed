// git does not verify that an object's content matches its id. An agent can write to the store, so this module hashes
// each object that git is about to read.
import { createHash, type Hash } from 'node:crypto';
import { parseCommit } from '../../git/commit-text.js';
import { type Entry, MODES } from '../../repository/entry.js';
import { listEntries } from './entries.js';
import type { GitRunner } from './index-commands.js';
import { getHashAlgorithmOfId } from '../../git/object-id.js';

const createHashMismatchError = (id: string): Error =>
  new Error(`object ${id} is corrupt: its content does not match its id`);

interface PartialObject {
  id: string;
  hash: Hash;
  remainingBytes: number;
}

/** Checks the output of `git cat-file --batch`, in which each object is a header line, its bytes and a newline. */
class BatchChecker {
  #header = '';
  #object: PartialObject | undefined;

  addChunk(chunk: Buffer): void {
    for (let rest = chunk; rest.length > 0;)
      rest = rest.subarray(this.#object ? this.#readContent(rest, this.#object) : this.#readHeader(rest));
  }

  #readHeader(bytes: Buffer): number {
    const length = bytes.indexOf('\n') + 1 || bytes.length;
    this.#header += bytes.toString('latin1', 0, length);
    if (!this.#header.endsWith('\n')) return length;
    const [id = '', type, size] = this.#header.trimEnd().split(' ');
    if (size === undefined) throw new Error(`cannot read object ${id}: it is ${type}`);
    this.#object = {
      id,
      hash: createHash(getHashAlgorithmOfId(id)).update(`${type} ${size}\0`),
      remainingBytes: Number(size),
    };
    this.#header = '';
    return length;
  }

  #readContent(bytes: Buffer, object: PartialObject): number {
    const content = bytes.subarray(0, object.remainingBytes);
    object.hash.update(content);
    object.remainingBytes -= content.length;
    if (content.length === bytes.length) return content.length;
    if (object.hash.digest('hex') !== object.id) throw createHashMismatchError(object.id);
    this.#object = undefined;
    return content.length + 1;
  }

  /** An object that is shorter than its header states would leave the last one unverified. */
  verifyEndOfOutput(): void {
    if (this.#object) throw createHashMismatchError(this.#object.id);
  }
}

export async function checkObjects(git: GitRunner, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const checker = new BatchChecker();
  await git(['cat-file', '--batch', '--buffer'], {
    input: [...new Set(ids)].map((id) => `${id}\n`).join(''),
    onOutput: (chunk) => (checker.addChunk(chunk), true),
  });
  checker.verifyEndOfOutput();
}

export interface CheckedCommit {
  tree: string;
  message: string;
  /** All entries except trees. Their blobs are not verified. */
  entries: Entry[];
}

export async function readCheckedCommit(git: GitRunner, commit: string): Promise<CheckedCommit> {
  const { tree, message } = parseCommit((await git(['cat-file', 'commit', commit])).output.toString());
  const all = await listEntries(git, ['ls-tree', '-r', '-t', '-z', tree]);
  await checkObjects(git, [commit, tree, ...all.filter(({ mode }) => mode === MODES.tree).map(({ id }) => id)]);
  return { tree, message, entries: all.filter(({ mode }) => mode !== MODES.tree) };
}
