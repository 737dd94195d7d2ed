import { hash } from 'node:crypto';

/**
 * The version of a change. `listing` has `:<old mode> <new mode> <old id> <new id>\0<path>\0` for each changed path, in
 * byte order, with unpadded octal modes. The addon's `rawListing` has this format.
 */
export const hashRawListing = (listing: Buffer): string => hash('sha256', listing);
