// Starts a local branch from a remote's branch of the same name, as `git switch` and `git worktree add` do.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TaskdiffError } from '../../util/errors.js';
import { FOREIGN_LOCK_TIMEOUT_MS, LockHeldError, withLock } from '../../platform/lock.js';
import { type ConfigEntry, parseBoolean } from '../../git/config.js';
import { makeStateDirectory } from '../../git/state-directory.js';
import { BRANCH_PREFIX } from '../../git/ref-names.js';
import { findTrackingRef } from '../../git/refspecs.js';
import { GitFailedError, runGit } from '../../git/run.js';
import { readRefTip } from '../../repository/ref-store.js';
import type { ProjectContext } from '../project/context.js';

export interface RemoteBranch {
  remote: string;
  /** The full name of the remote-tracking ref. */
  ref: string;
  commit: string;
}

const RETRY_DELAY_MS = 50;

/** Undefined if no remote has `branch`. If several have it, `checkout.defaultRemote` must name one of them. */
export async function findRemoteBranch(
  { call, config, refs }: ProjectContext,
  branch: string,
): Promise<RemoteBranch | undefined> {
  const matches: RemoteBranch[] = [];
  for (const remote of config.listSubsections('remote', 'fetch')) {
    const ref = findTrackingRef(config, remote, BRANCH_PREFIX + branch);
    const commit = ref && (await readRefTip(call, refs, ref));
    if (ref && commit) matches.push({ remote, ref, commit });
  }
  if (matches.length < 2) return matches[0];
  const preferred = matches.find(({ remote }) => remote === config.getString('checkout.defaultremote'));
  if (preferred) return preferred;
  throw new TaskdiffError(
    'invalid_argument',
    `cannot create the branch ${branch}: the remotes ${matches.map(({ remote }) => remote).join(', ')} each have it; ` +
      'set the git config checkout.defaultRemote, or create the local branch first',
  );
}

/** git fails immediately if `config.lock` is held, so taskdiff's writers are serialized, and retry for other programs. */
function runConfigCommand(project: ProjectContext, args: string[]): Promise<void> {
  const { call, commonDir } = project;
  return withLock(call, join(makeStateDirectory(project), 'config.lock'), async () => {
    for (const deadline = performance.now() + FOREIGN_LOCK_TIMEOUT_MS; ; await sleep(RETRY_DELAY_MS)) {
      try {
        return void (await runGit(call, project, args, { env: { LC_ALL: 'C' } }));
      } catch (error) {
        if (!(error instanceof GitFailedError && error.message.includes('could not lock config file'))) throw error;
        if (performance.now() < deadline) continue;
        const lockPath = join(commonDir, 'config.lock');
        throw new LockHeldError(`cannot create ${lockPath}; if nothing is using the repository, delete it`);
      }
    }
  });
}

/** Returns false, and writes nothing, if `branch.autoSetupMerge` is false. */
export async function setUpstream(project: ProjectContext, branch: string, { ref }: RemoteBranch): Promise<boolean> {
  if (parseBoolean(project.config.getString('branch.autosetupmerge') ?? null) === false) return false;
  await runConfigCommand(project, ['branch', '--quiet', `--set-upstream-to=${ref}`, branch]);
  return true;
}

/** Adds `entries` to the config section of `branch`, except for the names that it already has. */
export async function addBranchConfig(project: ProjectContext, branch: string, entries: ConfigEntry[]): Promise<void> {
  for (const [name, value] of entries) {
    const key = `branch.${branch}.${name}`;
    if (!project.config.hasKey(key))
      await runConfigCommand(project, ['config', '--local', '--add', '--', key, value ?? 'true']);
  }
}

export const removeBranchConfig = (project: ProjectContext, branch: string): Promise<void> =>
  runConfigCommand(project, ['config', '--local', '--remove-section', `branch.${branch}`]);
