// Checks out the changes between two commits, for both engines. Each file is written to a temporary file and renamed
// into place, so neither a full disk nor a kill leaves a partial file.
import { chmodSync, lstatSync, mkdirSync, readFileSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { forEachYielding } from '../../util/concurrency.js';
import { decodePath, listParents, toDiskPath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { requireArgument } from '../../util/errors.js';
import { DeferredUnlinker } from '../../platform/deferred-unlink.js';
import { hasSameContent } from '../../platform/same-content.js';
import { Config } from '../../git/config.js';
import { type Entry, isAttributesFile, isGitlink, isRegular, MODES } from '../../repository/entry.js';
import { TEMPORARY_DIRECTORY, type FileWrite, type CheckoutChangesJob } from '../../repository/work-tree.js';
import { WorkingDirectory, getFingerprint, isSameFile, isSafeTreePath } from '../../git/working-directory.js';
import { createTemporaryDirectory, removeTemporaryFiles, renameIntoPlace } from './temporary-files.js';
import {
  createDirtyError,
  isIgnoreFile,
  CheckoutPlanner,
  type CheckoutStep,
  type InspectedChange,
} from './checkout-plan.js';
import {
  getResultingEntry,
  type PathChange,
  parseRawChanges,
  type CheckoutBackend,
} from '../../repository/checkout-backend.js';

function selectChanges(allChanges: PathChange[], excludedPaths: string[] = []): PathChange[] {
  const excluded = new Set([...excludedPaths, TEMPORARY_DIRECTORY]);
  const changes = allChanges.filter(({ path }) => ![...listParents(path), path].some((each) => excluded.has(each)));
  for (const { path } of changes)
    requireArgument(isSafeTreePath(decodePath(path)), `cannot check out the invalid path '${decodePath(path)}'`);
  return changes;
}

/** Adds `cleanedId` to the `ids` of each file whose raw bytes a checkout of that blob reproduces. */
async function verifyConvertedFiles(
  disk: WorkingDirectory,
  files: InspectedChange[],
  directory: string,
  backend: CheckoutBackend,
): Promise<void> {
  const converted = files.filter(
    ({ from, ids, cleanedId }) => from && isRegular(from) && from.id === cleanedId && !ids.includes(from.id),
  );
  if (converted.length === 0) return;
  mkdirSync(directory);
  const toWrite = converted.map(({ from }) => from as Entry);
  const { temporaryNames } = await backend.prepareCheckout({ onDisk: [], toWrite, changedAttributes: [], directory });
  for (const [index, { path, ids, cleanedId }] of converted.entries())
    if (await hasSameContent(disk.resolvePath(path), toDiskPath(directory, temporaryNames[index] as string)))
      ids.push(cleanedId as string);
}

async function writeRawFiles(
  changes: InspectedChange[],
  directory: string,
  extractRawFiles: CheckoutChangesJob['extractRawFiles'],
): Promise<void> {
  const files = changes.flatMap((change, i) => {
    if (!change.to?.rawId) return [];
    const outputPath = toDiskPath(directory, (change.temporaryName = `raw-${i}`));
    return { id: change.to.rawId, outputPath, isLink: change.to.mode === MODES.link };
  });
  if (files.length > 0) await extractRawFiles?.(files);
  for (const { outputPath } of files.filter(({ isLink }) => isLink)) {
    const target = readFileSync(outputPath);
    unlinkSync(outputPath);
    symlinkSync(target, outputPath);
  }
}

/** Each stat is taken before its file is read, so the ids are valid as long as the stat is unchanged. */
async function inspectChanges(
  disk: WorkingDirectory,
  changes: PathChange[],
  temporaryDirectory: string,
  backend: CheckoutBackend,
  { isFresh, requiresExactMatch, extractRawFiles }: CheckoutChangesJob,
): Promise<InspectedChange[]> {
  const directories = new Set<string>();
  const inspected: InspectedChange[] = [];
  await forEachYielding(changes, (change) => {
    inspected.push({
      ...change,
      ...disk.lstatPath(change.path, directories),
      ids: isFresh && change.from ? [change.from.id] : [],
    });
  });
  const files = isFresh ? [] : inspected.filter(({ stat }) => stat?.isFile() || stat?.isSymbolicLink());
  const written = inspected.filter(({ to }) => to && !isGitlink(to) && !to.rawId);
  const { contents, temporaryNames } = await backend.prepareCheckout({
    onDisk: files.map(({ path, stat }) => ({ path, isLink: Boolean(stat?.isSymbolicLink()) })),
    toWrite: written.flatMap(({ to }) => to ?? []),
    changedAttributes: changes.filter(isAttributesFile).map(getResultingEntry),
    directory: temporaryDirectory,
  });
  files.forEach((file, i) => Object.assign(file, contents[i]));
  written.forEach((file, i) => (file.temporaryName = temporaryNames[i]));
  await writeRawFiles(inspected, temporaryDirectory, extractRawFiles);
  for (const { to, temporaryName } of inspected)
    if (to?.permissions !== undefined && temporaryName !== undefined)
      chmodSync(toDiskPath(temporaryDirectory, temporaryName), to.permissions);
  if (requiresExactMatch) await verifyConvertedFiles(disk, files, join(temporaryDirectory, 'verification'), backend);
  const needed: InspectedChange[] = [];
  for (const change of inspected) {
    const { path, stat, isTentative, temporaryName = '' } = change;
    const hasNewBytes = async (): Promise<boolean> =>
      stat?.isFile() === true &&
      !(await hasSameContent(disk.resolvePath(path), toDiskPath(temporaryDirectory, temporaryName)));
    if (!isTentative || (await hasNewBytes())) needed.push(change);
  }
  return needed;
}

function listWrites(temporaryDirectory: string, steps: CheckoutStep[]): FileWrite[] {
  const existingPaths = new Set(steps.filter(({ stat }) => stat).map(({ path }) => path));
  return steps.map(({ path, replacement }) => ({
    path,
    existed: existingPaths.has(path),
    fingerprint:
      typeof replacement === 'object'
        ? getFingerprint(lstatSync(toDiskPath(temporaryDirectory, replacement.temporaryName)))
        : undefined,
  }));
}

function applyStep(
  disk: WorkingDirectory,
  unlinker: DeferredUnlinker,
  { path, stat, replacement, replacesCaseVariant }: CheckoutStep,
  { onWrite }: CheckoutChangesJob,
): void {
  const directories = new Set<string>();
  const current = disk.lstatPath(path, directories);
  if (current.blockedBy !== undefined) throw createDirtyError([current.blockedBy]);
  if (current.stat?.isDirectory()) {
    for (const entry of disk.walkDirectory(path))
      if (!disk.removeIfEmpty(entry.path)) throw createDirtyError([entry.path]);
  } else if (current.stat && (stat || !replacesCaseVariant || disk.isListed(path))) {
    // Unlinking one hard link changes the ctime of the others.
    const expected = stat && stat.nlink > 1 ? Object.assign(stat, { ctimeMs: current.stat.ctimeMs }) : stat;
    if (!isSameFile(current.stat, expected)) throw createDirtyError([path]);
    // A rename over an existing file makes ext4 flush the new one immediately, which is slow. That is justified only
    // for ignore files, which a kill must not leave missing.
    if (!replacement) unlinkSync(disk.resolvePath(path));
    else if (!isIgnoreFile(path)) unlinker.unlinkFile(disk.resolvePath(path), current.stat);
  }
  if (!replacement) return;
  disk.makeParents(path, directories);
  if (replacement === 'directory') mkdirSync(disk.resolvePath(path));
  else
    renameIntoPlace(disk, replacement.temporaryName, path, (fingerprint) =>
      onWrite?.([{ path, existed: Boolean(stat), fingerprint }]),
    );
}

export async function checkOutFiles(
  call: Call,
  { root, config }: { root: string; config: Config },
  job: CheckoutChangesJob,
  backend: CheckoutBackend,
): Promise<string[]> {
  const disk = new WorkingDirectory(root);
  const temporaryDirectory = join(root, TEMPORARY_DIRECTORY);
  const unlinker = new DeferredUnlinker();
  try {
    const changes = selectChanges(job.changes ?? parseRawChanges(await backend.listChanges()), job.excludedPaths);
    if (changes.length === 0 && !job.conflictingPaths?.length) return [];
    // A killed checkout leaves its temporary files.
    removeTemporaryFiles(disk);
    createTemporaryDirectory(disk, TEMPORARY_DIRECTORY);
    const steps = new CheckoutPlanner(disk, config, job).planSteps(
      await inspectChanges(disk, changes, temporaryDirectory, backend, job),
    );
    call.signal?.throwIfAborted();
    if (job.isDryRun) return [];
    job.onWrite?.(listWrites(temporaryDirectory, steps));
    job.onStart?.();
    await forEachYielding(steps, (step) => applyStep(disk, unlinker, step, job));

    const parentsOfDeleted = new Set(steps.flatMap(({ path, replacement }) => (replacement ? [] : listParents(path))));
    for (const { path, to } of changes) if (isGitlink(to)) parentsOfDeleted.delete(path);
    await forEachYielding([...parentsOfDeleted].sort().reverse(), (directory) => disk.removeIfEmpty(directory));
    return [...new Set(steps.map(({ path }) => path))].sort().map(decodePath);
  } finally {
    removeTemporaryFiles(disk);
    await unlinker.waitForCloses();
  }
}
