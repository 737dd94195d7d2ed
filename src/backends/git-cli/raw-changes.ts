// Lists each changed path with its modes and full object ids, using the git command. Paths are byte paths.
import { joinFields } from '../../platform/byte-paths.js';
import { isEmptyBlobId } from '../../git/pack.js';
import type { FileDiff } from '../../repository/differ.js';
import { type Entry, isGitlink } from '../../repository/entry.js';
import { hashRawListing } from '../common/version.js';
import { listIndex } from './entries.js';
import { type GitRunner, updateIndex } from './index-commands.js';
import { FileListReader, INDEX_LINE, type RawRecord } from './output.js';
import type { DiffContext } from './range.js';

/** By path, without renames. */
export type RawChanges = Map<string, { from: Entry; to: Entry }>;

const isZero = (digits: string): boolean => /^0+$/.test(digits);
const toAbsent = ({ path, id }: Entry): Entry => ({ path, mode: '000000', id: '0'.repeat(id.length) });

export async function readFileList(
  diff: GitRunner,
  { mayCombine }: DiffContext,
  options: string[],
  cap: number,
): Promise<{ files: FileDiff[]; records: RawRecord[] }> {
  // A combined diff has no two sides to list, so a conflict is shown against "ours".
  const conflicts = ['--diff-filter=u', ...(mayCombine ? ['--ours'] : [])];
  const reader = new FileListReader(cap);
  // `--no-abbrev` affects only the raw records, not the patches.
  await diff(['--raw', '--no-abbrev', '-z', ...options, ...conflicts], {
    onOutput: (chunk) => (reader.parseChunk(chunk), true),
  });
  return { files: reader.getFiles(), records: reader.records };
}

/** Hashes the cleaned content of `paths` into the scratch index, without storing objects, and returns its entries. */
async function hashWorkingFiles(git: GitRunner, paths: string[]): Promise<Map<string, Entry>> {
  const options = ['--info-only', '--add', '--remove', '--replace', '--ignore-skip-worktree-entries'];
  await updateIndex(git, [...options, '--stdin'], paths);
  return new Map((await listIndex(git)).map((entry) => [entry.path, entry]));
}

/** Splits renames and fills in the ids of working files. No diff can use the scratch index afterwards. */
export async function resolveChanges(records: RawRecord[], { workingTree }: DiffContext): Promise<RawChanges> {
  const changes: RawChanges = new Map();
  for (const { from, to, file } of records) {
    if (file.status === 'renamed') changes.set(from.path, { from, to: toAbsent(from) });
    changes.set(to.path, { from: from.path === to.path ? from : toAbsent(to), to });
  }
  if (workingTree) {
    const { end, git } = workingTree;
    // Rename detection can replace the id of a gitlink with the hash of its patch text.
    const needsHash = (entry: Entry): boolean => isGitlink(entry) || (isZero(entry.id) && !isZero(entry.mode));
    const unhashed = [...changes].filter(([, change]) => needsHash(change[end]));
    const paths = unhashed.map(([path]) => path);
    const entries = paths.length > 0 ? await hashWorkingFiles(git, paths) : undefined;
    for (const [path, change] of unhashed) {
      const entry = entries?.get(path);
      // A nested repository without a commit keeps its intent-to-add entry, and cannot be committed.
      change[end] = entry && !(isGitlink(entry) && isEmptyBlobId(entry.id)) ? entry : toAbsent(change[end]);
    }
  }
  return new Map([...changes].filter(([, { from, to }]) => from.mode !== to.mode || from.id !== to.id));
}

/** All changes of the range, regardless of its options and of diff config. */
export async function listChanges(context: DiffContext): Promise<RawChanges> {
  const options = ['--no-renames', '--ignore-submodules=dirty'];
  return resolveChanges((await readFileList(context.unfilteredDiff, context, options, 0)).records, context);
}

/** False if a patch in `records` was made from other content than `changes` lists, as after a concurrent write. */
export function matchesPatches(changes: RawChanges, records: RawRecord[]): boolean {
  return records.every(({ from, to, file }) => {
    const oldId = changes.get(from.path)?.from.id;
    const newId = changes.get(to.path)?.to.id;
    // A type change has two `index` lines, each with one null id. Equal ids have none.
    const lines = [...file.patch.matchAll(INDEX_LINE)];
    const matchesId = (id: string | undefined, prefix = ''): boolean => isZero(prefix) || !!id?.startsWith(prefix);
    if (lines.length === 0) return oldId === newId;
    return lines.every(([, oldPrefix, newPrefix]) => matchesId(oldId, oldPrefix) && matchesId(newId, newPrefix));
  });
}

export function computeVersion(changes: RawChanges): string {
  const formatMode = ({ mode }: Entry): string => (isZero(mode) ? '0' : mode);
  const fields = [...changes]
    .sort(([one], [other]) => (one < other ? -1 : 1))
    .flatMap(([path, { from, to }]) => [`:${formatMode(from)} ${formatMode(to)} ${from.id} ${to.id}`, path]);
  return hashRawListing(joinFields(fields));
}
