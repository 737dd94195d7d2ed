// The part of nodegit's API that taskdiff uses. nodegit ships no type declarations.
export interface Oid {
  tostrS(): string;
}

export interface Handle {
  /** Closes the packs. The handle must not be used afterwards. */
  cleanup(): Promise<void>;
}

export interface ReflogLine {
  idOld(): Oid;
  idNew(): Oid;
  committer(): { when(): { time(): number } };
}

export interface Reflog {
  entrycount(): number;
  /** The newest is 0. */
  entryByIndex(index: number): ReflogLine;
}

export interface Revwalk {
  push(id: Oid): number;
  hide(id: Oid): number;
  fastWalk(maxCount: number): Promise<Oid[]>;
  commitWalk(maxCount: number, options: { returnPlainObjects: true }): Promise<{ parents: string[] }[]>;
}

export interface Nodegit {
  Error: { CODE: { ENOTFOUND: number } };
  Merge: { base(handle: Handle, a: Oid, b: Oid): Promise<Oid> };
  Oid: { fromString(hex: string): Oid };
  Reflog: { read(handle: Handle, ref: string): Promise<Reflog> };
  Reference: {
    hasLog(handle: Handle, ref: string): number;
    nameToId(handle: Handle, ref: string): Promise<Oid>;
  };
  Repository: { open(path: string): Promise<Handle>; openBare(path: string): Promise<Handle> };
  Revparse: { single(handle: Handle, revision: string): Promise<{ id(): Oid }> };
  Revwalk: { create(handle: Handle): Revwalk };
}
