import type { Abortable, RepositoryBackend } from '../util/call.js';
import { createRangeSince } from '../repository/differ.js';
import { openWorkingTree } from '../backends/select.js';
import { getRepositoryBackend } from '../backends/select-refs.js';
import { createPathTarget, runOperation } from './run.js';

export interface Served<Implementation> {
  implementation: Implementation;
  reason: string;
}

export interface Explanation {
  /** The root of the working tree. */
  root: string;
  /** Refs and history. */
  repository: Served<RepositoryBackend>;
  /** Scans and diffs. */
  engine: Served<'native' | 'git'>;
  /** Set if git does all checkouts, staging and commits, regardless of the above. */
  writesNeedGit?: string;
}

const NO_FALLBACK_REASON = 'nothing here needs git';

/** Which implementation serves each side of the working tree that contains `dir`, and why. Throws on failure. */
export function explain(dir: string, options?: Abortable): Promise<Explanation> {
  const target = createPathTarget(dir, undefined, openWorkingTree);
  return runOperation('explain', 'read', target, options, async (repository, call) => {
    const { root, refs, differ, workTree, fallbackReasons } = repository;
    const { commit } = await refs.readHead(call);
    // The index and the changed files can also cause a fallback, so the engine is run once.
    if (!fallbackReasons.engine)
      await (commit === null
        ? workTree.readPendingChanges(call, null)
        : differ.listFiles(call, createRangeSince(commit), 0));
    const engineReason = fallbackReasons.engine ?? (call.engine === 'git' ? call.declined.at(-1) : undefined);
    call.engine = engineReason ? 'git' : 'native';
    return {
      root,
      repository: {
        implementation: getRepositoryBackend(fallbackReasons),
        reason: fallbackReasons.repository ?? NO_FALLBACK_REASON,
      },
      engine: { implementation: engineReason ? 'git' : 'native', reason: engineReason ?? NO_FALLBACK_REASON },
      ...(fallbackReasons.writes && { writesNeedGit: fallbackReasons.writes }),
    };
  });
}
