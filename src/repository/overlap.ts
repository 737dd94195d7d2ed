// Finds where the two sides of a merge interact. Paths are byte paths.
import { type ChangeSet, intersectKeys } from './change-set.js';

export interface Overlap {
  /** Both sides changed these. */
  paths: string[];
  /** A file on one side, and a directory on the other. */
  fileDirectoryConflicts: string[];
  /**
   * One side may have renamed each of these, while the other added to it. It did not if more than `deleted` files were
   * there.
   */
  directories: { path: string; deleted: number }[];
}

function findPossibleRename(path: string, renamingSide: ChangeSet, addingSide: ChangeSet): Overlap['directories'] {
  const { added = 0, deleted = 0, modified = 0 } = renamingSide.directories.get(path) ?? {};
  const mayBeRenamed = renamingSide.hasAdditions && added + modified === 0 && addingSide.directories.get(path)?.added;
  return mayBeRenamed ? [{ path, deleted }] : [];
}

export const findOverlap = (a: ChangeSet, b: ChangeSet): Overlap => ({
  paths: intersectKeys(a.paths, b.paths),
  fileDirectoryConflicts: [...intersectKeys(a.paths, b.directories), ...intersectKeys(a.directories, b.paths)],
  directories: intersectKeys(a.directories, b.directories).flatMap((path) => [
    ...findPossibleRename(path, a, b),
    ...findPossibleRename(path, b, a),
  ]),
});

/** Disjoint sides cannot conflict, regardless of file content. */
export function areDisjoint(a: ChangeSet, b: ChangeSet): boolean {
  const { paths, fileDirectoryConflicts, directories } = findOverlap(a, b);
  return paths.length + fileDirectoryConflicts.length + directories.length === 0;
}
