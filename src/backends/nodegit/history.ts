import { type Call, getObjectOverride } from '../../util/call.js';
import { UnsupportedError } from '../../util/fallback.js';
import type { Location } from '../../git/location.js';
import { isSharedRefName, listCandidateRefs } from '../../git/ref-names.js';
import { readHead, readRef } from '../files/ref-files.js';
import type { History } from '../../repository/history.js';
import { requireValidLooseCommits } from './loose-check.js';
import { withHandle } from './handles.js';
import type { Handle, Nodegit, Oid, Reflog } from './types.js';
import { isSupportedId } from '../native/addon.js';
import { isNullId } from '../../git/object-id.js';

/** Null if `lookup` finds nothing. A missing object means corruption, and throws. */
export async function resolveIfExists(nodegit: Nodegit, lookup: Promise<Oid>): Promise<string | null> {
  try {
    return (await lookup).tostrS();
  } catch (error) {
    const { errno, message } = error as { errno?: number; message: string };
    if (errno === nodegit.Error.CODE.ENOTFOUND && !message.includes('object not found')) return null;
    throw error;
  }
}

/** Reading a reflog that does not exist would create it. */
const readReflog = async (nodegit: Nodegit, handle: Handle, ref: string): Promise<Reflog | undefined> =>
  nodegit.Reference.hasLog(handle, ref) === 1 ? nodegit.Reflog.read(handle, ref) : undefined;

/** Read-only. */
export class NodegitHistory implements Partial<History> {
  constructor(private readonly location: Location) {}

  async resolveCommit(call: Call, revision: string): Promise<string | null> {
    this.#requireOwnObjects(call);
    // libgit2 parses the rest of the revision syntax differently, and can crash on some of it.
    const [, name = '', suffix = ''] = /^([^~^]+)((?:[~^]\d{0,6})*)$/.exec(revision) ?? [];
    if (name !== 'HEAD' && !isSharedRefName(name)) throw new UnsupportedError(`only git can resolve ${revision}`);
    const start = name === 'HEAD' ? readHead(this.location).commit : name;
    if (start === null) return null;
    return this.#withHandle(async (nodegit, handle) => {
      // libgit2's own lookup of a name can differ from git's, so it gets only ids.
      const id = isSupportedId(start.toLowerCase())
        ? start.toLowerCase()
        : (listCandidateRefs(start)
            .map((ref) => readRef(this.location, ref).id)
            .find((candidate) => candidate !== null) ?? null);
      if (id === null && !/(^|-g)[\da-f]{4,}$/i.test(start)) return null;
      await requireValidLooseCommits(call, this.location.commonDir);
      return resolveIfExists(
        nodegit,
        nodegit.Revparse.single(handle, `${id ?? start}${suffix}^{commit}`).then((commit) => commit.id()),
      );
    });
  }

  findCommitAt(_call: Call, ref: string, time: number): Promise<string | null> {
    return this.#withHandle(async (nodegit, handle) => {
      const log = await readReflog(nodegit, handle, ref);
      if (!log) return null;
      const count = log.entrycount();
      // From the newest entry back, by git's rules: libgit2's own `@{date}` differs at both ends.
      for (let index = 0; index < count; index++) {
        const entry = log.entryByIndex(index);
        const entryTime = entry.committer().when().time();
        if (entryTime <= time) {
          const isLatest =
            index === 0 ||
            isNullId(
              log
                .entryByIndex(index - 1)
                .idOld()
                .tostrS(),
            );
          return isLatest && entryTime < time
            ? resolveIfExists(nodegit, nodegit.Reference.nameToId(handle, ref))
            : entry.idNew().tostrS();
        }
        if (index === count - 1) return (isNullId(entry.idOld().tostrS()) ? entry.idNew() : entry.idOld()).tostrS();
      }
      return null;
    });
  }

  #requireOwnObjects(call: Call): void {
    if (getObjectOverride(call, this.location.commonDir)) throw new UnsupportedError('nodegit cannot read snapshots');
  }

  #withHandle<T>(callback: (nodegit: Nodegit, handle: Handle) => Promise<T>): Promise<T> {
    return withHandle(this.location.commonDir, callback);
  }
}
