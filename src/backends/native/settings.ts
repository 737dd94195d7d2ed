import { join, resolve } from 'node:path';
import type { Call } from '../../util/call.js';
import { UnsupportedError } from '../../util/fallback.js';
import { Dependencies } from '../../platform/dependencies.js';
import { Config, expandHome } from '../../git/config.js';
import { getHashAlgorithm, getIdLength } from '../../git/object-id.js';
import type { Location } from '../../git/location.js';
import { findSystemAttributeFiles, getXdgConfigPaths } from '../../git/system-files.js';
import { listCompositions, protectsHfs } from './mac-names.js';

/** The config values that the addon needs. It matches the addon's settings.h. */
export interface EngineSettings {
  root: string;
  indexPath: string;
  objectsPath: string;
  /** Rule files outside the tree, lowest precedence first. */
  ignoreFiles: string[];
  lowPriorityAttributeFiles: string[];
  highPriorityAttributeFiles: string[];
  /** If true, no index and no object is trusted, and a path that git would not add is an error. */
  hermetic: boolean;
  /** A root-relative directory that is not scanned. Empty for none, like the next. */
  excludedPath: string;
  statDataDirectory: string;
  /** More ignore rules, with one character per byte. They take precedence over `ignoreFiles`. */
  ignoreText: string;

  fileMode: boolean;
  symlinks: boolean;
  protectNtfs: boolean;
  protectHfs: boolean;
  ignoreCase: boolean;
  /** How listed names are precomposed. See `listCompositions`. */
  compositions: string;
  sparse: boolean;
  /** Whether a file without a `text` attribute is treated as `text=auto`. */
  convertByDefault: boolean;
  /** Whether text without an `eol` attribute is checked out with CRLF. */
  crlfByDefault: boolean;
  /** The filter drivers that config defines. git ignores an attribute that names any other. */
  filters: string[];
  /** For a new index. */
  indexVersion: number;

  /** The diff drivers that have any config key. */
  configuredDrivers: string[];
  binaryDrivers: string[];
  textDrivers: string[];
  textconvDrivers: string[];
  customHeaderDrivers: string[];
  algorithm: string;
  indentHeuristic: boolean;
  quotePath: boolean;
  suppressBlankEmpty: boolean;
  context: number;
  interHunkContext: number;
  /** For these four, 0 means git's default, or no limit. */
  abbreviation: number;
  renameLimit: number;
  statNameWidth: number;
  statGraphWidth: number;
  bigFileThreshold: number;
}

const MAX_COUNT = 2 ** 30;

function getAbbreviation(config: Config): number {
  if (!config.hasKey('core.abbrev') || config.matchesAny('core.abbrev', 'auto')) return 0;
  const digits = config.matchesAny('core.abbrev', 'no', 'false', 'off', '')
    ? getIdLength(getHashAlgorithm(config))
    : config.getInteger('core.abbrev', 0);
  if (digits < 4) throw new UnsupportedError('core.abbrev is out of range');
  return digits;
}

function getCount(config: Config, key: string, fallback: number): number {
  const value = config.getInteger(key, fallback);
  if (value < 0 || value > MAX_COUNT) throw new UnsupportedError(`${key} is out of range`);
  return value;
}

type DiffSettings = Omit<EngineSettings, 'root' | `${string}Files` | 'indexPath' | 'objectsPath'>;

/** The settings that do not depend on the repository's location. */
export function createDiffSettings(config: Config): DiffSettings {
  const convertsInput = config.matchesAny('core.autocrlf', 'input');
  const autocrlf = !convertsInput && config.getBoolean('core.autocrlf');
  const driversWithBinaryKey = config
    .listSubsections('diff', 'binary')
    .filter((driver) => !config.matchesAny(`diff.${driver}.binary`, 'auto'));
  return {
    hermetic: false,
    excludedPath: '',
    statDataDirectory: '',
    ignoreText: '',
    fileMode: config.getBoolean('core.filemode', true),
    symlinks: config.getBoolean('core.symlinks', true),
    protectNtfs: config.getBoolean('core.protectntfs', true),
    protectHfs: protectsHfs(config),
    ignoreCase: config.getBoolean('core.ignorecase'),
    compositions: listCompositions(config),
    sparse: config.getBoolean('core.sparsecheckout'),
    convertByDefault: autocrlf || convertsInput,
    crlfByDefault: autocrlf || (!convertsInput && config.matchesAny('core.eol', 'crlf')),
    filters: config.listSubsections('filter', 'clean', 'smudge', 'process', 'required'),
    indexVersion: config.getInteger('index.version', config.getBoolean('feature.manyfiles') ? 4 : 2),
    configuredDrivers: config.listSubsections('diff', '[^.]+'),
    binaryDrivers: driversWithBinaryKey.filter((driver) => config.getBoolean(`diff.${driver}.binary`)),
    textDrivers: driversWithBinaryKey.filter((driver) => !config.getBoolean(`diff.${driver}.binary`)),
    textconvDrivers: config.listSubsections('diff', 'textconv'),
    customHeaderDrivers: config.listSubsections('diff', 'funcname', 'xfuncname'),
    algorithm: config.getString('diff.algorithm')?.toLowerCase() ?? 'myers',
    indentHeuristic: config.getBoolean('diff.indentheuristic', true),
    quotePath: config.getBoolean('core.quotepath', true),
    suppressBlankEmpty: config.getBoolean('diff.suppressblankempty'),
    context: getCount(config, 'diff.context', 3),
    interHunkContext: getCount(config, 'diff.interhunkcontext', 0),
    abbreviation: getAbbreviation(config),
    renameLimit: getCount(config, 'diff.renamelimit', 1000),
    statNameWidth: getCount(config, 'diff.statnamewidth', 0),
    statGraphWidth: getCount(config, 'diff.statgraphwidth', 0),
    bigFileThreshold: config.getInteger('core.bigfilethreshold', 512 * 1024 * 1024),
  };
}

export async function loadEngineSettings(
  call: Call,
  location: Location,
  config: Config,
  dependencies: Dependencies,
): Promise<EngineSettings> {
  const resolveRuleFiles = (key: string, name: string): string[] => {
    const path = config.getString(key);
    return path === undefined ? getXdgConfigPaths(name, dependencies) : [resolve(location.root, expandHome(path))];
  };
  return {
    root: location.root,
    indexPath: join(location.gitDir, 'index'),
    objectsPath: join(location.commonDir, 'objects'),
    ignoreFiles: [...resolveRuleFiles('core.excludesfile', 'ignore'), join(location.commonDir, 'info/exclude')],
    lowPriorityAttributeFiles: [
      ...(await findSystemAttributeFiles(call, dependencies)),
      ...resolveRuleFiles('core.attributesfile', 'attributes'),
    ],
    highPriorityAttributeFiles: [join(location.commonDir, 'info/attributes')],
    ...createDiffSettings(config),
  };
}
