// Identifies the owner of the checkpoints that a call operates on.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { readIfExists, replaceFile } from '../../platform/files.js';
import { withRepositoryLock } from '../../git/locks.js';
import { computeShortHash } from '../../util/short-hash.js';
import { type Identities, resolveIdentities, OWN_IDENTITY } from '../../git/identity.js';
import { isLinked } from '../../git/location.js';
import { applySharedPermissions } from '../../git/state-directory.js';
import type { Repository } from '../../repository/repository.js';

/** The checkpoints of one working tree. Listing, dropping and moving them does not need its files. */
export interface CheckpointContext {
  call: Call;
  repository: Pick<Repository, 'refs' | 'history' | 'config' | 'commonDir'>;
  /** The component of their ref names that identifies the working tree. */
  owner: string;
}

export type RepositoryContext = Omit<CheckpointContext, 'owner'>;

export interface WorktreeCheckpointContext extends CheckpointContext {
  repository: Repository;
}

/** The identities for reflog entries. */
export const getReflogIdentities = ({ repository }: RepositoryContext): Identities =>
  resolveIdentities(repository.config, OWN_IDENTITY);

/** Derived from `id`, so that a task keeps its checkpoints after `git worktree prune`. */
export const getTaskOwner = (id: string): string => `task-${computeShortHash(id)}`;

/** git reuses the names of removed worktrees, so one that is not a task stores a random owner name in this file. */
const getOwnerFilePath = (gitDir: string): string => join(gitDir, 'taskdiff-checkpoints');

export const readOwner = (gitDir: string): string | undefined =>
  /^tree-[\da-f]+$/m.exec(readIfExists(getOwnerFilePath(gitDir))?.toString() ?? '')?.[0];

/** The owner name of a working tree that is not a task. */
export async function getWorktreeOwner(call: Call, repository: Repository): Promise<string> {
  if (!isLinked(repository)) return 'main';
  const file = getOwnerFilePath(repository.gitDir);
  const readStoredOwner = (): string | undefined => readOwner(repository.gitDir);
  const createOwner = (): string => {
    const owner = `tree-${randomBytes(8).toString('hex')}`;
    replaceFile(file, `${owner}\n`);
    applySharedPermissions(file, repository.config);
    return owner;
  };
  return (
    readStoredOwner() ?? withRepositoryLock(call, repository, `${file}.lock`, () => readStoredOwner() ?? createOwner())
  );
}
