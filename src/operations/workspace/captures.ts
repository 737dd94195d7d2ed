// The fast path and the in-place pair write no files, so the state at the capture that the commit does not record
// is held in memory here. It cannot be recomputed, so `releaseCaches` keeps it.
import { join } from 'node:path';
import { readIfExists } from '../../platform/files.js';
import { LruCache } from '../../util/lru-cache.js';
import type { ConfigEntry } from '../../git/config.js';

/** The rules that the fast path reads from outside the working tree. */
export interface OuterRules {
  excludes?: Buffer;
  config: ConfigEntry[];
}

export interface CaptureName {
  kind: 'fast' | 'inPlace';
  /** The root of the working tree. */
  root: string;
  scope?: string;
  commit: string;
}

interface CaptureState {
  outerRules?: OuterRules;
  ignoredRuleFiles: [path: string, content: Buffer | undefined][];
}

const MAX_CAPTURES = 65_536;
const captures = new LruCache<CaptureState>(MAX_CAPTURES);

const toCaptureKey = ({ kind, root, scope, commit }: CaptureName): string => [kind, root, scope, commit].join('\0');

export function cacheCapture(name: CaptureName, ignoredRuleFiles: string[], outerRules?: OuterRules): void {
  captures.set(toCaptureKey(name), {
    outerRules,
    ignoredRuleFiles: ignoredRuleFiles.map((path) => [path, readIfExists(join(name.root, path))]),
  });
}

export const getCapturedOuterRules = (name: CaptureName): OuterRules | undefined =>
  captures.get(toCaptureKey(name))?.outerRules;

/** The ignored `.gitignore` and `.gitattributes` files that are unchanged since the capture. */
export function getKnownRuleFiles(name: CaptureName): string[] {
  return (captures.get(toCaptureKey(name))?.ignoredRuleFiles ?? [])
    .filter(([path, content]) => content && readIfExists(join(name.root, path))?.equals(content))
    .map(([path]) => path);
}
