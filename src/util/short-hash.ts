// Not node:crypto: loading that takes a tenth of a command's run time, and most commands need only this hash.
import { sha1 } from '@noble/hashes/legacy.js';

/** Derives a file name from any text. Stored names depend on it. */
export const computeShortHash = (text: string): string => Buffer.from(sha1(Buffer.from(text))).toString('hex', 0, 6);
