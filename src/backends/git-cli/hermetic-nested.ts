// git detects a dirty nested repository only by running in it, under its config. So this module detects that itself,
// makes git show a placeholder commit, and corrects those lines afterwards.
import { readdirSync } from 'node:fs';
import { decodePath, listParents, toDiskPath, lstatDiskPath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { isEmptyBlobId } from '../../git/pack.js';
import type { Entry } from '../../repository/entry.js';
import type { Workspace } from '../../repository/hermetic.js';

export interface DirtyNested extends Entry {
  head: string;
}

/** As in git, a path beyond a symlink counts as deleted. */
const isDirectory = (root: string, { path }: Entry): boolean =>
  listParents(`${path}/`).every((each) => lstatDiskPath(root, each)?.isDirectory());

/** It has the same prefix as `head`, so both are abbreviated identically. */
const createPlaceholderId = (head: string): string => head.slice(0, -1) + (head.endsWith('0') ? '1' : '0');

/** The `gitlinks` that are still directories, each with its checked-out commit, if any. */
export async function readGitlinks(call: Call, workspace: Workspace, gitlinks: Entry[]): Promise<Entry[]> {
  const current: Entry[] = [];
  for (const entry of gitlinks.filter((gitlink) => isDirectory(workspace.root, gitlink))) {
    const { head = entry.id } = await workspace.inspectNested(call, decodePath(entry.path), false);
    current.push({ ...entry, id: head });
  }
  return current;
}

/** The returned entries have placeholder ids. */
export async function findDirtyNested(call: Call, workspace: Workspace, gitlinks: Entry[]): Promise<DirtyNested[]> {
  const dirtyEntries: DirtyNested[] = [];
  for (const entry of gitlinks.filter((gitlink) => isDirectory(workspace.root, gitlink))) {
    const path = decodePath(entry.path);
    const hasFiles = readdirSync(toDiskPath(workspace.root, entry.path)).some((name) => name !== '.git');
    if (hasFiles && path.includes('\uFFFD')) throw new Error(`cannot inspect ${path}: its name is not UTF-8`);
    const nested = await workspace.inspectNested(call, path, true);
    // Newer releases of git give a repository without commits an intent-to-add entry, which has the empty blob's id.
    if (nested.head === undefined && isEmptyBlobId(entry.id)) throw new Error(`git cannot add '${path}'`);
    // Files in a submodule that is not checked out are changes too.
    if (!(nested.head === undefined ? hasFiles : nested.dirty)) continue;
    const head = nested.head ?? entry.id;
    dirtyEntries.push({ ...entry, head, id: createPlaceholderId(head) });
  }
  return dirtyEntries;
}

/** The maximum number of bytes that `markDirty` removes from the patch of one repository: its `index` line. */
export const MAX_CORRECTED_BYTES = 150;

const GITLINK_HUNK =
  /^(index .*\n)(--- [^\n]*\n\+\+\+ [^\n]*\n@@ .*\n(?:-Subproject commit (\w+)\n)?\+Subproject commit )(\w+)$/gm;

export function markDirty(patch: Buffer, dirty: DirtyNested[]): Buffer {
  if (dirty.length === 0) return patch;
  const heads = new Map(dirty.map(({ id, head }) => [id, head]));
  const correctHunk = (match: string, indexLine: string, middle: string, oldId: string, newId: string): string => {
    const head = heads.get(newId);
    return head === undefined ? match : `${head === oldId ? '' : indexLine}${middle}${head}-dirty`;
  };
  return Buffer.from(patch.toString('latin1').replace(GITLINK_HUNK, correctHunk), 'latin1');
}
