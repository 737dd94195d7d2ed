export interface Counts {
  adds: number;
  dels: number;
  files: number;
}

/** Reads the line that `git diff --shortstat` prints. A part that is absent counts as 0. */
export function readShortstat(text: string): Counts {
  const parseCount = (label: string): number => Number(new RegExp(`(?<!\\d)(\\d+) ${label}`).exec(text)?.[1] ?? 0);
  return {
    adds: parseCount('insertions?\\(\\+\\)'),
    dels: parseCount('deletions?\\(-\\)'),
    files: parseCount('files? changed'),
  };
}
