// The object ids that a worktree's git directory references.
import { join } from 'node:path';
import { listFilesRecursively, listIfExists } from '../../platform/files.js';
import { readLeadingIds } from '../../git/ref-text.js';
import { readReflogFile } from './ref-files.js';
import type { WorktreeRefs } from '../../repository/ref-store.js';

/** git's state files, which have an id at the start of a line. */
const STATE_FILE_PATTERN =
  /^([A-Z_]*(HEAD|AUTOSTASH)|BISECT_(START|EXPECTED_REV)|(rebase-merge|rebase-apply|sequencer)\/[a-z-]+)$/;
/** In a repository with a reftable, these pseudorefs are stored there. */
export const PSEUDOREFS_IN_REFTABLE = [
  'ORIG_HEAD',
  'CHERRY_PICK_HEAD',
  'REVERT_HEAD',
  'REBASE_HEAD',
  'MERGE_AUTOSTASH',
];
export const PER_WORKTREE_REF_PREFIXES = ['refs/worktree/', 'refs/bisect/', 'refs/rewritten/'];

export function readWorktreeRefFiles(gitDir: string): WorktreeRefs {
  const readIds = (name: string): string[] => readLeadingIds(join(gitDir, name));
  const operationFiles = ['rebase-merge', 'rebase-apply', 'sequencer'].flatMap((directory) =>
    listFilesRecursively(gitDir, directory),
  );
  return {
    reflogs: listFilesRecursively(gitDir, 'logs').flatMap((name) => readReflogFile(join(gitDir, name))),
    pseudorefs: [...listIfExists(gitDir), ...operationFiles]
      .filter((name) => STATE_FILE_PATTERN.test(name))
      .flatMap(readIds),
    refs: new Map(
      listFilesRecursively(gitDir, 'refs').flatMap((name) => readIds(name).map((id) => [name, id] as const)),
    ),
  };
}
