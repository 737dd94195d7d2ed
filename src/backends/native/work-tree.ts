// Checkout and staging in the addon.
import { splitFields, toBytes } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { requireNoFallbackReason, requireSupported } from '../../util/fallback.js';
import type { Dependencies } from '../../platform/dependencies.js';
import { Config } from '../../git/config.js';
import type { Entry } from '../../repository/entry.js';
import { checkOutFiles } from '../common/checkout-files.js';
import { getResultingEntry, parseRawChanges } from '../../repository/checkout-backend.js';
import type {
  CheckoutJob,
  IrregularFile,
  PendingChanges,
  Snapshot,
  SnapshotJob,
  StageResult,
  CheckoutChangesJob,
  WorkTree,
} from '../../repository/work-tree.js';
import { withProgress } from './addon.js';
import { retainWatch, WorktreeCache } from './worktree-cache.js';
import { createNativeCheckoutBackend } from './checkout.js';
import { waitForFileChange } from './watched-files.js';
import type { ScanReply } from './types.js';

const formatProblems = ({ refused }: ScanReply): string[] => refused.map((path) => `git cannot add '${path}'`);

const splitAtNuls = (bytes: Buffer): Buffer[] => splitFields(bytes).map(toBytes);

function parseIrregularFile(record: string): IrregularFile {
  const [mode = '', id = '', conversion = '', ...pathParts] = record.split(' ');
  return { mode, id, path: pathParts.join(' '), conversion: conversion as IrregularFile['conversion'] };
}

export class NativeWorkTree implements Partial<WorkTree> {
  constructor(
    private readonly cache: WorktreeCache,
    private readonly commonDir: string,
    private readonly writeFallbackReason: string | undefined,
    private readonly config: Config,
  ) {}

  async readPendingChanges(call: Call, head: string | null): Promise<PendingChanges> {
    const reply = await this.cache.runWithScan(
      call,
      (addon, handle, scan) => addon.findPendingChanges(handle, { head: head ?? undefined, ...scan }),
      'all',
    );
    return {
      any: reply.any,
      unmerged: reply.unmerged || undefined,
      tracked: splitAtNuls(reply.tracked),
      problems: formatProblems(reply),
      unsavedSubmodules: reply.unsavedSubmodules,
      scan: reply.scan,
    };
  }

  async stageAll(call: Call, head: string | null, indexPath: string, pending: PendingChanges): Promise<StageResult> {
    requireNoFallbackReason(this.writeFallbackReason);
    const request = { head: head ?? undefined, indexPath, reusedScan: pending.scan };
    const reply = await this.cache.runWithScan(
      call,
      (addon, handle, scan) => addon.stageAll(handle, { ...request, ...scan }),
      'all',
    );
    return { tree: reply.tree, problems: formatProblems(reply) };
  }

  async takeSnapshot(call: Call, { head, isPartial, store, ...job }: SnapshotJob): Promise<Snapshot> {
    requireSupported([isPartial, 'the checkout is partial']);
    const request = { ...job, head: head ?? undefined, storesLoose: store !== undefined };
    const reply = await this.cache.runWithScan(call, (addon, handle, scan) =>
      addon.takeSnapshot(handle, { ...request, ...scan }),
    );
    const { working, staged, withDotGit, submodules, looseBytes, scan } = reply;
    return {
      working,
      staged,
      withDotGit,
      submodules,
      looseBytes,
      scan,
      irregularFiles: splitFields(reply.irregularFiles).map(parseIrregularFile),
      ignored: splitAtNuls(reply.ignored),
      skipped: splitAtNuls(reply.skipped),
      problems: formatProblems(reply),
    };
  }

  checkOutChanges(call: Call, job: CheckoutChangesJob): Promise<string[]> {
    const repository = { root: this.cache.settings.root, config: this.config };
    return checkOutFiles(call, repository, job, createNativeCheckoutBackend(call, this.cache, job));
  }

  async editIndex(call: Call, edits: Entry[], commit: string, indexPath: string): Promise<void> {
    requireNoFallbackReason(this.writeFallbackReason);
    requireSupported([this.cache.settings.sparse, 'the checkout is sparse']);
    await this.cache.runWithoutScan(call, (addon, handle) => addon.editIndex(handle, { edits, commit, indexPath }));
  }

  async checkOut(call: Call, { commit, indexPath, reflinkSource, onProgress }: CheckoutJob): Promise<void> {
    requireNoFallbackReason(this.writeFallbackReason);
    const { total } = await withProgress(onProgress, (trackJob) =>
      this.cache.runWithoutScan(call, (addon, handle) =>
        trackJob(addon.checkout(handle, { commit, reflinkSource, indexPath })),
      ),
    );
    onProgress?.({ completed: total, total });
  }

  async listIncluded(call: Call, rules: string, target: string): Promise<string[]> {
    const { paths } = await this.cache.runWithoutScan(call, (addon, handle) =>
      addon.listIncluded(handle, { rules, target }),
    );
    return splitFields(paths);
  }

  async listGitlinks(call: Call): Promise<Entry[]> {
    const { listing } = await this.cache.runWithoutScan(call, (addon, handle) => addon.listGitlinks(handle));
    return parseRawChanges(listing).map(getResultingEntry);
  }

  async computeFingerprint(call: Call): Promise<string> {
    return (await this.cache.runWithScan(call, (addon, handle, scan) => addon.computeFingerprint(handle, scan)))
      .fingerprint;
  }

  adoptCache(call: Call, oldRoot: string): Promise<void> {
    return this.cache.adoptCache(call, oldRoot);
  }

  watch(): Promise<() => Promise<void>> {
    return Promise.resolve(retainWatch(this.cache.settings.root));
  }

  waitForChange(call: Call, directories: string[]): Promise<boolean> {
    return this.cache.waitForChange(call, directories);
  }

  waitForSharedChange(call: Call, files: string[]): Promise<boolean> {
    return waitForFileChange(call, files, [this.cache.settings.root, this.commonDir]);
  }

  waitForUnreportedChange(call: Call, dependencies: Dependencies[]): Promise<boolean> {
    return this.cache.waitForUnreportedChange(call, dependencies);
  }
}
