// The merges in which no rename can affect the other side. git detects renames only where one could, so here each path
// is merged independently.
import { decodePath, encodePath } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { requireSupported } from '../../util/fallback.js';
import { Config } from '../../git/config.js';
import { type Entry, isRegular, MODES } from '../../repository/entry.js';
import { getMergeAlgorithm } from '../common/merge-algorithm.js';
import { compareByPath, ChangeSet, isSameEntry } from '../../repository/change-set.js';
import { type Overlap, findOverlap } from '../../repository/overlap.js';
import type { MergeResult, MergeJob, Merger, MergeSide, CommitRange } from '../../repository/merger.js';
import { getResultingEntry, type PathChange, parseRawChanges } from '../../repository/checkout-backend.js';
import type { WorktreeCache } from './worktree-cache.js';
import type { FileMerge, MergeInput } from './types.js';

/** The result of merging the paths that both sides changed. */
interface PathMerges {
  conflicts: string[];
  /** The edits to apply to `onto`. */
  edits: Entry[];
  /** The files that need a line merge. */
  lineMerges: (FileMerge & { mode: string; ontoEntry: Entry })[];
}

const toMergeInput = ({ files }: MergeSide, { id, path }: Entry): MergeInput => ({
  id,
  file: files?.uncommitted.has(path) ? `${encodePath(files.root)}/${path}` : '',
});

/** The value of the side that changed it. Undefined if both sides changed it differently. */
const mergeValue = (ancestor: string | undefined, onto: string, incoming: string): string | undefined =>
  onto === incoming || onto === ancestor ? incoming : incoming === ancestor ? onto : undefined;

function mergePath(job: MergeJob, path: string, merges: PathMerges): void {
  const { from: ancestor, to: onto } = job.onto.changes.paths.get(path) as PathChange;
  const { to: incoming } = job.incoming.changes.paths.get(path) as PathChange;
  const mayBeRenamed = (!onto && job.onto.changes.hasAdditions) || (!incoming && job.incoming.changes.hasAdditions);
  requireSupported([mayBeRenamed, `${decodePath(path)} may have been renamed`]);
  if (isSameEntry(onto, incoming)) return;
  if (!onto || !incoming || (onto.mode === MODES.link && incoming.mode === MODES.link))
    return void merges.conflicts.push(path);
  const areFiles = isRegular(onto) && isRegular(incoming) && (!ancestor || isRegular(ancestor));
  requireSupported([!areFiles, `${decodePath(path)} changes its type, or is a submodule`]);

  const mode = mergeValue(ancestor?.mode, onto.mode, incoming.mode);
  const id = mergeValue(ancestor?.id, onto.id, incoming.id);
  if (mode === undefined) {
    merges.conflicts.push(path);
  } else if (id === undefined) {
    const inputs = { onto: toMergeInput(job.onto, onto), incoming: toMergeInput(job.incoming, incoming) };
    merges.lineMerges.push({ path, ancestor: ancestor?.id, ...inputs, mode, ontoEntry: onto });
  } else if (!isSameEntry(onto, { path, mode, id })) {
    merges.edits.push({ path, mode, id });
  }
}

export class NativeMerger implements Merger {
  constructor(
    private readonly cache: WorktreeCache,
    private readonly writeFallbackReason: string | undefined,
    private readonly config: Config,
  ) {}

  async listCommitted(call: Call, ranges: CommitRange[]): Promise<ChangeSet[]> {
    const request = { ranges, paths: [] };
    const { listings } = await this.cache.runWithoutScan(call, (addon, handle) => addon.listCommitted(handle, request));
    return listings.map((listing) => new ChangeSet(parseRawChanges(listing)));
  }

  async listStaged(call: Call, commit: string): Promise<PathChange[]> {
    const { listing } = await this.cache.runWithoutScan(call, (addon, handle) => addon.listStaged(handle, { commit }));
    return parseRawChanges(listing);
  }

  async listUncommitted(call: Call, commit: string, reusedScan?: number): Promise<PathChange[]> {
    const usesEvents = this.cache.mayUseEvents();
    const { listing } = await this.cache.runWithScan(call, (addon, handle, scan) =>
      addon.listUncommitted(handle, { commit, usesEvents, reusedScan, ...scan }),
    );
    return parseRawChanges(listing);
  }

  async merge(call: Call, job: MergeJob): Promise<MergeResult> {
    const { onto, incoming, stores } = job;
    const overlap = findOverlap(onto.changes, incoming.changes);
    await this.#requireSupportedMerge(call, job, overlap);
    const merges: PathMerges = { conflicts: [], edits: [], lineMerges: [] };
    for (const path of overlap.paths) mergePath(job, path, merges);
    await this.#mergeLines(call, merges, job);
    const addsAnything = merges.edits.length > 0 || incoming.changes.paths.size > overlap.paths.length;
    const merged = { conflicts: merges.conflicts.sort().map(decodePath), addsAnything };
    if (!stores || merged.conflicts.length > 0) return merged;

    const onlyIncoming = [...incoming.changes.paths.values()].filter(({ path }) => !onto.changes.paths.has(path));
    const request = {
      commit: onto.commit,
      edits: [...merges.edits, ...onlyIncoming.map(getResultingEntry)].sort(compareByPath),
    };
    return {
      ...merged,
      tree: (await this.cache.runWithoutScan(call, (addon, handle) => addon.editTree(handle, request))).tree,
    };
  }

  async #requireSupportedMerge(
    call: Call,
    { ancestors, stores }: MergeJob,
    { paths, fileDirectoryConflicts, directories }: Overlap,
  ): Promise<void> {
    const { config } = this;
    requireSupported(
      [stores, this.writeFallbackReason],
      [ancestors.length > 1, 'there are several merge-bases'],
      [fileDirectoryConflicts.length > 0, 'a file and a directory have the same path'],
      [
        paths.length > 0 && (config.hasKey('merge.default') || config.getBoolean('merge.renormalize')),
        'merge.default or merge.renormalize is set',
      ],
    );
    for (const { path, deleted } of directories) {
      const request = { commit: ancestors[0] as string, directory: path, maxCount: deleted };
      const { files } = await this.cache.runWithoutScan(call, (addon, handle) => addon.countFiles(handle, request));
      requireSupported([files <= deleted, `the directory ${decodePath(path)} may have been renamed`]);
    }
  }

  async #mergeLines(
    call: Call,
    { lineMerges, conflicts, edits }: PathMerges,
    { attributeSource, stores }: MergeJob,
  ): Promise<void> {
    if (lineMerges.length === 0) return;
    const style = this.config.matchesAny('merge.conflictstyle', 'diff3', 'zdiff3') ? 'diff3' : 'merge';
    const algorithm = getMergeAlgorithm(this.config);
    const { ids } = await this.cache.runWithoutScan(call, (addon, handle) =>
      addon.mergeFiles(handle, { merges: lineMerges, style, algorithm, attributeSource, stores }),
    );
    for (const [i, { path, mode, ontoEntry }] of lineMerges.entries()) {
      const id = ids[i];
      if (!id) conflicts.push(path);
      else if (!isSameEntry(ontoEntry, { path, mode, id })) edits.push({ path, mode, id });
    }
  }
}
