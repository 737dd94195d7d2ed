// Selects the backends for the refs and the history of one working tree.
import type { RepositoryBackend } from '../util/call.js';
import { getConfiguration } from '../util/configure.js';
import { Config, usesReftable } from '../git/config.js';
import type { Location } from '../git/location.js';
import { locateRefs } from '../git/storage.js';
import { GitHistory } from './git-cli/history.js';
import { AddonHistory } from './native/history.js';
import { AddonWalks } from './native/walks.js';
import { NodegitHistory } from './nodegit/history.js';
import { NodegitWalks } from './nodegit/walks.js';
import { CachingHistory } from './common/caching-history.js';
import { FileRefStore } from './files/ref-store.js';
import { GitRefStore } from './git-cli/ref-store.js';
import { CachingRefStore } from './common/caching-ref-store.js';
import type { FallbackReasons, RefsAndHistory } from '../repository/repository.js';
import { loadAddon } from './native/addon.js';
import { getNodegitLoadError } from './nodegit/handles.js';
import { routeHistory, routeRefStore } from './routes.js';

/** A fallback reason that depends on this process's configuration and installation. */
function findHostFallbackReason(isShallow: boolean): string | undefined {
  if (getConfiguration().repository === 'git') return "configure() set repository to 'git'";
  if (!loadAddon()) return 'the addon did not load';
  // The addon's walks would continue past a shallow boundary.
  const nodegitError = isShallow ? getNodegitLoadError() : undefined;
  return nodegitError && `${nodegitError}, and the clone is shallow`;
}

/** The backend of refs and history. A single query may still fall back to git. */
export const getRepositoryBackend = (fallbackReasons: FallbackReasons): RepositoryBackend =>
  fallbackReasons.repository ? 'git' : getNodegitLoadError() ? 'native' : 'nodegit';

/** Sets `fallbackReasons.repository` if this process cannot use the in-process backends. */
export function selectRefsAndHistory(
  location: Location,
  config: Config,
  fallbackReasons: FallbackReasons,
): RefsAndHistory {
  const { hasPlainRefs, isShallow, replacesObjects, writes } = fallbackReasons;
  fallbackReasons.repository ??= findHostFallbackReason(isShallow);
  const usesFiles = hasPlainRefs && getConfiguration().repository !== 'git';
  const usesNodegit = getRepositoryBackend(fallbackReasons) === 'nodegit';
  const repository = { ...location, config };
  const { commonDir } = location;

  const uncachedRefs = routeRefStore(
    { files: usesFiles ? new FileRefStore(repository, writes) : undefined },
    new GitRefStore(repository),
  );
  const refs = routeRefStore(
    { cache: new CachingRefStore(uncachedRefs, locateRefs(location), usesReftable(config)) },
    uncachedRefs,
  );
  const history = routeHistory(
    {
      nodegit: usesNodegit ? new NodegitHistory(location) : undefined,
      native: usesFiles ? new AddonHistory(commonDir, writes) : undefined,
      walks:
        usesFiles && !isShallow ? new AddonWalks(commonDir) : usesNodegit ? new NodegitWalks(commonDir) : undefined,
    },
    new GitHistory(location),
  );
  return {
    refs,
    history: replacesObjects ? history : routeHistory({ cache: new CachingHistory(history, refs) }, history),
  };
}
