// A file system frees a file's blocks at its last close. That can wait for the device, and take ten times as long as
// the unlink, so the file is held open across the unlink and closed on libuv's thread pool.
import { close, constants, openSync, type PathLike, type Stats, unlinkSync } from 'node:fs';

const MAX_OPEN_FILES = 64;

export class DeferredUnlinker {
  readonly #pendingCloses = new Set<Promise<void>>();

  /** The name is gone when this returns. */
  unlinkFile(path: PathLike, stat: Stats): void {
    const descriptor = stat.isFile() && stat.blocks > 0 ? this.#tryOpen(path) : undefined;
    try {
      unlinkSync(path);
    } finally {
      if (descriptor !== undefined) this.#closeInBackground(descriptor);
    }
  }

  /** Until then, NFS and FUSE keep each unlinked file in its directory under another name. */
  async waitForCloses(): Promise<void> {
    await Promise.all(this.#pendingCloses);
  }

  #tryOpen(path: PathLike): number | undefined {
    if (this.#pendingCloses.size >= MAX_OPEN_FILES) return undefined;
    try {
      return openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    } catch {
      return undefined;
    }
  }

  #closeInBackground(descriptor: number): void {
    const closing = new Promise<void>((resolve) =>
      close(descriptor, () => resolve(void this.#pendingCloses.delete(closing))),
    );
    this.#pendingCloses.add(closing);
  }
}
