import type { Call } from '../../util/call.js';
import { Config } from '../../git/config.js';
import type { Counts } from '../../git/shortstat.js';
import {
  type UntrackedScope,
  toApplicableRange,
  getEndpointCommit,
  getRenameMode,
  type Differ,
  type DiffRange,
  type FileDiff,
  type FileStatus,
  type GradedPatch,
  orderEndpoints,
  type StatusSummary,
  type PatchLimit,
  type Renames,
  type StoredEndpoint,
  type WorkspaceStatus,
} from '../../repository/differ.js';
import { hashRawListing } from '../common/version.js';
import { createGradedPatchRequest, parseWorkspaceStatus, WORKSPACE_STATUS_REQUEST } from './grading.js';
import { WorktreeCache } from './worktree-cache.js';
import type { DiffReply, DiffRequest, RangeRequest, ScanReply, ScanRequest } from './types.js';

/** In the order of `Status` in native/diff/change.h. */
const STATUSES: FileStatus[] = ['added', 'modified', 'deleted', 'renamed', 'copied'];
const FILE_COLUMNS = 7;

function readFileTable({ text, fileTable }: DiffReply): FileDiff[] {
  const files: FileDiff[] = [];
  const getCell = (index: number): number => fileTable[index] ?? 0;
  for (let row = 0, start = 0; row < fileTable.length; start = getCell(row + 6), row += FILE_COLUMNS) {
    const status = STATUSES[getCell(row)] ?? 'modified';
    const file: FileDiff = {
      path: text.toString('utf8', getCell(row + 4), getCell(row + 5)),
      status,
      binary: getCell(row + 1) === 1,
      adds: getCell(row + 2),
      dels: getCell(row + 3),
      patch: text.toString('utf8', getCell(row + 5), getCell(row + 6)),
    };
    if (status === 'renamed' || status === 'copied') file.oldPath = text.toString('utf8', start, getCell(row + 4));
    files.push(file);
  }
  return files;
}

const NO_CHANGES: DiffReply = {
  adds: 0,
  dels: 0,
  files: 0,
  text: Buffer.of(),
  fileTable: new Float64Array(),
  rawListing: Buffer.of(),
  ignoredRuleFiles: [],
};

export class NativeDiffer implements Differ {
  readonly #renames: Renames;

  constructor(
    private readonly cache: WorktreeCache,
    private readonly config: Config,
  ) {
    this.#renames = getRenameMode(config);
  }

