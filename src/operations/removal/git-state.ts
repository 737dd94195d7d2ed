// What a worktree's git directory holds beside HEAD and the index's entries: an operation in progress,
// the worktree's own refs, the index's flags, its protected paths, its config and sparse patterns; and the config of
// its branch. This is stored data, and docs/formats.md describes it.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { requireArgument } from '../../util/errors.js';
import { listFilesRecursively, listIfExists, readIfExists, unlinkIfExists } from '../../platform/files.js';
import { hasFlags, type IndexFlags } from '../../repository/work-tree.js';
import type { ConfigEntry } from '../../git/config.js';
import { toShortBranchName } from '../../git/ref-names.js';
import { makeSharedDirectory } from '../../git/state-directory.js';
import { openWorktreeRefs } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import type { ProjectContext } from '../project/context.js';
import { readProtectedPaths, writeProtectedPaths } from '../commit/protected-paths.js';

export const STATE_FILE = 'state.json';

export interface GitState {
  /** By path in the git directory, in base64. */
  files: Record<string, string>;
  refs: Record<string, string>;
  flags?: IndexFlags;
  /** With one character per byte. */
  protectedPaths?: string[];
  /** Those of `SETTINGS_FILES` that exist, in base64. */
  settings?: Record<string, string>;
  /** The entries of the deleted branch's config section, such as `remote` and `merge`, which name its upstream. */
  branchConfig?: ConfigEntry[];
}

const SETTINGS_FILES = ['config.worktree', 'info/sparse-checkout'];
const OPERATION_DIRECTORIES = ['rebase-merge', 'rebase-apply', 'sequencer'];
const OPERATION_FILE = new RegExp(
  `^((MERGE|BISECT)_[A-Z_]+|SQUASH_MSG|(ORIG|CHERRY_PICK|REVERT|REBASE)_HEAD|(${OPERATION_DIRECTORIES.join('|')})/\\w[\\w.-]*)$`,
);

export const readBranchConfig = ({ config }: ProjectContext, branchRef: string | undefined): ConfigEntry[] =>
  branchRef === undefined ? [] : config.listSectionEntries(`branch.${toShortBranchName(branchRef)}`);

/** The state of a worktree that has no operation, refs or index flags. Undefined if it is empty. */
export function readSettings(gitDir: string, branchConfig: ConfigEntry[] = []): GitState | undefined {
  const files = SETTINGS_FILES.flatMap((name) => {
    const content = readIfExists(join(gitDir, name));
    return content ? [[name, content.toString('base64')] as const] : [];
  });
  const protectedPaths = readProtectedPaths(gitDir);
  const state = {
    ...(files.length > 0 && { settings: Object.fromEntries(files) }),
    ...(branchConfig.length > 0 && { branchConfig }),
    ...(protectedPaths && { protectedPaths }),
  };
  return Object.keys(state).length > 0 ? { ...state, files: {}, refs: {} } : undefined;
}

/** Replaces the settings that a new worktree has inherited. They determine what its checkout writes. */
export function restoreSettings({ config }: ProjectContext, gitDir: string, state: GitState | undefined): void {
  if (!state?.settings) return;
  for (const name of SETTINGS_FILES) {
    const [path, content] = [join(gitDir, name), state.settings[name]];
    unlinkIfExists(path);
    if (content === undefined) continue;
    makeSharedDirectory(dirname(path), config);
    writeFileSync(path, Buffer.from(content, 'base64'));
  }
}

/** Undefined if there is no such state. `branchRef` is the branch that the removal deletes. */
export async function readGitState(
  project: ProjectContext,
  gitDir: string,
  flags: IndexFlags | undefined,
  branchRef: string | undefined,
): Promise<GitState | undefined> {
  const names = [
    ...listIfExists(gitDir),
    ...OPERATION_DIRECTORIES.flatMap((directory) => listFilesRecursively(gitDir, directory)),
  ].filter((name) => OPERATION_FILE.test(name));
  const { refs } = await openWorktreeRefs(project, gitDir).refs.readWorktreeRefs(project.call);
  // Every worktree has this one.
  const hasPseudorefs = [...names, ...refs.keys()].some((name) => name !== 'ORIG_HEAD');
  const state = readSettings(gitDir, readBranchConfig(project, branchRef));
  if (!hasPseudorefs && !hasFlags(flags)) return state;
  const files = names.map((name) => [name, readIfExists(join(gitDir, name))?.toString('base64') ?? ''] as const);
  return { ...state, files: Object.fromEntries(files), refs: Object.fromEntries(refs), flags };
}

export async function restoreGitState(
  { call, identities }: ProjectContext,
  { gitDir, config, refs, history }: Repository,
  state: GitState,
): Promise<void> {
  if (state.protectedPaths) writeProtectedPaths({ gitDir, config }, state.protectedPaths);
  for (const [ref, to] of Object.entries(state.refs)) {
    const from = await history.resolveCommit(call, ref);
    await refs.updateRef(call, { ref, from, to, message: 'recover a worktree', identities });
  }
  for (const [name, content] of Object.entries(state.files)) {
    requireArgument(
      OPERATION_FILE.test(name),
      `cannot recover into ${gitDir}: the recovery is corrupt, since ${name} is not a state file of git; choose an earlier save`,
    );
    makeSharedDirectory(dirname(join(gitDir, name)), config);
    writeFileSync(join(gitDir, name), Buffer.from(content, 'base64'));
  }
}
