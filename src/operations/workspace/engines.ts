// The engine for each of the three kinds of baseline.
import { join, relative, resolve } from 'node:path';
import type { Call } from '../../util/call.js';
import { Dependencies } from '../../platform/dependencies.js';
import { getErrorMessage } from '../../util/errors.js';
import { isOnLocalFileSystem } from '../../platform/file-clock.js';
import { readIfExists, statIfExists } from '../../platform/files.js';
import type { HermeticEngine, Workspace } from '../../repository/hermetic.js';
import type { NestedRepository } from '../../repository/work-tree.js';
import type { ConfigEntry } from '../../git/config.js';
import {
  isWithin,
  locateWorktreeAt,
  type Location,
  resolveRealDirectory,
  resolveRealPath,
} from '../../git/location.js';
import { GitMissingError } from '../../git/run.js';
import { createHermeticEngine, readHermeticHead } from '../../backends/select-hermetic.js';
import { loadRepositoryConfig, openWorkingTree } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import type { OuterRules } from './captures.js';
import { getBaselineStateDirectory } from './git-dir.js';

/**
 * Whether the file system records the executable bit. A probe would write to the workspace, so for an unknown type of
 * file system this is the result of git's probe, `core.fileMode`. Elsewhere that setting cannot hide a change.
 */
async function detectFileMode(call: Call, location: Location): Promise<ConfigEntry> {
  const isRecorded =
    isOnLocalFileSystem(location.root) ||
    (await loadRepositoryConfig(call, location)).getBoolean('core.filemode', true);
  return ['core.filemode', String(isRecorded)];
}

/** A nested repository is compared with its own HEAD in the same hermetic way, with only its working files as rules. */
function createEngine(workspace: Omit<Workspace, 'inspectNested'>): HermeticEngine {
  const inspectNested = async (call: Call, path: string, withFiles: boolean): Promise<NestedRepository> => {
    const location = locateWorktreeAt(join(workspace.root, path), new Dependencies());
    if (typeof location !== 'object') return { path, isRepository: false, dirty: false };
    const head = (await readHermeticHead(call, location)) ?? undefined;
    if (head === undefined || !withFiles) return { path, isRepository: true, head, dirty: false };
    // The baseline's git directory may be inside the nested repository.
    const leftOut = workspace.excludedDirectory.startsWith(`${path}/`)
      ? workspace.excludedDirectory.slice(path.length + 1)
      : '';
    try {
      const config = [...workspace.config, await detectFileMode(call, location)];
      const nested = createEngine({
        root: location.root,
        store: location.commonDir,
        excludedDirectory: leftOut,
        config,
      });
      return { path, isRepository: true, head, dirty: (await nested.readStatus(call, head)).differs };
    } catch (cause) {
      throw cause instanceof GitMissingError ? cause : new Error(`in ${path}: ${getErrorMessage(cause)}`, { cause });
    }
  };
  return createHermeticEngine({ ...workspace, inspectNested });
}

export function createSnapshotEngine(workDir: string, gitDir: string): { engine: HermeticEngine; store: string } {
  if (typeof gitDir !== 'string' || gitDir === '') throw new Error('gitDir must be a non-empty string');
  const root = resolveRealDirectory(workDir);
  const store = resolveRealPath(resolve(gitDir));
  if (!statIfExists(root)?.isDirectory()) throw new Error(`cannot open the workspace ${workDir}: not a directory`);
  if (isWithin(root, store))
    throw new Error(`cannot open the workspace ${workDir}: it is inside its own git directory; pass another gitDir`);
  const isInside = isWithin(store, root);
  const workspace = {
    root,
    store,
    excludedDirectory: isInside ? relative(root, store) : '',
    // The agent could edit an `info/exclude` inside the workspace.
    excludes: isInside ? undefined : readIfExists(join(store, 'info/exclude')),
    statDataDirectory: getBaselineStateDirectory(store),
  };
  // git would have stored loose objects, which do not lengthen ids.
  return { engine: createEngine({ ...workspace, config: [['core.abbrev', '7']] }), store };
}

export function locateFastPath(workDir: string): Location {
  const location = locateWorktreeAt(resolveRealDirectory(workDir), new Dependencies());
  if (typeof location !== 'object')
    throw new Error(
      `cannot use the fast path: ${workDir} is not the root of a git working tree; use captureWorkspaceBaseline`,
    );
  return location;
}

export async function readOuterRules(call: Call, location: Location): Promise<OuterRules> {
  const { entries } = await loadRepositoryConfig(call, location);
  return {
    excludes: readIfExists(join(location.commonDir, 'info/exclude')),
    config: [
      ...entries.filter(([key]) => key === 'core.autocrlf' || key === 'core.eol'),
      await detectFileMode(call, location),
    ],
  };
}

export const createFastPathEngine = ({ root, commonDir }: Location, rules: OuterRules): HermeticEngine =>
  createEngine({ root, store: commonDir, excludedDirectory: '', ...rules });

export type InPlaceRepository = Repository & { scope: string };

export async function openInPlace(call: Call, workDir: string): Promise<InPlaceRepository> {
  const repository = await openWorkingTree(call, workDir);
  const path = relative(repository.root, resolveRealDirectory(workDir));
  return { ...repository, scope: path && `${path}/` };
}
