// The calls for graders. All except `captureFastPathBaseline` throw `WorkspaceDiffError`.
import { type Abortable, type Call, withFailureValue } from '../util/call.js';
import type { GradedPatch } from '../repository/differ.js';
import { CAPTURE_MESSAGE } from '../repository/hermetic.js';
import type { Repository } from '../repository/repository.js';
import { formatCommit } from '../git/commit-text.js';
import { OWN_IDENTITIES } from '../git/identity.js';
import { readHermeticHead } from '../backends/select-hermetic.js';
import {
  type CaptureName,
  getKnownRuleFiles,
  getCapturedOuterRules,
  cacheCapture,
} from '../operations/workspace/captures.js';
import {
  createFastPathEngine,
  type InPlaceRepository,
  locateFastPath,
  openInPlace,
  readOuterRules,
  createSnapshotEngine,
} from '../operations/workspace/engines.js';
import { toWorkspaceError, NotCleanError } from '../operations/workspace/errors.js';
import { recordBaseline } from '../operations/workspace/git-dir.js';
import { createDirectoryTarget, runOperation, type Target } from './run.js';

/** The default size limit of a workspace's patch: 64 MiB. */
export const MAX_WORKSPACE_DIFF_BYTES: number = 64 * 1024 * 1024;

export interface FastPathBaseline {
  /** HEAD's id. */
  readonly ref: string;
}

export interface WorkspaceDiffOptions extends Abortable {
  /** The size limit of the patch, in bytes. Default: `MAX_WORKSPACE_DIFF_BYTES`. */
  maxBuffer?: number;
}

export interface ForApplyOptions extends WorkspaceDiffOptions {
  /** Returns a Buffer for `git apply`, which preserves binary content and any encoding. */
  forApply: true;
}

type TextOptions = WorkspaceDiffOptions & { forApply?: false };
type AnyDiffOptions = WorkspaceDiffOptions & { forApply?: boolean };

const runWorkspaceOperation: typeof runOperation = (...args) =>
  runOperation(...args).catch((error) => Promise.reject(toWorkspaceError(error)));

/** Only the in-place calls recover interrupted operations. The others do not trust the repository's journals. */
const createInPlaceTarget = (workDir: string): Target<InPlaceRepository> => ({
  ...createDirectoryTarget(workDir),
  open: (call) => openInPlace(call, workDir),
});

/** Validates the arguments that the three diffs share, and runs `callback`. */
function runDiffCall<Opened extends Repository | undefined>(
  name: string,
  target: Target<Opened>,
  ref: string,
  options: AnyDiffOptions | undefined,
  callback: (call: Call, commit: string, request: GradedPatch, opened: Opened) => Promise<Buffer>,
): Promise<Buffer> {
  return runWorkspaceOperation(name, 'read', target, options, (opened, call) => {
    if (typeof ref !== 'string' || !/^[\da-f]{40}([\da-f]{24})?$/i.test(ref))
      throw new Error(`${name}: baselineRef must be 40 or 64 hex digits, as a capture returns it`);
    const limit = options?.maxBuffer ?? MAX_WORKSPACE_DIFF_BYTES;
    if (typeof limit !== 'number' || !(limit >= 0)) throw new Error(`${name}: maxBuffer must be a non-negative number`);
    const forApply = options?.forApply ?? false;
    if (typeof forApply !== 'boolean') throw new Error(`${name}: forApply must be a boolean`);
    return callback(call, ref.toLowerCase(), { byteLimit: limit, forApply, knownRuleFiles: [] }, opened);
  });
}

/** The three diffs, before they are decoded. */
export const computePatchBytes = {
  snapshot: (gitDir: string, workDir: string, ref: string, options?: AnyDiffOptions): Promise<Buffer> =>
    runDiffCall('computeWorkspaceDiff', createDirectoryTarget(workDir), ref, options, (call, commit, request) =>
      createSnapshotEngine(workDir, gitDir).engine.createPatch(call, commit, request),
    ),
  fastPath: (workDir: string, ref: string, options?: AnyDiffOptions): Promise<Buffer> =>
    runDiffCall(
      'computeWorkspacePatchFastPath',
      createDirectoryTarget(workDir),
      ref,
      options,
      async (call, commit, request) => {
        const location = locateFastPath(workDir);
        const capture: CaptureName = { kind: 'fast', root: location.root, commit };
        // `info/exclude` may have been edited since the capture, and that edit would not be in the patch.
        const rules = getCapturedOuterRules(capture) ?? { config: (await readOuterRules(call, location)).config };
        return createFastPathEngine(location, rules).createPatch(call, commit, {
          ...request,
          knownRuleFiles: getKnownRuleFiles(capture),
        });
      },
    ),
  inPlace: (workDir: string, ref: string, options?: AnyDiffOptions): Promise<Buffer> =>
    runDiffCall(
      'computeInPlaceDiff',
      createInPlaceTarget(workDir),
      ref,
      options,
      (call, commit, request, { root, differ, scope }) => {
        const capture: CaptureName = { kind: 'inPlace', root, scope, commit };
        return differ.createInPlacePatch(call, commit, scope, {
          ...request,
          knownRuleFiles: getKnownRuleFiles(capture),
        });
      },
    ),
};

