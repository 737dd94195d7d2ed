import type { Dependencies } from '../platform/dependencies.js';
import type { Differ } from './differ.js';
import type { Merger } from './merger.js';
import type { WorkTree } from './work-tree.js';
import type { Config } from '../git/config.js';
import type { Location } from '../git/location.js';
import type { History } from './history.js';
import type { RefStore } from './ref-store.js';

export interface RefsAndHistory {
  refs: RefStore;
  history: History;
}

/** For each interface, why only git can implement it; undefined if an in-process backend can. */
export interface FallbackReasons {
  engine?: string;
  repository?: string;
  /** Why only git can write objects, refs and the index. */
  writes?: string;
  /** Replace refs and grafts change the object that an id resolves to, so nothing may be cached by id. */
  replacesObjects: boolean;
  /** Whether refs may be read from their files. */
  hasPlainRefs: boolean;
  isShallow: boolean;
}

/** A repository, as seen from one of its working trees. A bare one has none, and its `root` is its git directory. */
export interface Repository extends Location, RefsAndHistory {
  config: Config;
  differ: Differ;
  workTree: WorkTree;
  merger: Merger;
  fallbackReasons: FallbackReasons;
  /** The inputs of `config` and of the selection of backends. */
  dependencies: Dependencies;
}
