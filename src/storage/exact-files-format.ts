// What a snapshot's tree cannot tell about its files. It is the message of a commit whose tree has the raw bytes.
// This is stored data, and docs/formats.md describes it.
import type { Entry, ExactEntry } from '../repository/entry.js';

const SUBJECT = 'taskdiff snapshot: the exact files';

/** A mode of `0` is a file that was deleted from a submodule. */
export interface ExactFile extends ExactEntry {
  /** For a submodule's file that differs from that submodule's HEAD: the entry there, or null. */
  committed?: Entry | null;
}

/** Paths are byte paths, relative to their own repository. */
export interface ExactFiles {
  /** Gives the permission bits of each file that is not in `files`. */
  umask: number;
  files: ExactFile[];
  submodules?: SubmoduleFiles[];
}

/** A checked-out submodule. Its files are those of `head`, except for `files`. */
export interface SubmoduleFiles extends ExactFiles {
  path: string;
  head: string;
  /** Relative to the superproject's git directory. */
  gitDir: string;
  /** The paths that were ignored or skipped. */
  excludedPaths: string[];
}

export const formatExactFilesMessage = (files: ExactFiles): string => `${SUBJECT}\n\n${JSON.stringify(files)}`;

export const parseExactFilesMessage = (message: string): ExactFiles =>
  JSON.parse(message.slice(SUBJECT.length)) as ExactFiles;
