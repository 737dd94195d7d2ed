// Reads one file at a diff endpoint. A symlink's content is its target, as in a commit.
import { constants, readlinkSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { encodePath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { requireArgument, TaskdiffError } from '../../util/errors.js';
import { isMissing } from '../../platform/files.js';
import { type DiffEndpoint, TooLargeError } from '../../repository/differ.js';
import { WorkingDirectory, isSafeTreePath } from '../../git/working-directory.js';
import type { Repository } from '../../repository/repository.js';

/** Returns undefined if `path` is not a regular file or a symlink. */
async function readWorkingFile(root: string, path: string, maxBytes: number): Promise<Buffer | undefined> {
  const disk = new WorkingDirectory(root);
  const encodedPath = encodePath(path);
  const requireWithinLimit = (size: number): void => {
    if (size > maxBytes) throw new TooLargeError(`${path} is over the limit of ${maxBytes} bytes`);
  };
  const { stat } = disk.lstatPath(encodedPath);
  if (!stat?.isFile() && !stat?.isSymbolicLink()) return undefined;
  requireWithinLimit(stat.size);
  if (stat.isSymbolicLink()) return readlinkSync(disk.resolvePath(encodedPath), 'buffer');

  const file = await open(
    disk.resolvePath(encodedPath),
    constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK,
  );
  try {
    // Since the lstat, a parent directory may have been replaced by a symlink, or the file by a new version.
    const fileStat = await file.stat();
    const isInTree = [stat, disk.lstatPath(encodedPath).stat].some(
      (pathStat) => pathStat?.ino === fileStat.ino && pathStat.dev === fileStat.dev,
    );
    if (!isInTree || !fileStat.isFile()) return undefined;
    requireWithinLimit(fileStat.size);
    const content = await file.readFile();
    requireWithinLimit(content.length);
    return content;
  } finally {
    await file.close();
  }
}

export async function readFileAt(
  call: Call,
  repository: Repository,
  at: DiffEndpoint,
  path: string,
  maxBytes: number,
): Promise<Buffer> {
  requireArgument(isSafeTreePath(path), `not the path of a file in the working tree: ${path}`);
  const content =
    at === 'files'
      ? await readWorkingFile(repository.root, path, maxBytes).catch((error: unknown) => {
          if (!isMissing(error)) throw error;
        })
      : await repository.differ.readStored(call, at, path, maxBytes);
  if (content) return content;
  const source = at === 'files' ? 'the working tree' : at === 'index' ? 'the index' : at.commit;
  throw new TaskdiffError('not_found', `there is no file ${path} in ${source}`, { paths: [path] });
}
