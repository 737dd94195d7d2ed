// The temporary files of a checkout. Paths are byte paths.
import {
  appendFileSync,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { joinFields, splitFields } from '../../platform/byte-paths.js';
import { getErrno } from '../../platform/files.js';
import { TEMPORARY_DIRECTORY } from '../../repository/work-tree.js';
import { type WorkingDirectory, getFingerprint, isSafeTreePath } from '../../git/working-directory.js';

/** Lists the temporary directories on other mounts, so that they can be removed after a kill. */
const DIRECTORY_LIST = `${TEMPORARY_DIRECTORY}/directories`;

export function createTemporaryDirectory(disk: WorkingDirectory, directory: string): void {
  mkdirSync(disk.resolvePath(directory));
  writeFileSync(disk.resolvePath(`${directory}/.gitignore`), '*\n');
}

export function removeTemporaryFiles(disk: WorkingDirectory): void {
  const list = disk.lstatPath(DIRECTORY_LIST).stat?.isFile()
    ? splitFields(readFileSync(disk.resolvePath(DIRECTORY_LIST)))
    : [];
  const nested = list.filter((path) => path.endsWith(`/${TEMPORARY_DIRECTORY}`) && isSafeTreePath(path));
  for (const path of [...nested, TEMPORARY_DIRECTORY])
    if (disk.lstatPath(path).stat) rmSync(disk.resolvePath(path), { recursive: true, force: true });
}

/**
 * Renames `temporaryName` to `path`. If `path` is on another mount, it renames a copy that it makes there, whose
 * fingerprint `onCopy` gets first. A bind mount can have its parent's device number, so only `EXDEV` reveals one.
 */
export function renameIntoPlace(
  disk: WorkingDirectory,
  temporaryName: string,
  path: string,
  onCopy: (fingerprint: string) => void,
): void {
  const source = disk.resolvePath(`${TEMPORARY_DIRECTORY}/${temporaryName}`);
  try {
    return renameSync(source, disk.resolvePath(path));
  } catch (error) {
    if (getErrno(error) !== 'EXDEV' || !path.includes('/')) throw error;
  }
  const directory = `${path.slice(0, path.lastIndexOf('/'))}/${TEMPORARY_DIRECTORY}`;
  const copy = disk.resolvePath(`${directory}/copy`);
  appendFileSync(disk.resolvePath(DIRECTORY_LIST), joinFields([directory]));
  createTemporaryDirectory(disk, directory);
  if (lstatSync(source).isSymbolicLink()) symlinkSync(readlinkSync(source, 'buffer'), copy);
  else copyFileSync(source, copy);
  onCopy(getFingerprint(lstatSync(copy)));
  renameSync(copy, disk.resolvePath(path));
  rmSync(disk.resolvePath(directory), { recursive: true });
}
