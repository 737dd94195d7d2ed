// File name handling that is specific to git on macOS.
import type { Config } from '../../git/config.js';

/** Tests set this to run the macOS code path on other systems. */
export const gitBuild = { isForMac: process.platform === 'darwin' };

/** The Unicode blocks in which macOS composes characters. The addon computes Hangul syllables itself. */
const COMPOSED_BLOCKS = [
  [0xc0, 0x1fff],
  [0x3040, 0x30ff],
] as const;

function computeCompositions(): string {
  let triples = '';
  for (const [first, last] of COMPOSED_BLOCKS) {
    for (let code: number = first; code <= last; code++) {
      const composed = String.fromCharCode(code);
      const parts = composed.normalize('NFD');
      if (parts.length < 2) continue;
      const pair = parts.slice(0, -1).normalize() + parts.slice(-1);
      if (pair.length === 2 && pair.normalize() === composed) triples += pair + composed;
    }
  }
  return triples;
}

let compositions: string | undefined;

/** Triples of a character, a combining mark and their composition. Empty if git does not precompose names. */
export const listCompositions = (config: Config): string =>
  gitBuild.isForMac && config.getBoolean('core.precomposeunicode') ? (compositions ??= computeCompositions()) : '';

export const protectsHfs = (config: Config): boolean => config.getBoolean('core.protecthfs', gitBuild.isForMac);