const formatPatch = (patch: Buffer, options?: AnyDiffOptions): string | Buffer =>
  options?.forApply ? patch : patch.toString();

/** Commits the workspace's files to a repository at `gitDir`, which it makes, and returns the commit's id. */
export function captureWorkspaceBaseline(
  workDir: string,
  gitDir: string,
  signal?: AbortSignal | Abortable,
): Promise<string> {
  const options = signal instanceof AbortSignal ? { signal } : signal;
  return runWorkspaceOperation(
    'captureWorkspaceBaseline',
    'admin',
    createDirectoryTarget(workDir),
    options,
    (_, call) => {
      const { engine, store } = createSnapshotEngine(workDir, gitDir);
      return recordBaseline(call, store, (temporaryIndex, parent) => {
        const commit = formatCommit('', parent === null ? [] : [parent], OWN_IDENTITIES, CAPTURE_MESSAGE);
        return engine.captureBaseline(call, {
          parent,
          commitTextAfterTree: commit.slice(commit.indexOf('\n') + 1),
          indexPath: temporaryIndex,
        });
      });
    },
  );
}

/** The patch from a baseline of `captureWorkspaceBaseline` to the workspace as it is now. */
export function computeWorkspaceDiff(
  gitDir: string,
  workDir: string,
  baselineRef: string,
  options: ForApplyOptions,
): Promise<Buffer>;
export function computeWorkspaceDiff(
  gitDir: string,
  workDir: string,
  baselineRef: string,
  options?: TextOptions,
): Promise<string>;
export async function computeWorkspaceDiff(
  gitDir: string,
  workDir: string,
  baselineRef: string,
  options?: AnyDiffOptions,
): Promise<string | Buffer> {
  return formatPatch(await computePatchBytes.snapshot(gitDir, workDir, baselineRef, options), options);
}

/** As `captureFastPathBaseline`, but it throws the cause. */
export function readCleanHead(workDir: string, options?: Abortable): Promise<string> {
  return runWorkspaceOperation(
    'captureFastPathBaseline',
    'read',
    createDirectoryTarget(workDir),
    options,
    async (_, call) => {
      const location = locateFastPath(workDir);
      const rules = await readOuterRules(call, location);
      const commit = await readHermeticHead(call, location);
      const status = commit === null ? undefined : await createFastPathEngine(location, rules).readStatus(call, commit);
      if (commit === null || status?.differs !== false)
        throw new NotCleanError(
          `cannot capture a baseline: the files of ${workDir} differ from HEAD; commit or discard the changes`,
        );
      cacheCapture({ kind: 'fast', root: location.root, commit }, status.ignoredRuleFiles, rules);
      return commit;
    },
  );
}

/** HEAD, if the workspace is a repository whose files are exactly HEAD's. Never throws. */
export function captureFastPathBaseline(workDir: string, options?: Abortable): Promise<FastPathBaseline | undefined> {
  return withFailureValue(
    async () => ({ ref: await readCleanHead(workDir, options) }),
    () => undefined,
  );
}

/** The patch from a commit of the workspace's own repository to its files, whatever its index and config say. */
export function computeWorkspacePatchFastPath(
  workDir: string,
  baselineRef: string,
  options: ForApplyOptions,
): Promise<Buffer>;
export function computeWorkspacePatchFastPath(
  workDir: string,
  baselineRef: string,
  options?: TextOptions,
): Promise<string>;
export async function computeWorkspacePatchFastPath(
  workDir: string,
  baselineRef: string,
  options?: AnyDiffOptions,
): Promise<string | Buffer> {
  return formatPatch(await computePatchBytes.fastPath(workDir, baselineRef, options), options);
}

/** HEAD's id, if nothing under `workDir` is staged, changed or untracked. Honours the checkout's config and index. */
export function captureInPlaceBaseline(workDir: string, options?: Abortable): Promise<string> {
  return runWorkspaceOperation(
    'captureInPlaceBaseline',
    'read',
    createInPlaceTarget(workDir),
    options,
    async (repository, call) => {
      const { root, refs, differ, scope } = repository;
      const { commit } = await refs.readHead(call);
      if (commit === null)
        throw new NotCleanError(
          `cannot capture a baseline: the repository of ${workDir} has no commit; create one first`,
        );
      const { differs, ignoredRuleFiles } = await differ.readInPlaceStatus(call, commit, scope);
      if (differs)
        throw new NotCleanError(
          `cannot capture a baseline: ${workDir} has staged, changed or untracked files; commit or discard them`,
        );
      cacheCapture({ kind: 'inPlace', root, scope, commit }, ignoredRuleFiles);
      return commit;
    },
  );
}

/** The patch of the files under `workDir`, with paths relative to it. Honours the checkout's config and index. */
export function computeInPlaceDiff(workDir: string, baselineRef: string, options: ForApplyOptions): Promise<Buffer>;
export function computeInPlaceDiff(workDir: string, baselineRef: string, options?: TextOptions): Promise<string>;
export async function computeInPlaceDiff(
  workDir: string,
  baselineRef: string,
  options?: AnyDiffOptions,
): Promise<string | Buffer> {
  return formatPatch(await computePatchBytes.inPlace(workDir, baselineRef, options), options);
}
