// The git directory of a baseline. docs/formats.md describes it.
import { linkSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { withAbortGracePeriod, type Call } from '../../util/call.js';
import { listIfExists, statIfExists } from '../../platform/files.js';
import { withLock } from '../../platform/lock.js';
import type { CaptureResult } from '../../repository/hermetic.js';
import { initGitDir, isGitDirectory } from '../../git/location.js';
import { readHermeticHead } from '../../backends/select-hermetic.js';

const BRANCH = 'refs/heads/baseline';

/** Its presence marks `gitDir` as a baseline's git directory. */
export const getBaselineStateDirectory = (gitDir: string): string => join(gitDir, 'taskdiff-baseline');
const readBaselineHead = (call: Call, gitDir: string): Promise<string | null> =>
  readHermeticHead(call, { root: gitDir, gitDir, commonDir: gitDir });

/** Deletes the temporary files that a killed or failed capture may have left. */
async function removeTemporaryFiles(gitDir: string): Promise<void> {
  const temporaryFiles: string[] = [];
  const objects = join(gitDir, 'objects');
  const packs = join(objects, 'pack');
  for (const directory of [
    getBaselineStateDirectory(gitDir),
    ...listIfExists(objects).map((name) => join(objects, name)),
  ]) {
    const names = listIfExists(directory);
    const lacksIndex = (name: string): boolean =>
      directory === packs && name.endsWith('.pack') && !names.includes(name.replace(/pack$/, 'idx'));
    for (const name of names)
      if (name.startsWith('tmp_') || lacksIndex(name)) temporaryFiles.push(join(directory, name));
  }
  await Promise.all(temporaryFiles.map((path) => rm(path, { force: true })));
}

/** Runs `capture` with a temporary index path and the previous baseline's commit, and sets HEAD to its commit. */
export async function recordBaseline(
  call: Call,
  gitDir: string,
  capture: (temporaryIndex: string, parent: string | null) => Promise<CaptureResult>,
): Promise<string> {
  const stateDirectory = getBaselineStateDirectory(gitDir);
  // A capture replaces HEAD and the index, which would damage an ordinary repository.
  const isUnused = async (): Promise<boolean> =>
    listIfExists(gitDir).length === 0 ||
    (isGitDirectory(gitDir) && !statIfExists(join(gitDir, 'index')) && (await readBaselineHead(call, gitDir)) === null);
  if (!(await isUnused()) && !statIfExists(stateDirectory))
    throw new Error(
      `cannot capture a baseline: ${gitDir} contains something other than a baseline; pass a new or empty directory as gitDir`,
    );
  mkdirSync(stateDirectory, { recursive: true });

  return withLock(call, join(stateDirectory, 'lock'), async () => {
    const temporaryIndex = join(stateDirectory, 'tmp_index');
    const replaceGitFile = (name: string, text: string): void => {
      writeFileSync(join(stateDirectory, 'tmp_file'), text);
      renameSync(join(stateDirectory, 'tmp_file'), join(gitDir, name));
    };
    await removeTemporaryFiles(gitDir);
    initGitDir(gitDir, 'sha1', replaceGitFile);
    try {
      const { commit, statData } = await capture(temporaryIndex, await readBaselineHead(call, gitDir));
      // git replaces `index` when it writes one, so the hard link preserves this version.
      if (statData !== undefined && !statIfExists(join(stateDirectory, statData)))
        linkSync(temporaryIndex, join(stateDirectory, statData));
      if (statIfExists(temporaryIndex)) renameSync(temporaryIndex, join(gitDir, 'index'));
      replaceGitFile(BRANCH, `${commit}\n`);
      replaceGitFile('HEAD', `ref: ${BRANCH}\n`);
      return commit;
    } finally {
      await withAbortGracePeriod(call, removeTemporaryFiles(gitDir));
    }
  });
}
