// Waits for a change to single files in directories that many worktrees share.
import { basename, dirname } from 'node:path';
import type { Call } from '../../util/call.js';
import { runJob } from './addon.js';

/** As in the addon's watcher.h. */
const ANY_NAME = '/';

function listAncestors(path: string): string[] {
  const parent = dirname(path);
  return parent === dirname(parent) ? [] : [...listAncestors(parent), parent];
}

/**
 * Resolves to true when one of `files` is written, created or deleted, or when an ancestor of one of `roots` moves;
 * false if such a change would cause no event. Neither the files nor their directories need exist. A path that ends in
 * a slash matches each name in that directory.
 */
export async function waitForFileChange(call: Call, files: string[], roots: string[]): Promise<boolean> {
  const ancestors = new Set(roots.flatMap(listAncestors));
  const namesByDirectory = new Map<string, Set<string>>();
  const addName = (directory: string, name: string): void =>
    void namesByDirectory.getOrInsert(directory, new Set()).add(name);
  for (const file of files) {
    // Each ancestor is watched in its parent, outermost first, so that a concurrently created one is not missed.
    for (const path of [...listAncestors(file), file])
      if (!ancestors.has(path) && !roots.includes(path)) addName(dirname(path), basename(path));
    if (file.endsWith('/')) addName(file, ANY_NAME);
  }
  const directories = [...namesByDirectory].map(([path, names]) => ({ path, names: [...names] }));
  return (await runJob(call, (addon) => addon.watchNames({ directories, ancestors: [...ancestors] }))).hasChanged;
}
