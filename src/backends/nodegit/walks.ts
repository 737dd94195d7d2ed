// Revision walks of a shallow history. Unlike the addon, nodegit reads the shallow boundary.
import type { Call } from '../../util/call.js';
import { UnsupportedError, requireSupported } from '../../util/fallback.js';
import type { History } from '../../repository/history.js';
import { requireValidLooseCommits } from './loose-check.js';
import { withHandle } from './handles.js';
import { resolveIfExists } from './history.js';
import type { Handle, Nodegit, Oid, Revwalk } from './types.js';

/** nodegit preallocates memory for the requested number of commits. */
const WALK_BATCH_SIZE = 4096;
/** Each counted commit becomes an object on the JavaScript thread. */
const MAX_WALK_LENGTH = 8 * WALK_BATCH_SIZE;
/** nodegit reads each tip on the JavaScript thread. */
const MAX_TIPS = 64;

function createWalk(nodegit: Nodegit, handle: Handle, starts: readonly string[], hidden: readonly string[]): Revwalk {
  const walk = nodegit.Revwalk.create(handle);
  const statuses = [
    ...starts.map((id) => walk.push(nodegit.Oid.fromString(id))),
    ...hidden.map((id) => walk.hide(nodegit.Oid.fromString(id))),
  ];
  if (statuses.some((status) => status !== 0)) throw new Error('cannot walk the history');
  return walk;
}

export class NodegitWalks implements Partial<History> {
  constructor(private readonly commonDir: string) {}

  findMergeBases(call: Call, a: string, b: string): Promise<string[]> {
    return withHandle(this.commonDir, async (nodegit, handle) => {
      await requireValidLooseCommits(call, this.commonDir);
      const toOid = (hex: string): Oid => nodegit.Oid.fromString(hex);
      const base = await resolveIfExists(nodegit, nodegit.Merge.base(handle, toOid(a), toOid(b)));
      if (base === null) return [];
      if (base === a || base === b) return [base];

      // After a criss-cross merge there are several bases, and libgit2 may pick another than git.
      // A second one would be among b's commits since this one, and an ancestor of a.
      const walkBSince = (hidden: string): Revwalk => createWalk(nodegit, handle, [b], [hidden]);
      const sinceBase = await walkBSince(base).commitWalk(WALK_BATCH_SIZE, { returnPlainObjects: true });
      if (sinceBase.length === WALK_BATCH_SIZE)
        throw new UnsupportedError('the branch is too long to rule out a second merge-base');
      if (sinceBase.every((commit) => commit.parents.length === 1)) return [base];
      if ((await walkBSince(a).fastWalk(WALK_BATCH_SIZE)).length === sinceBase.length) return [base];
      throw new UnsupportedError('there are several merge-bases');
    });
  }

  async countCommits(
    call: Call,
    commits: readonly string[],
    tips: readonly string[],
    maxCount?: number,
  ): Promise<number> {
    return (await this.#walkCommits(call, commits, tips, maxCount)).length;
  }

  async listCommits(
    call: Call,
    commits: readonly string[],
    tips: readonly string[],
    maxCount?: number,
  ): Promise<string[]> {
    return (await this.#walkCommits(call, commits, tips, maxCount)).map((id) => id.tostrS());
  }

  #walkCommits(call: Call, commits: readonly string[], tips: readonly string[], maxCount = Infinity): Promise<Oid[]> {
    requireSupported([commits.length + tips.length > MAX_TIPS, 'there are too many refs']);
    return withHandle(this.commonDir, async (nodegit, handle) => {
      await requireValidLooseCommits(call, this.commonDir);
      const walk = createWalk(nodegit, handle, commits, tips);
      const found: Oid[] = [];
      for (let hasMore = true; hasMore && found.length < maxCount;) {
        requireSupported([found.length >= MAX_WALK_LENGTH, 'there are too many commits to count']);
        const batch = await walk.fastWalk(Math.min(maxCount - found.length, WALK_BATCH_SIZE));
        found.push(...batch);
        hasMore = batch.length === WALK_BATCH_SIZE;
      }
      return found;
    });
  }
}
