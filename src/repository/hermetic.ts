// The engine for graders: it uses no config, no index, and no program that the workspace names.
import type { Call } from '../util/call.js';
import type { ConfigEntry } from '../git/config.js';
import type { GradedPatch, WorkspaceStatus } from './differ.js';
import type { NestedRepository } from './work-tree.js';

export interface Workspace {
  root: string;
  /** The git directory whose objects are used. */
  store: string;
  /** A root-relative directory to exclude; empty for none. */
  excludedDirectory: string;
  /** The rules of `info/exclude`. */
  excludes?: Buffer;
  /** The directory of the baselines' stat data. Set only if the store's commits are captures. */
  statDataDirectory?: string;
  config: ConfigEntry[];
  /** Reads the state of the directory at `path`. Without `withFiles`, `dirty` is always false. */
  inspectNested(call: Call, path: string, withFiles: boolean): Promise<NestedRepository>;
}

export interface Capture {
  /** The previous capture. Its paths stay tracked, even if they are ignored now. */
  parent: string | null;
  /** The commit's text after its tree line. */
  commitTextAfterTree: string;
  /** The path of the temporary index to write. */
  indexPath: string;
}

export interface CaptureResult {
  commit: string;
  /** The checksum of the index, if its stat data is valid for the commit. */
  statData?: string;
}

export interface HermeticEngine {
  /** Stores all files and a commit. */
  captureBaseline(call: Call, capture: Capture): Promise<CaptureResult>;
  createPatch(call: Call, commit: string, request: GradedPatch): Promise<Buffer>;
  readStatus(call: Call, commit: string): Promise<WorkspaceStatus>;
}

export const BASELINE_FORMAT = 3;
export const CAPTURE_MESSAGE = `baseline\n\nFormat: ${BASELINE_FORMAT}`;

/**
 * Format 1 has no label, and records neither executable bits nor ignored rule files. Format 2 records ignored rule
 * files only in directories with tracked files. A diff omits what its baseline's format does not record.
 */
export const parseBaselineFormat = (message: string): number => Number(/\nFormat: (\d+)/.exec(message)?.[1] ?? 1);
