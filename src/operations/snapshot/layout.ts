// The snapshot store is a bare git directory that only its owner can read, with the repository's objects as its
// alternate. The repository's git never sees it. This is stored data, and docs/formats.md describes it.
import { join } from 'node:path';
import { type Call, withObjectOverride } from '../../util/call.js';
import { lstatIfExists } from '../../platform/files.js';
import { ObjectDirectory } from '../../git/object-directory.js';
import { getHashAlgorithm } from '../../git/object-id.js';
import { type GitOptions, readGitOutput } from '../../git/run.js';
import { getStateDirectory } from '../../git/state-directory.js';
import type { Repository } from '../../repository/repository.js';

/** The repository's refs that retain the commits on which snapshots are based. */
export const PIN_PREFIX = 'refs/taskdiff/pins/';
/** Written last, once the store is complete and has the snapshots of earlier formats. */
export const FORMAT_FILE = 'format';

export interface SnapshotScope {
  call: Call;
  repository: Pick<Repository, 'refs' | 'history' | 'config' | 'commonDir'>;
}

/** In a shared repository, each user but the first has a store and pins with this suffix. */
function getUserSuffix(commonDir: string): string {
  const user = process.geteuid?.();
  if (!user) return '';
  const [directory, suffix] = [join(getStateDirectory(commonDir), 'snapshots'), `-${user}`];
  const owner = lstatIfExists(directory)?.uid;
  // The first user may have deleted their store.
  return owner === user || (owner === undefined && !lstatIfExists(directory + suffix)) ? '' : suffix;
}

export const getStoreDirectory = (commonDir: string): string =>
  join(getStateDirectory(commonDir), `snapshots${getUserSuffix(commonDir)}`);

export const getPinPrefix = (commonDir: string): string => PIN_PREFIX.replace(/\/$/, `${getUserSuffix(commonDir)}/`);

export const openStoreObjects = ({ commonDir, config }: SnapshotScope['repository']): ObjectDirectory =>
  new ObjectDirectory(join(getStoreDirectory(commonDir), 'objects'), getHashAlgorithm(config));

/**
 * A call with which the backends also read the store's objects, and write new objects there. No ref and no index of
 * the repository may be updated with it. The store must exist.
 */
export const withSnapshotObjects = (call: Call, { commonDir }: Pick<Repository, 'commonDir'>): Call =>
  withObjectOverride(call, { commonDir, path: join(getStoreDirectory(commonDir), 'objects') });

/** `withSnapshotObjects` if the store has `id`, and otherwise `call`. */
export const withObjectsOf = ({ call, repository }: SnapshotScope, id: string | null | undefined): Call =>
  id && openStoreObjects(repository).hasObject(id) ? withSnapshotObjects(call, repository) : call;

/** Runs git without a working tree, and returns the lines of its output. */
export async function runStoreGit(
  { call, repository: { commonDir } }: SnapshotScope,
  args: string[],
  inputLines: string[],
  options?: GitOptions,
): Promise<string[]> {
  const location = { root: commonDir, gitDir: commonDir, commonDir };
  const [input, env] = [[...inputLines, ''].join('\n'), { GIT_NO_REPLACE_OBJECTS: '1' }];
  return (await readGitOutput(call, location, args, { ...options, input, env })).split('\n').filter(Boolean);
}

/** Runs `git pack-objects`, and returns the hash of each pack that it wrote into `directory`. */
export const packObjects = (
  scope: SnapshotScope,
  options: string[],
  inputLines: string[],
  directory: string,
): Promise<string[]> =>
  runStoreGit(
    scope,
    // `ObjectDirectory` reads no other index version, whatever `pack.indexVersion` is.
    [
      'pack-objects',
      '--quiet',
      '--non-empty',
      '--delta-base-offset',
      '--index-version=2',
      ...options,
      join(directory, 'pack'),
    ],
    inputLines,
  );

/** Packs the objects that `commits` reach and `excluded` do not. */
export const writePacks = (
  scope: SnapshotScope,
  commits: string[],
  excluded: string[],
  directory: string,
  missing: 'allow-promisor' | 'allow-any' = 'allow-promisor',
): Promise<string[]> =>
  packObjects(scope, ['--revs', `--missing=${missing}`], [...commits, ...excluded.map((id) => `^${id}`)], directory);
