// The refs of the snapshot store. They are files, whatever format the repository's own refs have.
import type { Call } from '../util/call.js';
import { UnsupportedError } from '../util/fallback.js';
import { OWN_IDENTITIES } from '../git/identity.js';
import type { Location } from '../git/location.js';
import { listRefNames, readRef } from './files/ref-files.js';
import { updateRefFile } from './files/ref-updates.js';

export class SnapshotRefs {
  readonly #location: Location;

  constructor(directory: string) {
    this.#location = { root: directory, gitDir: directory, commonDir: directory };
  }

  /** A ref that a power failure left empty counts as absent, as it does for git. */
  readRef(ref: string): string | null {
    try {
      return readRef(this.#location, ref).id;
    } catch (error) {
      if (error instanceof UnsupportedError) return null;
      throw error;
    }
  }

  listRefs(prefix: string): Map<string, string> {
    const refs = new Map<string, string>();
    for (const ref of this.listRefNames(prefix)) {
      const id = this.readRef(ref);
      if (id !== null) refs.set(ref, id);
    }
    return refs;
  }

  listRefNames(prefix: string): Set<string> {
    return listRefNames(this.#location.commonDir, prefix);
  }

  /** Returns false, and changes nothing, if `ref` is not at `from`. */
  updateRef(call: Call, ref: string, from: string | null, to: string | null, isDurable = false): Promise<boolean> {
    return updateRefFile(call, this.#location, { ref, from, to, isDurable, message: '', identities: OWN_IDENTITIES });
  }
}
