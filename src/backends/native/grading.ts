// The requests and replies of graded patches, shared by `NativeDiffer` and `HermeticNative`.
import type { GradedPatch, WorkspaceStatus } from '../../repository/differ.js';
import type { DiffReply, DiffRequest, ScanReply } from './types.js';

type GradedPatchRequest = Pick<DiffRequest, 'cap' | 'capInBytes' | 'withoutTextconv' | 'forApply' | 'knownRuleFiles'>;

export const createGradedPatchRequest = ({ byteLimit, forApply, knownRuleFiles }: GradedPatch): GradedPatchRequest => ({
  cap: byteLimit,
  capInBytes: true,
  withoutTextconv: true,
  forApply,
  knownRuleFiles,
});

export const WORKSPACE_STATUS_REQUEST: Pick<DiffRequest, 'knownRuleFiles'> = { knownRuleFiles: [] };

export const parseWorkspaceStatus = ({ files, refused, ignoredRuleFiles }: DiffReply & ScanReply): WorkspaceStatus => ({
  differs: files > 0 || refused.length > 0,
  ignoredRuleFiles,
});
