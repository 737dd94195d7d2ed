import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { UnsupportedError } from '../util/fallback.js';
import { statIfExists } from '../platform/files.js';

/** The section and the name are in lower case. A key without `=` has the value null. */
export type ConfigEntry = readonly [key: string, value: string | null];

const UNITS: Record<string, number> = { '': 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 };

function parseInteger(value: string | null): number | undefined {
  const [, sign, digits, unit] =
    /^[ \t-\r]*([-+]?)(0x[\da-f]+|0[0-7]*|[1-9]\d*)([kmg]?)$/.exec(value?.toLowerCase() ?? '') ?? [];
  if (digits === undefined) return undefined;
  const magnitude = /^0\d/.test(digits) ? parseInt(digits, 8) : Number(digits);
  return (sign === '-' ? -magnitude : magnitude) * (UNITS[unit ?? ''] ?? 1);
}

export function parseBoolean(value: string | null): boolean | undefined {
  if (value === null || /^(true|yes|on)$/i.test(value)) return true;
  if (/^(false|no|off|)$/i.test(value)) return false;
  const number = parseInteger(value);
  return number === undefined ? undefined : number !== 0;
}

const OPTIONAL_PREFIX = ':(optional)';

export function expandHome(path: string): string {
  if (/^~(\/|$)/.test(path)) return (process.env.HOME ?? homedir()) + path.slice(1);
  if (/^(~|%\(prefix\)|:\(optional\))/.test(path)) throw new UnsupportedError(`only git can expand the path ${path}`);
  return path;
}

/** The effective config of one working tree. The last value of a key takes precedence. */
export class Config {
  readonly #values: Map<string, string | null>;

  constructor(readonly entries: readonly ConfigEntry[]) {
    this.#values = new Map(entries);
  }

  listKeys(): string[] {
    return [...this.#values.keys()];
  }

  hasKey(key: string): boolean {
    return this.#values.has(key);
  }

  getString(key: string): string | undefined {
    return this.#values.get(key) ?? undefined;
  }

  /** A path value, resolved against `base`. A missing optional path counts as unset. May throw `UnsupportedError`. */
  resolvePath(key: string, base: string): string | undefined {
    const value = this.getString(key);
    if (!value?.startsWith(OPTIONAL_PREFIX)) return value === undefined ? undefined : resolve(base, expandHome(value));
    const path = resolve(base, expandHome(value.slice(OPTIONAL_PREFIX.length)));
    return statIfExists(path) && path;
  }

  /** Whether the value is one of `words`, compared case-insensitively as in git. */
  matchesAny(key: string, ...words: string[]): boolean {
    return words.includes(this.getString(key)?.toLowerCase() ?? '\0');
  }

  getBoolean(key: string, fallback = false): boolean {
    return this.#parseValue(key, parseBoolean) ?? fallback;
  }

  getInteger(key: string, fallback: number): number {
    return this.#parseValue(key, parseInteger) ?? fallback;
  }

  /** The entries of `section`, such as `branch.main`, in order. Each has its name in place of its key. */
  listSectionEntries(section: string): ConfigEntry[] {
    return this.entries.flatMap(([key, value]) =>
      key.slice(0, key.lastIndexOf('.')) === section ? [[key.slice(section.length + 1), value] as const] : [],
    );
  }

  /** The subsections in which one of `names` is set, as in `filter.<subsection>.clean`. */
  listSubsections(section: string, ...names: string[]): string[] {
    const pattern = new RegExp(`^${section}\\.(.+)\\.(?:${names.join('|')})$`, 's');
    return [...new Set(this.listKeys().flatMap((key) => pattern.exec(key)?.[1] ?? []))];
  }

  #parseValue<T>(key: string, parse: (value: string | null) => T | undefined): T | undefined {
    const value = this.#values.get(key);
    if (value === undefined) return undefined;
    const parsed = parse(value);
    if (parsed === undefined) throw new Error(`bad config value '${value}' for ${key}`);
    return parsed;
  }
}

/** Whether the refs are anywhere but in files in the git directory. */
export const hasCustomRefStorage = (config: Config): boolean =>
  config.hasKey('extensions.refstorage') && !config.matchesAny('extensions.refstorage', 'files');

export const usesReftable = (config: Config): boolean =>
  hasCustomRefStorage(config) && !config.getString('extensions.refstorage')?.startsWith('files://');
