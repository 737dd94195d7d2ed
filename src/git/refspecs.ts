import type { Config } from './config.js';

/** The part of `ref` that the pattern's `*` matches, `''` if a pattern without `*` equals `ref`, else undefined. */
function matchPattern(pattern: string, ref: string): string | undefined {
  const [prefix = '', suffix] = pattern.split('*');
  if (suffix === undefined) return pattern === ref ? '' : undefined;
  const remainder = ref.slice(prefix.length);
  const isMatch = ref.startsWith(prefix) && remainder.endsWith(suffix);
  return isMatch ? remainder.slice(0, remainder.length - suffix.length) : undefined;
}

/** The local ref to which the first matching fetch refspec of `remote` maps the remote's `ref`. It need not exist. */
export function findTrackingRef(config: Config, remote: string, ref: string): string | undefined {
  for (const [key, refspec] of config.entries) {
    if (key !== `remote.${remote}.fetch` || !refspec) continue;
    const [source = '', destination] = refspec.replace(/^\+/, '').split(':');
    const match = matchPattern(source, ref);
    if (destination && match !== undefined) return destination.replace('*', () => match);
  }
  return undefined;
}
