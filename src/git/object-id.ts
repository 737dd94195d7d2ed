// The only module that knows the length of an object id.
import type { Config } from './config.js';

const ID_LENGTHS = { sha1: 40, sha256: 64 };

export type HashAlgorithm = keyof typeof ID_LENGTHS;

export const getHashAlgorithm = (config: Config): HashAlgorithm =>
  config.matchesAny('extensions.objectformat', 'sha256') ? 'sha256' : 'sha1';

export const getHashAlgorithmOfId = (id: string): HashAlgorithm => (id.length === ID_LENGTHS.sha1 ? 'sha1' : 'sha256');

/** In hexadecimal digits. */
export const getIdLength = (algorithm: HashAlgorithm): number => ID_LENGTHS[algorithm];

/** Whether `text` is a full lower-case object id of `algorithm`, or by default of any algorithm. */
export const isObjectId = (text: string, algorithm = getHashAlgorithmOfId(text)): boolean =>
  text.length === ID_LENGTHS[algorithm] && /^[\da-f]+$/.test(text);

/** Whether `id` is the all-zero id, or an abbreviation of it. */
export const isNullId = (id: string): boolean => /^0+$/.test(id);
