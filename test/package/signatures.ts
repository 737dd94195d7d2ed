// Compiled as a consumer's code, never run. It asserts the types that programs for the replaced modules rely on.
import * as worktree from 'taskdiff/git-worktree';
import * as workspace from 'taskdiff/workspace-diff';

type Counts = { adds: number; dels: number; files: number; repointed?: boolean };
type WorktreeInfo = { path: string; branch: string; baseBranch: string };
type Reason = 'periodic' | 'turn end' | 'run finalize' | 'pre-PR';
type AutosaveResult = 'committed' | 'nothing-to-do' | 'refused' | 'failed';
type FailureReason = 'git_missing' | 'git_failed' | 'too_large';

export const worktreeModule: {
  WORKTREES_DIR: '.ai/cezar/worktrees';
  branchFor: (id: string) => string;
  worktreePathFor: (root: string, id: string) => string;
  resolveBaseRef: (root: string, base: string) => Promise<string | null>;
  createWorktree: (root: string, id: string, base: string) => Promise<WorktreeInfo>;
  worktreeSizeBytes: (path: string) => Promise<number | null>;
  removeWorktree: (root: string, path: string, branch?: string) => Promise<void>;
  autosaveCommit: (path: string, reason: Reason) => Promise<AutosaveResult>;
  worktreeDiff: (path: string, base: string, cap?: number) => Promise<string>;
  worktreeDiffStat: (path: string, base: string) => Promise<string>;
  worktreeShortstat: (
    path: string,
    base: string,
    task?: { taskBranch?: string; runStartedAt?: string },
  ) => Promise<Counts | null>;
  parseShortstat: (line: string) => Counts;
  pruneOrphans: (root: string, ids: ReadonlySet<string>) => Promise<string[]>;
} = worktree;

export const workspaceModule: {
  MAX_WORKSPACE_DIFF_BYTES: number;
  WorkspaceDiffError: new (
    reason: FailureReason,
    message: string,
    options?: { cause?: unknown },
  ) => Error & { readonly reason: FailureReason };
  captureWorkspaceBaseline: (directory: string, gitDirectory: string) => Promise<string>;
  computeWorkspaceDiff: (
    gitDirectory: string,
    directory: string,
    ref: string,
    options?: { maxBuffer?: number },
  ) => Promise<string>;
  captureFastPathBaseline: (directory: string) => Promise<{ readonly ref: string } | undefined>;
  computeWorkspacePatchFastPath: (directory: string, ref: string) => Promise<string>;
  captureInPlaceBaseline: (directory: string) => Promise<string>;
  computeInPlaceDiff: (directory: string, ref: string) => Promise<string>;
} = workspace;

/** `any` would be assignable both ways, so it is ruled out first. */
type IsSameType<A, B> = 0 extends 1 & A
  ? false
  : [A, keyof A, B, keyof B] extends [B, keyof B, A, keyof A]
    ? true
    : false;

export const namedTypes: [
  IsSameType<worktree.DiffStat, Counts>,
  IsSameType<ReturnType<typeof worktree.parseShortstat>, Counts>,
  IsSameType<worktree.WorktreeInfo, WorktreeInfo>,
  IsSameType<worktree.AutosaveReason, Reason>,
  IsSameType<worktree.AutosaveResult, AutosaveResult>,
  IsSameType<workspace.WorkspaceDiffErrorReason, FailureReason>,
  IsSameType<workspace.FastPathBaseline, { readonly ref: string }>,
] = [true, true, true, true, true, true, true];

export const checkPatchTypes = async (options: workspace.WorkspaceDiffOptions): Promise<[string[], Uint8Array[]]> => [
  [
    await workspace.computeWorkspaceDiff('git', '.', 'ref', options),
    await workspace.computeInPlaceDiff('.', 'ref', { forApply: false }),
  ],
  [
    await workspace.computeWorkspaceDiff('git', '.', 'ref', { ...options, forApply: true }),
    await workspace.computeWorkspacePatchFastPath('.', 'ref', { forApply: true }),
    await workspace.computeInPlaceDiff('.', 'ref', { forApply: true }),
  ],
];

// @ts-expect-error: if this compiled, the declarations would not have been found.
void worktree.autosaveCommit('.', 'whenever');