  async countChanges(call: Call, range: DiffRange): Promise<Counts> {
    const { adds, dels, files } = await this.#diffRange(call, range, 'counts', {
      usesEvents: this.cache.mayUseEvents(),
    });
    return { adds, dels, files };
  }

  async countChangesWithVersion(call: Call, range: DiffRange): Promise<{ stat: Counts; version: string }> {
    const request = { usesEvents: this.cache.mayUseEvents(), versioned: true };
    const { adds, dels, files, rawListing } = await this.#diffRange(call, range, 'counts', request);
    return { stat: { adds, dels, files }, version: hashRawListing(rawListing) };
  }

  async computeVersion(call: Call, range: DiffRange): Promise<string> {
    return hashRawListing((await this.#diffRange(call, range, 'none', { versioned: true })).rawListing);
  }

  async formatStat(call: Call, range: DiffRange): Promise<string> {
    return (await this.#diffRange(call, range, 'stat')).text.toString();
  }

  async createPatch(call: Call, range: DiffRange, limit: PatchLimit): Promise<Buffer> {
    if ('cap' in limit) return (await this.#diffRange(call, range, 'patch', limit)).text;
    const { maxBytes, forApply } = limit;
    const request = { cap: maxBytes, capInBytes: true, forApply, withoutTextconv: forApply };
    return (await this.#diffRange(call, forApply ? toApplicableRange(range, this.config) : range, 'patch', request))
      .text;
  }

  async listFiles(call: Call, range: DiffRange, cap: number): Promise<FileDiff[]> {
    return readFileTable(await this.#diffFiles(call, range, { cap }));
  }

  async listFilesWithVersion(
    call: Call,
    range: DiffRange,
    cap: number,
  ): Promise<{ files: FileDiff[]; version: string }> {
    const reply = await this.#diffFiles(call, range, { cap, versioned: true });
    return { files: readFileTable(reply), version: hashRawListing(reply.rawListing) };
  }

  async readStored(call: Call, endpoint: StoredEndpoint, path: string, maxBytes: number): Promise<Buffer | undefined> {
    const request = { commit: getEndpointCommit(endpoint), path, maxBytes };
    return (await this.cache.runWithoutScan(call, (addon, handle) => addon.readStored(handle, request))).content;
  }

  async readStatusSummary(call: Call, head: string | null): Promise<StatusSummary> {
    const request = { commit: head ?? undefined, usesEvents: this.cache.mayUseEvents() };
    const { dirty, unmerged, refused } = await this.cache.runWithScan(
      call,
      (addon, handle, scan) => addon.readStatusSummary(handle, { ...request, ...scan }),
      'all',
    );
    return { dirty: dirty || refused.length > 0, unmerged };
  }

  async hasChanges(call: Call, head: string, untrackedScope: UntrackedScope, scope?: string): Promise<boolean> {
    const { files, refused } = await this.#diffCommit(
      call,
      head,
      untrackedScope === 'all' ? 'anyChange' : 'anyTrackedChange',
      { scope },
      untrackedScope,
    );
    return files > 0 || (untrackedScope === 'all' && refused.length > 0);
  }

  async readInPlaceStatus(call: Call, head: string, scope: string): Promise<WorkspaceStatus> {
    return parseWorkspaceStatus(
      await this.#diffCommit(call, head, 'anyChange', { scope, ...WORKSPACE_STATUS_REQUEST }, 'all'),
    );
  }

  async createInPlacePatch(call: Call, commit: string, scope: string, request: GradedPatch): Promise<Buffer> {
    return (await this.#diffCommit(call, commit, 'patch', { scope, ...createGradedPatchRequest(request) }, 'all')).text;
  }

  #diffFiles(call: Call, range: DiffRange, request: Partial<RangeRequest>): Promise<DiffReply> {
    const renames = this.#renames === 'off' ? 'on' : this.#renames;
    return this.#diffRange(call, range, 'files', { ...request, usesEvents: this.cache.mayUseEvents(), renames });
  }

  async #diffRange(
    call: Call,
    range: DiffRange,
    output: DiffRequest['output'],
    overrides?: Partial<RangeRequest & ScanRequest>,
  ): Promise<DiffReply> {
    const endpoints = orderEndpoints(range);
    if (!endpoints) return NO_CHANGES;
    const { older, newer, reversed } = endpoints;
    const { paths, context, ignoreWhitespace } = range;
    const options = { commit: getEndpointCommit(older), reversed, paths, context, ignoreWhitespace };
    const request: RangeRequest = { output, renames: this.#renames, cap: 0, ...options, ...overrides };
    if (newer !== 'files') {
      const stored = { ...request, target: getEndpointCommit(newer) };
      return this.cache.runWithoutScan(call, (addon, handle) => addon.diffStored(handle, stored));
    }
    const isWholeTree = request.versioned === true || !paths?.length;
    return this.cache.runWithScan(
      call,
      (addon, handle, scan) => addon.diff(handle, { ...request, ...scan }),
      'tracked',
      isWholeTree,
    );
  }

  #diffCommit(
    call: Call,
    commit: string,
    output: DiffRequest['output'],
    overrides?: Partial<DiffRequest & ScanRequest>,
    untrackedScope?: UntrackedScope,
  ): Promise<DiffReply & ScanReply> {
    const request = { commit, output, renames: this.#renames, cap: 0, ...overrides };
    return this.cache.runWithScan(
      call,
      (addon, handle, scan) => addon.diff(handle, { ...request, ...scan }),
      untrackedScope,
    );
  }
}
