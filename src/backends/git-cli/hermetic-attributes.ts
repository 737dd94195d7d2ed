// A changed `.gitattributes` can make git convert an unmodified file differently. As in the addon, a file is unchanged
// if the baseline's attributes still convert it to the baseline's blob.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { toDiskPath, lstatDiskPath } from '../../platform/byte-paths.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { type Entry, isAttributesFile, isRegular, MODES } from '../../repository/entry.js';
import { setEntries } from './entries.js';
import { type GitRunner, quotePathLine } from './index-commands.js';

/** git would otherwise read a deleted `.gitattributes` from the index. */
export function removeDeletedAttributes(git: GitRunner, root: string, entries: Entry[]): Promise<void> {
  const deleted = entries
    .filter(isAttributesFile)
    .filter(({ path }) => lstatDiskPath(root, path)?.isDirectory() ?? true);
  return setEntries(
    git,
    deleted.map((entry) => ({ ...entry, mode: '0' })),
  );
}

async function hashFiles(git: GitRunner, root: string, entries: Entry[], ...options: string[]): Promise<string[]> {
  const input = entries.map(({ path }) => quotePathLine(path)).join('');
  const args = ['-C', root, `--work-tree=${root}`, 'hash-object', ...options, '--stdin-paths'];
  return (await git(args, { input })).output.toString().split('\n');
}

/** git reads attributes from the working tree, so this builds one: the baseline's rules, and symlinks to the files. */
function hashWithBaselineAttributes(
  git: GitRunner,
  root: string,
  baseline: Entry[],
  files: Entry[],
): Promise<string[]> {
  return withScratchDirectory(async (tree) => {
    const preparePath = (path: string): Buffer => {
      mkdirSync(toDiskPath(tree, dirname(path)), { recursive: true });
      return toDiskPath(tree, path);
    };
    for (const { id, path } of baseline.filter(isAttributesFile).filter(isRegular))
      writeFileSync(preparePath(path), (await git(['cat-file', 'blob', id])).output);
    for (const { path } of files.filter((file) => !isAttributesFile(file)))
      symlinkSync(toDiskPath(root, path), preparePath(path));
    return hashFiles(git, tree, files);
  });
}

/** The `candidates` whose content is unmodified. With `withDiskModes`, each has the mode of its file. */
export async function findUnmodified(
  git: GitRunner,
  root: string,
  baseline: Entry[],
  candidates: Entry[],
  withDiskModes: boolean,
): Promise<Entry[]> {
  const files = candidates.filter(isRegular).flatMap((entry) => {
    const stat = lstatDiskPath(root, entry.path);
    if (!stat?.isFile()) return [];
    return withDiskModes ? { ...entry, mode: stat.mode & 0o100 ? MODES.executable : MODES.file } : entry;
  });
  // `hash-object` does not know that `text=auto` skips a file that was committed with CRLF.
  const unconverted = await hashFiles(git, root, files, '--no-filters');
  const converted = await hashWithBaselineAttributes(git, root, baseline, files);
  return files.filter(
    (file, index) => file.id === unconverted[index] || (file.id === converted[index] && !isAttributesFile(file)),
  );
}
