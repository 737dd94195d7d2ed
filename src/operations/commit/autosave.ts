import type { Call } from '../../util/call.js';
import { resolveIdentities } from '../../git/identity.js';
import type { Repository } from '../../repository/repository.js';
import { commitAll, requireCompleteCommit } from './commit-all.js';
import type { Settings } from '../project/settings.js';

export interface AutosaveRequest {
  /** The worktree, as the caller named it. */
  path: string;
  message: string;
  /** Milliseconds to wait for a signer and for hooks. */
  timeout: number;
  excludedPaths?: readonly string[];
}

export type AutosaveResult = 'committed' | 'nothing-to-do' | 'refused' | 'failed';

/** Throws instead of returning `failed`. */
export async function autosaveWorktree(
  call: Call,
  repository: Repository,
  settings: Settings,
  { path, ...request }: AutosaveRequest,
): Promise<AutosaveResult> {
  const { commit, blocker, problems, inSubmodules } = await commitAll(call, repository, {
    ...request,
    identities: resolveIdentities(repository.config, settings.fallbackIdentity),
    hooks: 'unverified',
  });
  if (blocker) {
    settings.onWarning(`autosave refused in ${path}: ${blocker.message}`);
    return 'refused';
  }
  requireCompleteCommit(commit, [...problems, ...inSubmodules]);
  return commit ? 'committed' : 'nothing-to-do';
}
