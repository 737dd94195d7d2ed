// The entry point `taskdiff/workspace-diff`.
export { WorkspaceDiffError, type WorkspaceDiffErrorReason } from './operations/workspace/errors.js';
export {
  captureFastPathBaseline,
  captureInPlaceBaseline,
  captureWorkspaceBaseline,
  computeInPlaceDiff,
  computeWorkspaceDiff,
  computeWorkspacePatchFastPath,
  type FastPathBaseline,
  type ForApplyOptions,
  MAX_WORKSPACE_DIFF_BYTES,
  type WorkspaceDiffOptions,
} from './api/workspace.js';
