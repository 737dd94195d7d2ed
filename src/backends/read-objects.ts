// Reads stored trees and blobs with the git command.
import { closeSync, openSync, writeFileSync } from 'node:fs';
import type { Call } from '../util/call.js';
import type { Location } from '../git/location.js';
import type { Entry } from '../repository/entry.js';
import type { RawFile } from '../repository/work-tree.js';
import { listEntries } from './git-cli/entries.js';
import { createRunner } from './git-cli/index-commands.js';

/** Recursively, with byte paths. */
export const listTreeEntries = (call: Call, location: Location, commit: string): Promise<Entry[]> =>
  listEntries(createRunner(call, location), ['ls-tree', '-r', '-z', commit]);

/** Streams each blob into a new file that only its owner can read, without any conversion. */
export async function extractBlobs(call: Call, location: Location, files: RawFile[]): Promise<void> {
  const pending = files.values();
  let header = '';
  /** The open file, and the bytes that remain of its blob and of the newline after that. */
  let current: { descriptor: number; remainingBytes: number } | undefined;
  function consumeOutput(chunk: Buffer): boolean {
    for (let rest = chunk; rest.length > 0;) {
      const length = current ? Math.min(current.remainingBytes, rest.length) : rest.indexOf('\n') + 1 || rest.length;
      const part = rest.subarray(0, length);
      rest = rest.subarray(length);
      if (current) {
        current.remainingBytes -= length;
        writeFileSync(current.descriptor, current.remainingBytes === 0 ? part.subarray(0, -1) : part);
        if (current.remainingBytes > 0) continue;
        const { descriptor } = current;
        current = undefined;
        closeSync(descriptor);
      } else if ((header += part.toString()).endsWith('\n')) {
        const [{ id, outputPath }, size] = [pending.next().value as RawFile, /^blob (\d+)\n$/.exec(header)?.[1]];
        if (size === undefined) throw new Error(`cannot read the blob ${id} of a snapshot; choose another snapshot`);
        [header, current] = ['', { descriptor: openSync(outputPath, 'wx', 0o600), remainingBytes: Number(size) + 1 }];
      }
    }
    return true;
  }
  const input = files.map(({ id }) => `${id}\n`).join('');
  try {
    await createRunner(call, location)(['cat-file', '--batch=%(objecttype) %(objectsize)'], {
      input,
      onOutput: consumeOutput,
    });
  } finally {
    if (current) closeSync(current.descriptor);
  }
}
