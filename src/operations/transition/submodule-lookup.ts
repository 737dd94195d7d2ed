// Finds a submodule's repository in any checkout of its superproject, and copies commits between such repositories.
import { join } from 'node:path';
import { decodePath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { Dependencies } from '../../platform/dependencies.js';
import { listFilesRecursively } from '../../platform/files.js';
import { copyFiles } from '../../backends/copy-files.js';
import { WorkingDirectory, isSafeTreePath } from '../../git/working-directory.js';
import { hasWorkingTree, locateWorktreeAt, type Location } from '../../git/location.js';
import { SubmoduleRepository } from '../../git/submodule-repository.js';
import { openLocation } from '../../backends/select.js';
import { cloneSubmodule } from '../provision/clone-submodule.js';

/** The checkout at `path` in `parent`. `path` has one character a byte. */
export function findSubmoduleCheckout(parent: Location, path: string): Location | undefined {
  if (!hasWorkingTree(parent) || !isSafeTreePath(decodePath(path))) return undefined;
  if (!new WorkingDirectory(parent.root).lstatPath(`${path}/.git`).stat) return undefined;
  const location = locateWorktreeAt(join(parent.root, decodePath(path)), new Dependencies());
  return typeof location === 'object' ? location : undefined;
}

/** Where git stores the submodule `name`. Undefined if that name is missing or would leave `modules/`. */
export function getModuleLocation(parent: Location, name?: string): Location | undefined {
  if (name === undefined || !isSafeTreePath(name)) return undefined;
  const gitDir = join(parent.gitDir, 'modules', name);
  return { root: gitDir, gitDir, commonDir: gitDir };
}

export const locateSubmodule = (parent: Location, path: string, name?: string): Location | undefined =>
  findSubmoduleCheckout(parent, path) ?? getModuleLocation(parent, name);

/** In a task's submodule, this ref shows to a removal that another checkout has `commit` too. */
export const getSharedCommitRef = (commit: string): string => `refs/remotes/taskdiff/${commit}`;

/** Creates the repository at `target` if it is missing. `ref` protects the copy from gc. */
export async function copyCommit(
  call: Call,
  source: Location,
  target: Location,
  commit: string,
  ref: string,
): Promise<void> {
  const [from, to] = [source.commonDir, target.commonDir];
  const [sourceRepository, targetRepository] = [new SubmoduleRepository(call, from), new SubmoduleRepository(call, to)];
  if (!targetRepository.exists()) await cloneSubmodule(call, await openLocation(call, source), to);
  const paths = listFilesRecursively(from, 'lfs/objects');
  if (paths.length > 0) await copyFiles(call, { from, to, paths, sharesInodes: true });
  await targetRepository.fetchCommit(sourceRepository, commit, ref);
}
