// Stores the files and the index of a working tree, for a checkpoint or a recovery.
import { join } from 'node:path';
import { readUmask } from '../../platform/proc.js';
import { installPacks } from '../../git/object-directory.js';
import type { Repository } from '../../repository/repository.js';
import type { Snapshot, SnapshotJob } from '../../repository/work-tree.js';
import type { ExactFiles } from '../../storage/exact-files-format.js';
import { describeExactFiles } from './exact-files.js';
import type { SnapshotStore } from './store.js';

export interface CaptureRequest extends Omit<SnapshotJob, 'packDirectory' | 'store'> {
  /** If true, the files are about to be deleted: no cached id is trusted, and the objects go into one new pack. */
  isFinal?: boolean;
  omitsSubmodules?: boolean;
  /** The task's fork commit. git-lfs keeps its content, unlike that of the task's own commits. */
  findFork(): Promise<string | null | undefined>;
}

/** The caller writes the commits, and syncs the loose objects if it must. */
export async function captureFiles(
  store: SnapshotStore,
  repository: Repository,
  { isFinal, omitsSubmodules, umask = readUmask(), ...request }: CaptureRequest,
): Promise<{ snapshot: Snapshot; exactFiles: ExactFiles }> {
  const { head, isPartial, reusedScan, skipsNewFilesOver } = request;
  let packDirectory: string | undefined;
  const createTemporaryDirectory = (): string => (packDirectory = store.createTemporaryDirectory('files'));
  const storage = isFinal
    ? { packDirectory: createTemporaryDirectory() }
    : { store: { hasObject: (id: string) => store.objects.hasObject(id), createTemporaryDirectory } };
  const job = { head, isPartial, reusedScan, skipsNewFilesOver, umask, ...storage };
  const snapshot = await repository.workTree.takeSnapshot(store.call, job);
  store.objects.writtenBytes += snapshot.looseBytes ?? 0;
  if (packDirectory !== undefined) await installPacks(packDirectory, join(store.objects.path, 'pack'));

  async function findLastingCommit(): Promise<string | null> {
    if (isPartial) return null;
    const fork = await request.findFork();
    return (fork && (await repository.history.resolveCommit(store.scope.call, fork))) || head;
  }
  const exactRequest = { umask, skipsNewFilesOver, omitsSubmodules, distrustsStat: isFinal, findLastingCommit };
  return { snapshot, exactFiles: await describeExactFiles(store, repository, snapshot, exactRequest) };
}
