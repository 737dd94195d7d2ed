import type { Location } from './location.js';
import { readLeadingIds } from './ref-text.js';

/** The commits that are being merged into HEAD. git stores them in a file with every ref storage format. */
export const readMergeHeads = ({ gitDir }: Location): string[] => readLeadingIds(`${gitDir}/MERGE_HEAD`);
