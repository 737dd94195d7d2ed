// Reads and writes single commits in the addon. It follows git's rules for writing during a gc, and reading needs
// neither nodegit nor a process.
import { join } from 'node:path';
import { type Call, getObjectOverride } from '../../util/call.js';
import { requireNoFallbackReason, requireSupported } from '../../util/fallback.js';
import { runJob, isSupportedId } from './addon.js';
import { parseUtf8Commit } from '../../git/commit-encoding.js';
import type { CommitObject } from '../../git/commit-text.js';
import type { History } from '../../repository/history.js';

/** Each job gets a copy of the call, so that it does not count as the engine's work. */
export class AddonHistory implements Partial<History> {
  constructor(
    private readonly commonDir: string,
    private readonly writeFallbackReason: string | undefined,
  ) {}

  async resolveCommit(call: Call, revision: string): Promise<string> {
    requireSupported([!isSupportedId(revision), `only git can resolve ${revision}`]);
    await this.#readTexts(call, [revision]);
    return revision;
  }

  async readCommits(call: Call, ids: readonly string[]): Promise<CommitObject[]> {
    return (await this.#readTexts(call, ids)).map(parseUtf8Commit);
  }

  async writeCommit(call: Call, text: string): Promise<string> {
    requireNoFallbackReason(this.writeFallbackReason);
    const request = { objectsPath: this.#getObjectsPath(call), content: Buffer.from(text) };
    return (await runJob({ ...call }, (addon) => addon.writeObject({ ...request, type: 'commit' }))).id;
  }

  #getObjectsPath(call: Call): string {
    return getObjectOverride(call, this.commonDir) ?? join(this.commonDir, 'objects');
  }

  async #readTexts(call: Call, ids: readonly string[]): Promise<string[]> {
    return (await runJob({ ...call }, (addon) => addon.readCommits({ objectsPath: this.#getObjectsPath(call), ids })))
      .texts;
  }
}
