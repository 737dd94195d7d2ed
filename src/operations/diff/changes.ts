// Builds the result of `changes()`.
import type { FileDiff } from '../../repository/differ.js';
import type { Counts } from '../../git/shortstat.js';
import type { DiffBase, RepointedHead } from './diff-base.js';

export interface ChangedFile extends FileDiff {
  /** Present, and true, only if the path has an image's extension. */
  image?: boolean;
}

export interface Changes<File = ChangedFile> {
  files: File[];
  stat: Counts;
  repointedHead?: RepointedHead;
}

export const DEFAULT_PATCH_CAP = 200_000;
const IMAGE_NAME = /\.(png|jpe?g|gif|webp|svg|bmp|ico|avif)$/i;

/** Marks the images, and sums the counts. */
export function summarizeChanges<File extends ChangedFile>(files: File[], diffBase?: DiffBase): Changes<File> {
  const stat = { adds: 0, dels: 0, files: files.length };
  for (const file of files) {
    if (IMAGE_NAME.test(file.path)) file.image = true;
    stat.adds += file.adds;
    stat.dels += file.dels;
  }
  return { files, stat, ...(diffBase?.repointedHead && { repointedHead: diffBase.repointedHead }) };
}
