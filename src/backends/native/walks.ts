// Revision walks of a non-shallow history, in the addon. Its libgit2 is patched, so unlike nodegit's it needs no prior
// check of every loose object.
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { requireSupported } from '../../util/fallback.js';
import { runJob } from './addon.js';
import type { History } from '../../repository/history.js';

/** Each commit of a walk becomes a string on the JavaScript thread. */
const MAX_WALK_LENGTH = 32_768;

/** Each job gets a copy of the call, so that it does not count as the engine's work. */
export class AddonWalks implements Partial<History> {
  readonly #objectsPath: string;

  constructor(commonDir: string) {
    this.#objectsPath = join(commonDir, 'objects');
  }

  async findMergeBases(call: Call, one: string, other: string): Promise<string[]> {
    const request = { objectsPath: this.#objectsPath, one, other };
    const { ids } = await runJob({ ...call }, (addon) => addon.findMergeBases(request));
    requireSupported([ids.length > 1, 'there are several merge-bases']);
    return ids;
  }

  async countCommits(
    call: Call,
    commits: readonly string[],
    tips: readonly string[],
    maxCount?: number,
  ): Promise<number> {
    return (await this.listCommits(call, commits, tips, maxCount)).length;
  }

  async listCommits(
    call: Call,
    commits: readonly string[],
    tips: readonly string[],
    maxCount = Infinity,
  ): Promise<string[]> {
    const request = { objectsPath: this.#objectsPath, commits, tips, maxCount: Math.min(maxCount, MAX_WALK_LENGTH) };
    const { ids } = await runJob({ ...call }, (addon) => addon.listCommitsExcluding(request));
    requireSupported([ids.length === MAX_WALK_LENGTH, 'there are too many commits to count']);
    return ids;
  }
}
