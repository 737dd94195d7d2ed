// Parses loose ref files.
import { readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { lstatIfExists, readIfExists } from '../platform/files.js';
import { isSharedRefName, isValidRefName } from './ref-names.js';
import { trimGit } from './text.js';
import { isObjectId } from './object-id.js';

export const MAX_SYMBOLIC_REF_DEPTH = 5;

/** With `core.preferSymlinkRefs`, git writes a symbolic ref as a link to the other ref's name. */
export function readRefFile(path: string): string | undefined {
  const stat = lstatIfExists(path);
  const target = stat?.isSymbolicLink() ? readlinkSync(path) : '';
  return target.startsWith('refs/') ? `ref: ${target}\n` : stat && readIfExists(path)?.toString();
}

/** The object id that `text` starts with. */
export function parseLeadingId(text: string): string | undefined {
  const [word = ''] = text.split(/[ \t\r\n]/, 1);
  return isObjectId(word) ? word : undefined;
}

/** The object ids that start a line of the file at `path`. */
export const readLeadingIds = (path: string): string[] =>
  (readIfExists(path)?.toString().split('\n') ?? []).flatMap((line) => parseLeadingId(line) ?? []);

/** The ref that a ref file's text points to, if it is symbolic. */
export const parseSymbolicTarget = (text: string | undefined): string | undefined =>
  text?.startsWith('ref:') ? trimGit(text.slice('ref:'.length)) || undefined : undefined;

/**
 * The end of the chain of symbolic ref files that starts at `ref`; null if `ref` is not symbolic, or the chain loops.
 */
export function resolveSymbolicRefFile(gitDir: string, commonDir: string, ref: string): string | null {
  for (let name = ref, depth = 0; depth < MAX_SYMBOLIC_REF_DEPTH && isValidRefName(name); depth++) {
    const target = parseSymbolicTarget(readRefFile(join(isSharedRefName(name) ? commonDir : gitDir, name)));
    if (target === undefined) return depth === 0 ? null : name;
    name = target;
  }
  return null;
}
