// For each method of each interface, the in-process backends that are tried, in order, before the git command.
// A missing row, and a backend that lacks the method of its row, are compile errors.
import { defineRouter } from '../util/router.js';
import type { Differ } from '../repository/differ.js';
import type { HermeticEngine } from '../repository/hermetic.js';
import type { History } from '../repository/history.js';
import type { Merger } from '../repository/merger.js';
import type { RefStore } from '../repository/ref-store.js';
import type { WorkTree } from '../repository/work-tree.js';
import type { CachingHistory } from './common/caching-history.js';
import type { CachingMerger } from './common/caching-merger.js';
import type { CachingRefStore } from './common/caching-ref-store.js';
import type { FileRefStore } from './files/ref-store.js';
import type { NativeDiffer } from './native/differ.js';
import type { HermeticNative } from './native/hermetic.js';
import type { AddonHistory } from './native/history.js';
import type { NativeMerger } from './native/merger.js';
import type { AddonWalks } from './native/walks.js';
import type { NativeWorkTree } from './native/work-tree.js';
import type { NodegitHistory } from './nodegit/history.js';
import type { NodegitWalks } from './nodegit/walks.js';

export const routeRefStore = defineRouter<RefStore, { cache: CachingRefStore; files: FileRefStore }>({
  readHead: ['cache', 'files'],
  readRefs: ['cache', 'files'],
  resolveSymbolicRef: ['cache', 'files'],
  listRefs: ['files'],
  listRefNames: ['files'],
  readReflog: ['files'],
  updateRef: ['files'],
  writeOrigHead: ['files'],
  registerWorktree: ['files'],
  setHead: [],
  readCheckedOutBranch: [],
  readOperation: [],
  readWorktreeRefs: [],
});

export const routeHistory = defineRouter<
  History,
  { cache: CachingHistory; nodegit: NodegitHistory; native: AddonHistory; walks: AddonWalks | NodegitWalks }
>({
  resolveCommit: ['cache', 'native', 'nodegit'],
  findCommitAt: ['nodegit'],
  findMergeBases: ['cache', 'walks'],
  countCommits: ['cache', 'walks'],
  listCommits: ['walks'],
  readCommits: ['native'],
  writeCommit: ['native'],
  listToReplay: [],
  readBlob: [],
  readObjectTypes: [],
  hasUnpushedCommits: [],
});

export const routeDiffer = defineRouter<Differ, { native: NativeDiffer }>({
  countChanges: ['native'],
  computeVersion: ['native'],
  countChangesWithVersion: ['native'],
  formatStat: ['native'],
  createPatch: ['native'],
  listFiles: ['native'],
  listFilesWithVersion: ['native'],
  readStored: ['native'],
  readStatusSummary: ['native'],
  hasChanges: ['native'],
  readInPlaceStatus: ['native'],
  createInPlacePatch: ['native'],
});

export const routeWorkTree = defineRouter<WorkTree, { native: NativeWorkTree }>({
  readPendingChanges: ['native'],
  stageAll: ['native'],
  takeSnapshot: ['native'],
  checkOut: ['native'],
  checkOutChanges: ['native'],
  editIndex: ['native'],
  listIncluded: ['native'],
  listGitlinks: ['native'],
  computeFingerprint: ['native'],
  adoptCache: ['native'],
  watch: ['native'],
  waitForChange: ['native'],
  waitForSharedChange: ['native'],
  waitForUnreportedChange: ['native'],
  reproducesFiles: [],
  rebuildIndex: [],
  finishCheckout: [],
  mergeInPlace: [],
  restoreIndex: [],
});

export const routeMerger = defineRouter<Merger, { cache: CachingMerger; native: NativeMerger }>({
  listCommitted: ['cache', 'native'],
  listStaged: ['native'],
  listUncommitted: ['native'],
  merge: ['native'],
});

export const routeHermeticEngine = defineRouter<HermeticEngine, { native: HermeticNative }>({
  captureBaseline: ['native'],
  createPatch: ['native'],
  readStatus: ['native'],
});
