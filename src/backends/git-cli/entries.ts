// Reads and sets index entries with the git command. Paths are byte paths.
import type { Entry } from '../../repository/entry.js';
import { parseFields, type GitRunner, updateIndex } from './index-commands.js';

export const withObjectDirectory =
  (git: GitRunner, directory: string): GitRunner =>
  (args, options) =>
    git(args, { ...options, env: { ...options?.env, GIT_OBJECT_DIRECTORY: directory } });

/** Parses one field of `ls-files --stage -z` or `ls-tree -z`. */
export function parseEntry(field: string): Entry {
  const [, mode = '', id = '', stage = 0, path = ''] =
    /^(\d+) (?:[a-z]+ )?(\w+)(?: (\d))?[^\t]*\t(.*)/s.exec(field) ?? [];
  return { mode, id, path, stage: Number(stage) };
}

export const listEntries = async (git: GitRunner, args: string[]): Promise<Entry[]> =>
  parseFields(await git(args)).map(parseEntry);

export const listIndex = (git: GitRunner): Promise<Entry[]> => listEntries(git, ['ls-files', '--stage', '-z']);

/** A mode of `0` removes the entry. Of two entries with one path, the later takes precedence. */
export async function setEntries(git: GitRunner, entries: Entry[]): Promise<void> {
  await updateIndex(
    git,
    ['--index-info'],
    entries.map(({ mode, id, path }) => `${mode} ${id}\t${path}`),
  );
}

/** Makes `git diff` show these entries, whatever is on disk at their paths. */
export async function pinEntries(git: GitRunner, entries: Entry[]): Promise<void> {
  await setEntries(git, entries);
  await updateIndex(
    git,
    ['--assume-unchanged', '--stdin'],
    entries.map(({ path }) => path),
  );
}
