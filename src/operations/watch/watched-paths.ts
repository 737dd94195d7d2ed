// Where git records a commit, a checkout, a moved base or new config.
import { join, resolve } from 'node:path';
import { readIfExists } from '../../platform/files.js';
import { isWithin } from '../../git/location.js';
import { listCandidateRefs, isSharedRefName, isValidRefName } from '../../git/ref-names.js';
import { MAX_SYMBOLIC_REF_DEPTH, parseSymbolicTarget } from '../../git/ref-text.js';
import { locateRefs } from '../../git/storage.js';
import type { Repository } from '../../repository/repository.js';
import { getRecordPath, readRecord } from '../../storage/record.js';
import { listCandidateBranches } from '../project/base-names.js';

const SHARED_FILES = ['config', 'shallow', 'info/attributes', 'info/exclude', 'info/grafts'];

export interface WatchedPaths {
  /** Any change in one of these triggers a scan. */
  directories: string[];
  /** These share directories with the files of other tasks, whose changes must not wake this watch. */
  files: string[];
}

function listRefChainPaths(commonDir: string, ref: string, depth = 0): string[] {
  if (!isSharedRefName(ref)) return [];
  const path = join(commonDir, ref);
  const target = depth < MAX_SYMBOLIC_REF_DEPTH ? parseSymbolicTarget(readIfExists(path)?.toString()) : undefined;
  return [path, ...(target === undefined ? [] : listRefChainPaths(commonDir, target, depth + 1))];
}

const listIncludedConfigFiles = ({ config, commonDir }: Repository): string[] =>
  config.entries
    .flatMap(([key, value]) => (value && /^include(if\..*)?\.path$/s.test(key) ? [resolve(commonDir, value)] : []))
    .filter((path) => isWithin(path, commonDir));

export function listWatchedPaths(repository: Repository, headRef: string | null, base: string): WatchedPaths {
  const { gitDir, commonDir } = repository;
  const resolveCommonPath = (name: string): string => join(commonDir, name);
  const refs = [
    headRef ?? '',
    ...new Set([...listCandidateBranches(repository.config, base), ...listCandidateRefs(base)]),
  ];
  // Only git can resolve the refs of a base such as `main~2` or `@{upstream}`.
  const refDirectories = isValidRefName(base) ? [] : ['refs/heads', 'refs/tags', 'refs/remotes/origin'];
  const refLocation = locateRefs(repository);
  const resolveRefPath = (name: string): string => join(refLocation.commonDir, name);
  const refFiles = [
    ...['packed-refs', 'reftable/tables.list'].map(resolveRefPath),
    ...refs.flatMap((ref) => listRefChainPaths(refLocation.commonDir, ref)),
  ];
  const recordFiles = readRecord(commonDir, repository.root) ? [getRecordPath(commonDir, repository.root)] : [];
  return {
    directories: [
      ...new Set([gitDir, refLocation.gitDir]),
      join(refLocation.gitDir, 'reftable'),
      ...refDirectories.map(resolveRefPath),
    ],
    files: [
      ...SHARED_FILES.map(resolveCommonPath),
      ...listIncludedConfigFiles(repository),
      ...refFiles,
      ...recordFiles,
    ],
  };
}
