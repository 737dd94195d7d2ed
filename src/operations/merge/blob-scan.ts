// Scans stored files for conflict markers, with bounded memory and at most one process.
import { createHash } from 'node:crypto';
import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { decodePath, toDiskPath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { TaskdiffError } from '../../util/errors.js';
import { TooLargeError } from '../../repository/differ.js';
import type { Entry } from '../../repository/entry.js';
import { runGit } from '../../git/run.js';
import type { Repository } from '../../repository/repository.js';
import { type ConflictCounts, ConflictScanner } from '../commit/conflict-markers.js';
import { getHashAlgorithm } from '../../git/object-id.js';

const CHUNK_BYTES = 64 * 1024;
const MAX_BLOCKING_MS = 4;
/** git treats a file with a NUL in this prefix as binary, and writes no markers into it. */
const BINARY_PROBE_BYTES = 8000;
const MAX_BUFFERED_BLOB_BYTES = 8 * 1024 * 1024;
/** For more blobs than this, one process is faster than a tree lookup for each. */
const MAX_SINGLE_READS = 500;

class BlobScanner extends ConflictScanner {
  #offset = 0;
  #isBinary = false;

  override addChunk(chunk: Buffer): this {
    this.#isBinary ||= chunk.subarray(0, Math.max(0, BINARY_PROBE_BYTES - this.#offset)).includes(0);
    this.#offset += chunk.length;
    return this.#isBinary ? this : super.addChunk(chunk);
  }

  override finishScan(): ConflictCounts {
    return this.#isBinary ? new Map<string, number>() : super.finishScan();
  }
}

/** Yields after each chunk. Returns undefined unless the working file has exactly the bytes of the blob. */
function* scanWorkingFile(
  { root, config }: Repository,
  { path, id }: Entry,
  buffer: Buffer,
): Generator<void, ConflictCounts | undefined> {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(toDiskPath(root, path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stat = fstatSync(descriptor);
    if (!stat.isFile()) return undefined;
    const [hash, scanner] = [createHash(getHashAlgorithm(config)).update(`blob ${stat.size}\0`), new BlobScanner()];
    for (let length; (length = readSync(descriptor, buffer)) > 0; yield) {
      hash.update(buffer.subarray(0, length));
      scanner.addChunk(buffer.subarray(0, length));
    }
    return hash.digest('hex') === id ? scanner.finishScan() : undefined;
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

type OnScanned = (id: string, conflicts: ConflictCounts) => void;

/** `git cat-file --batch` prints for each blob a header line that ends in its size, the content, and a newline. */
async function scanWithGit(call: Call, repository: Repository, ids: string[], onScanned: OnScanned): Promise<void> {
  let header = '';
  let blob: { id: string; remainingBytes: number; scanner: BlobScanner } | undefined;
  function consumeOutput(chunk: Buffer): boolean {
    for (let offset = 0; offset < chunk.length;) {
      const end = blob ? offset + blob.remainingBytes : chunk.indexOf('\n', offset) + 1 || chunk.length;
      const part = chunk.subarray(offset, end);
      offset += part.length;
      if (blob) {
        blob.scanner.addChunk(part);
        if ((blob.remainingBytes -= part.length) > 0) continue;
        onScanned(blob.id, blob.scanner.finishScan());
        [blob, header] = [undefined, ''];
      } else if ((header += part.toString()).endsWith('\n')) {
        const [id = '', type, size] = header.split(' ');
        if (type !== 'blob') throw new TaskdiffError('git_failed', `cannot read the blob ${id}; run "git fsck"`);
        blob = { id, remainingBytes: Number(size) + 1, scanner: new BlobScanner() };
      }
    }
    return true;
  }
  await runGit(call, repository, ['cat-file', '--batch'], { input: `${ids.join('\n')}\n`, onOutput: consumeOutput });
}

/** The conflicts in each of `entries`, which are regular files of `commit`, by blob id. Blobs without any are absent. */
export async function scanBlobs(
  call: Call,
  repository: Repository,
  commit: string,
  entries: Entry[],
): Promise<Map<string, ConflictCounts>> {
  const conflictsById = new Map<string, ConflictCounts>();
  const remaining = new Map(entries.map((entry) => [entry.id, entry]));
  const recordResult: OnScanned = (id, conflicts) => {
    remaining.delete(id);
    if (conflicts.size > 0) conflictsById.set(id, conflicts);
  };

  if (!repository.fallbackReasons.engine) {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    let lastYieldTime = performance.now();
    for (const entry of remaining.values()) {
      const scan = scanWorkingFile(repository, entry, buffer);
      let step;
      while (!(step = scan.next()).done) {
        if (performance.now() - lastYieldTime < MAX_BLOCKING_MS) continue;
        await yieldToEventLoop();
        lastYieldTime = performance.now();
        if (call.signal?.aborted) scan.return(undefined);
      }
      call.signal?.throwIfAborted();
      if (step.value) recordResult(entry.id, step.value);
    }

    const { processesStarted } = call.counters;
    for (const { id, path } of remaining.size > MAX_SINGLE_READS ? [] : remaining.values()) {
      try {
        const content = await repository.differ.readStored(call, { commit }, decodePath(path), MAX_BUFFERED_BLOB_BYTES);
        if (content) recordResult(id, new BlobScanner().addChunk(content).finishScan());
      } catch (error) {
        if (!(error instanceof TooLargeError)) throw error;
      }
      // The addon fell back to git, and would do so for each further blob.
      if (call.counters.processesStarted > processesStarted) break;
    }
  }
  if (remaining.size > 0) await scanWithGit(call, repository, [...remaining.keys()], recordResult);
  return conflictsById;
}
