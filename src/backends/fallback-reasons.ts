// The allow-list of repositories for the in-process backends. Most of libgit2's differences from git raise no error, so
// this is decided in advance, and anything not known to be safe falls back to git.
import { join } from 'node:path';
import type { Call } from '../util/call.js';
import { findFirstReason } from '../util/fallback.js';
import { Dependencies } from '../platform/dependencies.js';
import { Config, hasCustomRefStorage, usesReftable } from '../git/config.js';
import type { Location } from '../git/location.js';
import { readGitOutput } from '../git/run.js';
import { findRefDirectory } from '../git/storage.js';
import { listRefNames } from './files/ref-files.js';
import type { FallbackReasons } from '../repository/repository.js';

const listKeys = (section: string, names: string): string[] =>
  names
    .trim()
    .split(/\s+/)
    .map((name) => `${section}.${name}`);

/** Keys that the addon implements, or that do not affect it. */
const KNOWN_KEYS = new Set([
  ...listKeys(
    'core',
    `
    abbrev attributesfile autocrlf bigfilethreshold eol excludesfile filemode ignorecase precomposeunicode protecthfs
    protectntfs quotepath sparsecheckout symlinks
    alternaterefscommand alternaterefsprefixes askpass bare checkroundtripencoding checkstat commentchar commentstring
    commitgraph compression configlocktimeout createobject deltabasecachelimit editor filesreflocktimeout fscache
    fsmonitor fsmonitorhookversion fsync fsyncmethod fsyncobjectfiles gitproxy hidedotfiles hookspath lockfilepid
    logallrefupdates longpaths loosecompression multipackindex notesref packedgitlimit packedgitwindowsize
    packedrefstimeout pager preloadindex repositoryformatversion safecrlf sharedrepository
    sparsecheckoutcone splitindex sshcommand trustctime unsetenvvars untrackedcache usereplacerefs warnambiguousrefs
    whitespace worktree`,
  ),
  ...listKeys(
    'diff',
    `
    algorithm context indentheuristic interhunkcontext renamelimit renames statgraphwidth statnamewidth suppressblankempty
    colormoved colormovedws compactionheuristic dirstat dstprefix external guitool mnemonicprefix noprefix relative
    srcprefix submodule tool trustexitcode wordregex wserrorhighlight`,
  ),
  ...listKeys(
    'extensions',
    'noop objectformat partialclone preciousobjects refstorage relativeworktrees worktreeconfig',
  ),
]);
const KNOWN_DRIVER_KEY =
  /^diff\..+\.(binary|cachetextconv|command|funcname|textconv|trustexitcode|wordregex|xfuncname)$/s;
const GUARDED_KEY = /^(core|diff|extensions|attr|sparse)\.|^submodule\..+\.ignore$/s;

/** These change how git writes, unless they are disabled. */
const WRITE_KEYS = listKeys('core', 'fsync fsyncobjectfiles safecrlf sharedrepository splitindex');

/** Keys that are supported only with this value. */
const KNOWN_FLAGS = new Map([
  ['core.ignorestat', false],
  ['core.prefersymlinkrefs', false],
  ['diff.autorefreshindex', true],
  ['sparse.expectfilesoutsideofpatterns', false],
]);

function findUnknownKey(config: Config): string | undefined {
  const isKnown = (key: string): boolean =>
    KNOWN_KEYS.has(key) ||
    KNOWN_DRIVER_KEY.test(key) ||
    (KNOWN_FLAGS.has(key) && config.getBoolean(key) === KNOWN_FLAGS.get(key));
  return config.listKeys().find((key) => GUARDED_KEY.test(key) && !isKnown(key));
}

async function hasReplacements(
  call: Call,
  location: Location,
  config: Config,
  dependencies: Dependencies,
): Promise<boolean> {
  if (dependencies.trackStat(join(location.commonDir, 'info/grafts'))) return true;
  const refDirectory = findRefDirectory(location.commonDir);
  if (usesReftable(config)) {
    dependencies.trackText(join(refDirectory, 'reftable/tables.list'));
    return (await readGitOutput(call, location, ['for-each-ref', '--count=1', 'refs/replace/'])) !== '';
  }
  for (const name of ['refs/replace', 'packed-refs']) dependencies.trackStat(join(refDirectory, name));
  return listRefNames(refDirectory, 'refs/replace/').size > 0;
}

/** libgit2 takes a commit's parents from the commit-graph, and so walks past the shallow boundary. */
function findShallowGraphReason({ commonDir }: Location, dependencies: Dependencies): string | undefined {
  const hasInfoFile = (name: string): boolean =>
    dependencies.trackInode(join(commonDir, 'objects/info', name)) !== undefined;
  return ['commit-graph', 'alternates'].some(hasInfoFile)
    ? 'the clone is shallow, and may have a commit-graph'
    : undefined;
}

export async function findFallbackReasons(
  call: Call,
  location: Location,
  config: Config,
  dependencies: Dependencies,
): Promise<FallbackReasons> {
  const replacesObjects = await hasReplacements(call, location, config, dependencies);
  // The content is tracked, since deepening a shallow clone changes its merge bases.
  const isShallow = dependencies.trackText(join(location.commonDir, 'shallow')) !== undefined;
  const key = findUnknownKey(config);
  const common = findFirstReason(
    [process.platform === 'win32', 'the platform is Windows'],
    [
      config.hasKey('extensions.objectformat') && !config.matchesAny('extensions.objectformat', 'sha1'),
      'the object format is not SHA-1',
    ],
    [config.getInteger('core.repositoryformatversion', 0) > 1, 'the repository format is unknown'],
    [key?.startsWith('extensions.'), `${key} is set`],
    [replacesObjects, 'the repository has replace refs or grafts'],
  );
  const engine = findFirstReason(
    [key, `${key} is set`],
    [config.getInteger('diff.context', 3) < 1, 'diff.context is 0'],
    [
      config.hasKey('diff.algorithm') &&
        !config.matchesAny('diff.algorithm', 'default', 'myers', 'patience', 'histogram', 'minimal'),
      'diff.algorithm is unknown',
    ],
    [
      /\bignore\s*=/i.test(dependencies.trackText(join(location.root, '.gitmodules')) ?? ''),
      '.gitmodules has an ignore setting',
    ],
  );
  const repository = findFirstReason(
    [usesReftable(config), 'the refs are in a reftable'],
    [hasCustomRefStorage(config), 'extensions.refStorage names a directory'],
    [config.getBoolean('core.prefersymlinkrefs'), 'core.preferSymlinkRefs is set'],
  );
  const writeKey = WRITE_KEYS.find(
    (name) => config.hasKey(name) && !config.matchesAny(name, 'false', '0', 'umask', 'warn'),
  );
  return {
    writes: writeKey && `${writeKey} is set`,
    engine: common ?? engine,
    repository: common ?? repository ?? (isShallow ? findShallowGraphReason(location, dependencies) : undefined),
    hasPlainRefs: !common && !repository,
    isShallow,
    replacesObjects,
  };
}
