// The backend operations that a checkout needs. Paths are byte paths.
import type { Entry, ExactEntry } from './entry.js';

/** A path that differs between two commits. It is absent from one of them at most. */
export interface PathChange {
  path: string;
  from?: ExactEntry;
  to?: ExactEntry;
  /** If true, both entries are the same, and the file is rewritten only if its checkout now gives other bytes. */
  isTentative?: boolean;
}

export interface PrepareRequest {
  /** The files and symlinks to hash. */
  onDisk: { path: string; isLink: boolean }[];
  toWrite: Entry[];
  /** The new versions of the `.gitattributes` files that the checkout changes. A mode of `0` is a deletion. */
  changedAttributes: Entry[];
  /** An empty directory for the temporary files. */
  directory: string;
}

/** The blobs that a working file corresponds to. */
export interface FileContent {
  /** The id of its raw bytes, and then that of its index entry if git reports the file as unmodified. */
  ids: string[];
  /** The id that `git add` would store. A clean filter or a line-ending conversion may have discarded content. */
  cleanedId?: string;
}

export interface PrepareResult {
  /** One for each of `onDisk`. */
  contents: FileContent[];
  /** For each of `toWrite`, the path of its temporary file, relative to `directory`. */
  temporaryNames: string[];
}

/** Neither method changes a working file. */
export interface CheckoutBackend {
  /** In the form of `git diff-tree -r -z`. */
  listChanges(): Promise<Buffer>;
  prepareCheckout(request: PrepareRequest): Promise<PrepareResult>;
}

/** The entry after a change, with a mode of `0` for a deletion. */
export const getResultingEntry = ({ from, to }: PathChange): Entry => to ?? { ...(from as Entry), mode: '0' };

export function parseRawChanges(listing: Buffer): PathChange[] {
  const records = listing.toString('latin1').matchAll(/:(\d+) (\d+) (\w+) (\w+)[^\0]*\0([^\0]*)\0/g);
  return Array.from(records, ([, fromMode = '', toMode = '', fromId = '', toId = '', path = '']) => {
    const toEntry = (mode: string, id: string): Entry | undefined => (Number(mode) ? { mode, id, path } : undefined);
    return { path, from: toEntry(fromMode, fromId), to: toEntry(toMode, toId) };
  });
}
