// Reads refs in the files format. See gitrepository-layout(5). This needs no config and no object, and unlike libgit2
// it lists one prefix without parsing every packed ref.
import { join } from 'node:path';
import { UnsupportedError } from '../../util/fallback.js';
import { listFilesRecursively, readIfExists } from '../../platform/files.js';
import type { Location } from '../../git/location.js';
import { BRANCH_PREFIX, isSharedRefName } from '../../git/ref-names.js';
import { MAX_SYMBOLIC_REF_DEPTH, parseLeadingId, readRefFile, parseSymbolicTarget } from '../../git/ref-text.js';
import { findPackedRef, iteratePackedRefs } from './packed-refs.js';
import type { Head, ReflogEntry } from '../../repository/ref-store.js';
import { isNullId } from '../../git/object-id.js';

/** Follows symbolic refs to the last name, whose id is null if there is no such ref. */
export function readRef({ gitDir, commonDir }: Location, startRef: string): { ref: string; id: string | null } {
  for (let ref = startRef, depth = 0; depth < MAX_SYMBOLIC_REF_DEPTH; depth++) {
    // The loose ref first: git packs a ref before it deletes the loose file.
    let text = readRefFile(join(ref === 'HEAD' ? gitDir : commonDir, ref));
    if (ref.startsWith('refs/')) text ??= findPackedRef(commonDir, ref);
    if (text === undefined) return { ref, id: null };
    const id = parseLeadingId(text);
    if (id) return { ref, id };
    ref = parseSymbolicTarget(text) ?? '';
    if (!isSharedRefName(ref) || ref.includes('\uFFFD')) break;
  }
  throw new UnsupportedError(`the ref ${startRef} has an unsupported value`);
}

export function readHead(location: Location): Head {
  const { ref, id } = readRef(location, 'HEAD');
  if (ref === 'HEAD' && id !== null) return { ref: null, commit: id };
  if (!ref.startsWith(BRANCH_PREFIX)) throw new UnsupportedError('HEAD has an unsupported value');
  return { ref, commit: id };
}

const listLooseRefs = (commonDir: string, prefix: string): string[] =>
  listFilesRecursively(commonDir, prefix).filter(isSharedRefName);

/** The ref names under `prefix`, which ends in a slash. */
export function listRefNames(commonDir: string, prefix: string): Set<string> {
  const names = new Set(listLooseRefs(commonDir, prefix));
  for (const { ref } of iteratePackedRefs(commonDir, prefix)) names.add(ref);
  return names;
}

/** The id of each ref under `prefix`. Symbolic refs are omitted. */
export function listRefFiles(commonDir: string, prefix: string): Map<string, string> {
  const location = { root: commonDir, gitDir: commonDir, commonDir };
  const loose = listLooseRefs(commonDir, prefix).map((name) => ({ name, ...readRef(location, name) }));
  const refs = new Map<string, string>();
  for (const { ref, id } of iteratePackedRefs(commonDir, prefix)) refs.set(ref, id);
  for (const { name, ref, id } of loose) {
    if (ref === name && id !== null) refs.set(name, id);
    else refs.delete(name);
  }
  return refs;
}

export function readReflogFile(path: string): ReflogEntry[] {
  const lines = (readIfExists(path)?.toString() ?? '').matchAll(/(?:^|\n)([\da-f]+) ([\da-f]+) ([^\t\n]*)\t?([^\n]*)/g);
  return [...lines].map(([, from = '', to = '', signature = '', message = '']) => ({
    from: isNullId(from) ? null : from,
    to,
    time: Number(signature.split(' ').at(-2)),
    message,
  }));
}
