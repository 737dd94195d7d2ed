import { createTaskWorktrees } from './drop-in/task-worktrees.js';

export type { RestoreOptions } from './api/checkpoints.js';
export { type Check, diagnose } from './api/diagnose.js';
export {
  type CreateTaskOptions,
  type OnProgress,
  openProject,
  type Project,
  type ProjectOptions,
  type TaskRecovery,
} from './api/project.js';
export type { ProjectEvent } from './api/project-watch.js';
export type { Point, Range } from './api/range.js';
export type { OnWarning, Warning } from './api/run.js';
export type { Inspection, LandOptions, Task, TaskRemoveOptions, UpdateOptions } from './api/task.js';
export { type FileChange, openWorktree, type WatchEvent, type Worktree, type WorktreeOptions } from './api/worktree.js';
export { type ErrorCode, TaskdiffError } from './util/errors.js';
export type { Checkpoint } from './operations/checkpoint/list.js';
export type { Restored } from './operations/checkpoint/restore.js';
export type { Watch } from './operations/watch/watch.js';
export type { Commit } from './git/commit-text.js';
export type { Counts } from './git/shortstat.js';
export type { PairInConflict } from './operations/merge/conflicts.js';
export type { Status } from './operations/diff/status.js';
export { isTaskId } from './operations/project/names.js';

export type { Abortable, Call, WorkCounters } from './util/call.js';
export { releaseCaches } from './backends/select.js';
export { type Configuration, configure } from './util/configure.js';
export type { RepointedHead, TaskOptions } from './operations/diff/diff-base.js';
export type { ChangedFile, Changes } from './operations/diff/changes.js';
export { type ChangesOptions, type ChangesResult, parseShortstat, type WorktreeWatch } from './drop-in/task-diffs.js';
export type { DiffStat, ResolveBaseOptions, WatchOptions } from './api/flat-diffs.js';
export type { CanRemove, OrphanKeptReason, PruneOrphansOptions } from './drop-in/prune-filter.js';
export { residentBytes } from './backends/native/worktree-cache.js';
export type { Progress } from './repository/work-tree.js';
export { explain, type Explanation } from './api/explain.js';
export type { Identity } from './git/identity.js';
export type { AutosaveResult } from './operations/commit/autosave.js';
export type { CreateOptions } from './operations/lifecycle/create.js';
export type { ListedWorktree } from './operations/lifecycle/list.js';
export type { RecoverOptions, Recovery } from './operations/lifecycle/recovery.js';
export type { Pruned, PruneOptions, Refusal } from './operations/lifecycle/prune.js';
export type { Removal, RemoveOptions } from './operations/removal/remove.js';
export { WORKTREES_DIR } from './git/worktrees-directory.js';
export type { TaskSettings } from './drop-in/settings.js';
export {
  type AutosaveReason,
  createTaskWorktrees,
  type TaskWorktrees,
  type WorktreeInfo,
} from './drop-in/task-worktrees.js';

export * from './workspace-diff.js';

export const {
  autosaveCommit,
  branchFor,
  collectChanges,
  createWorktree,
  listRecoveries,
  listWorktrees,
  pruneOrphans,
  flushRemovals,
  recoverWorktree,
  removeWorktree,
  resolveBaseRef,
  watchWorktree,
  worktreeDiff,
  worktreeDiffStat,
  worktreePathFor,
  worktreeShortstat,
  worktreeSizeBytes,
} = createTaskWorktrees();
