// The hermetic engine on the addon.
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { requireSupported, UnreadableError } from '../../util/fallback.js';
import { Config } from '../../git/config.js';
import type { GradedPatch, WorkspaceStatus } from '../../repository/differ.js';
import type { Capture, CaptureResult, HermeticEngine, Workspace } from '../../repository/hermetic.js';
import type { NestedRepository } from '../../repository/work-tree.js';
import { createGradedPatchRequest, parseWorkspaceStatus, WORKSPACE_STATUS_REQUEST } from './grading.js';
import { WorktreeCache } from './worktree-cache.js';
import { createDiffSettings } from './settings.js';
import type { DiffReply, DiffRequest, ScanReply } from './types.js';
import { isSupportedId } from './addon.js';

/** An unreadable path is an error, not a fallback: git could not read it either, and skips a directory silently. */
async function rejectIfUnreadable<Reply>(job: Promise<Reply>): Promise<Reply> {
  try {
    return await job;
  } catch (error) {
    throw error instanceof UnreadableError ? new Error(error.message) : error;
  }
}

export class HermeticNative implements HermeticEngine {
  constructor(private readonly workspace: Workspace) {}

  captureBaseline(call: Call, { parent, commitTextAfterTree, indexPath }: Capture): Promise<CaptureResult> {
    const request = {
      packDirectory: join(this.workspace.store, 'objects/pack'),
      statDataPath: indexPath,
      commitTextAfterTree,
      baseline: parent ?? undefined,
      pathsOnly: true,
    };
    return rejectIfUnreadable(
      this.#openCache(false).runWithScan(call, (addon, handle, scan) =>
        addon.captureBaseline(handle, { ...request, ...scan }),
      ),
    );
  }

  async createPatch(call: Call, commit: string, request: GradedPatch): Promise<Buffer> {
    return (await this.#runDiff(call, { commit, output: 'patch', ...createGradedPatchRequest(request) })).text;
  }

  async readStatus(call: Call, commit: string): Promise<WorkspaceStatus> {
    return parseWorkspaceStatus(
      await this.#runDiff(call, { commit, output: 'anyChange', cap: 0, ...WORKSPACE_STATUS_REQUEST }),
    );
  }

  #runDiff(call: Call, partialRequest: Omit<DiffRequest, 'renames'>): Promise<DiffReply & ScanReply> {
    requireSupported([!isSupportedId(partialRequest.commit), 'the object format is not SHA-1']);
    const request: DiffRequest = { ...partialRequest, renames: 'on' };
    return rejectIfUnreadable(
      this.#openCache(true).runWithScan(call, (addon, handle, scan) =>
        addon.diff(handle, { ...request, ...scan, baseline: request.commit }),
      ),
    );
  }

  #openCache(withNestedFiles: boolean): WorktreeCache {
    const { root, store, excludedDirectory, excludes, statDataDirectory = '', config } = this.workspace;
    const settings = {
      root,
      indexPath: '',
      objectsPath: join(store, 'objects'),
      ignoreFiles: [],
      lowPriorityAttributeFiles: [],
      highPriorityAttributeFiles: [],
      ...createDiffSettings(new Config(config)),
      hermetic: true,
      excludedPath: excludedDirectory,
      statDataDirectory,
      ignoreText: excludes?.toString('latin1') ?? '',
    };
    return new WorktreeCache(settings, (call, _root, path) => this.#inspectNested(call, path, withNestedFiles));
  }

  async #inspectNested(call: Call, path: string, withFiles: boolean): Promise<NestedRepository> {
    const reason = `only git can read the nested repository ${path}`;
    requireSupported([path.includes('\uFFFD'), reason]);
    const nested = await this.workspace.inspectNested(call, path, withFiles);
    requireSupported([nested.head !== undefined && !isSupportedId(nested.head), reason]);
    return nested;
  }
}
