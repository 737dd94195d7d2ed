// Finds and writes the objects of one object directory. Its alternates are not consulted.
import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createDeflate, deflateSync } from 'node:zlib';
import { listIfExists, lstatIfExists, readIfExists, syncToDisk, unlinkIfExists } from '../platform/files.js';
import { mapConcurrently } from '../util/concurrency.js';
import { GlobalCache } from '../util/lru-cache.js';
import { MAX_CONCURRENT_SYNCS } from './durability.js';
import { type GitObject, hashObject, isInPackIndex } from './pack.js';

/** A larger file is streamed. */
const MAX_BUFFERED_BYTES = 256 * 1024;
const MIN_FILE_BYTES = 1024;

/** By path. A pack's name is the hash of its content. */
const packIndexes = new GlobalCache<Buffer>(256);

/** Moves the packs in `source` to the pack directory `target`, once they are on disk. */
export async function installPacks(source: string, target: string): Promise<void> {
  const stems = listIfExists(source).flatMap((name) => /^(pack-.*)\.idx$/.exec(name)?.[1] ?? []);
  if (stems.length === 0) return;
  // git finds a pack by its index, so that goes last.
  const names = stems.flatMap((stem) => [`${stem}.pack`, `${stem}.idx`]);
  await Promise.all(names.map((name) => syncToDisk(join(source, name))));
  mkdirSync(target, { recursive: true });
  for (const name of names) renameSync(join(source, name), join(target, name));
  await syncToDisk(target);
}

/** Deletes the empty loose object files, and returns their ids. */
export function deleteEmptyObjects(objectDirectory: string): string[] {
  const emptyPaths = listIfExists(objectDirectory)
    .filter((name) => /^[\da-f]{2}$/.test(name))
    .flatMap((name) => listIfExists(join(objectDirectory, name)).map((file) => join(objectDirectory, name, file)))
    .filter((path) => /\/[\da-f]{38,}$/.test(path) && lstatIfExists(path)?.size === 0);
  emptyPaths.forEach(unlinkIfExists);
  return emptyPaths.map((path) => basename(dirname(path)) + basename(path));
}

export class ObjectDirectory {
  /** The approximate disk space of the loose objects that this instance has written. */
  writtenBytes = 0;
  /** The loose objects that this instance has written or found. */
  readonly #loosePaths = new Set<string>();
  #indexNames?: string[];

  constructor(
    readonly path: string,
    private readonly hash: string,
  ) {}

  /** The empty file that a power failure can leave does not count. The packs are listed once. */
  hasObject(id: string): boolean {
    const loosePath = this.#getLoosePath(id);
    if (lstatIfExists(loosePath)?.size) return Boolean(this.#loosePaths.add(loosePath));
    this.#indexNames ??= listIfExists(join(this.path, 'pack')).filter((name) => /^pack-.*\.idx$/.test(name));
    return this.#indexNames.some((name) => {
      const path = `${this.path}/pack/${name}`;
      const index = packIndexes.get(path) ?? readIfExists(path);
      return index !== undefined && isInPackIndex(packIndexes.set(path, index), id);
    });
  }

  writeObject(type: GitObject['type'], content: Buffer): string {
    const id = hashObject(this.hash, { type, content }).toString('hex');
    if (this.hasObject(id)) return id;
    const temporaryPath = this.#createTemporaryPath();
    try {
      const deflated = deflateSync(Buffer.concat([Buffer.from(`${type} ${content.length}\0`), content]), { level: 1 });
      writeFileSync(temporaryPath, deflated, { mode: 0o444 });
      return this.#renameIntoPlace(temporaryPath, id, deflated.length);
    } catch (error) {
      unlinkIfExists(temporaryPath);
      throw error;
    }
  }

  /** Stores the first `size` bytes of `file` as a blob. Undefined if the file was truncated while it was read. */
  async writeFile(file: FileHandle, size: number): Promise<string | undefined> {
    if (size <= MAX_BUFFERED_BYTES) return this.writeObject('blob', await file.readFile());
    const header = Buffer.from(`blob ${size}\0`);
    let [hash, byteCount] = [createHash(this.hash), 0];
    const readChunks = async function* (algorithm: string): AsyncGenerator<Buffer> {
      [hash, byteCount] = [createHash(algorithm).update(header), 0];
      yield header;
      while (byteCount < size) {
        const buffer = Buffer.allocUnsafe(Math.min(MAX_BUFFERED_BYTES, size - byteCount));
        const { bytesRead } = await file.read(buffer, 0, buffer.length, byteCount);
        if (bytesRead === 0) return;
        byteCount += bytesRead;
        hash.update(buffer.subarray(0, bytesRead));
        yield buffer.subarray(0, bytesRead);
      }
    };
    // Hashing is much faster than compressing, so the first pass only hashes.
    for await (const chunk of readChunks(this.hash)) void chunk;
    const knownId = hash.digest('hex');
    if (byteCount === size && this.hasObject(knownId)) return knownId;
    const temporaryPath = this.#createTemporaryPath();
    try {
      const output = createWriteStream(temporaryPath, { mode: 0o444 });
      await pipeline(readChunks(this.hash), createDeflate({ level: 1 }), output);
      return byteCount === size
        ? this.#renameIntoPlace(temporaryPath, hash.digest('hex'), output.bytesWritten)
        : undefined;
    } finally {
      unlinkIfExists(temporaryPath);
    }
  }

  /** Syncs the loose objects that this instance has written or found. */
  async syncObjects(): Promise<void> {
    const paths = [...this.#loosePaths].flatMap((path) => [path, dirname(path), this.path]);
    await mapConcurrently([...new Set(paths)], MAX_CONCURRENT_SYNCS, syncToDisk);
  }

  #getLoosePath(id: string): string {
    return `${this.path}/${id.slice(0, 2)}/${id.slice(2)}`;
  }

  #createTemporaryPath(): string {
    return `${this.path}/tmp_obj_${randomUUID()}`;
  }

  #renameIntoPlace(temporaryPath: string, id: string, byteCount: number): string {
    const path = this.#getLoosePath(id);
    mkdirSync(dirname(path), { recursive: true });
    renameSync(temporaryPath, path);
    this.#loosePaths.add(path);
    this.writtenBytes += MIN_FILE_BYTES + byteCount;
    return id;
  }
}
