// Searches `packed-refs`, whose lines are an id, a space and a name. A line that starts with `^`
// belongs to the one before it.
import { join } from 'node:path';
import { UnsupportedError } from '../../util/fallback.js';
import { Dependencies } from '../../platform/dependencies.js';
import { readIfExists } from '../../platform/files.js';
import { GlobalCache } from '../../util/lru-cache.js';

const [NEWLINE, SPACE, CARET] = [0x0a, 0x20, 0x5e];

const packedRefsCache = new GlobalCache<{ lines: Buffer; dependencies: Dependencies }>(4);

/** Removes the header, and sorts by ref name. */
function sortLines(file: Buffer): Buffer {
  if (file.length > 0 && file.at(-1) !== NEWLINE) throw new UnsupportedError('packed-refs is truncated');
  const headerEnd = file.indexOf(NEWLINE) + 1;
  if (/^#.* sorted\s/.test(file.toString('latin1', 0, headerEnd))) return file.subarray(headerEnd);
  const getName = (line: string): string => line.slice(line.indexOf(' '));
  const lines = file.toString('latin1').match(/^[\da-f]+ .*\n/gm) ?? [];
  return Buffer.from(lines.sort((a, b) => (getName(a) < getName(b) ? -1 : 1)).join(''), 'latin1');
}

function loadLines(path: string): Buffer {
  const cached = packedRefsCache.get(path);
  if (cached?.dependencies.isUnchanged()) return cached.lines;
  const dependencies = new Dependencies();
  dependencies.trackStat(path);
  return packedRefsCache.set(path, { lines: sortLines(readIfExists(path) ?? Buffer.of()), dependencies }).lines;
}

/** The record that contains the byte at `position`. */
function parseRecordAt(lines: Buffer, position: number): { id: Buffer; name: Buffer; start: number; end: number } {
  const findLineStart = (offset: number): number => (offset <= 0 ? 0 : lines.lastIndexOf(NEWLINE, offset - 1) + 1);
  let start = findLineStart(position);
  if (lines[start] === CARET) start = findLineStart(start - 1);
  const [space, newline] = [lines.indexOf(SPACE, start), lines.indexOf(NEWLINE, start)];
  const end = (lines[newline + 1] === CARET ? lines.indexOf(NEWLINE, newline + 1) : newline) + 1;
  if (space < 0 || space > newline || end <= position) throw new UnsupportedError('packed-refs is corrupt');
  return { id: lines.subarray(start, space), name: lines.subarray(space + 1, newline), start, end };
}

/** The current content of the file without `ref`; undefined if it does not contain `ref`. */
export function readPackedRefsWithout(commonDir: string, ref: string): Buffer | undefined {
  const file = readIfExists(join(commonDir, 'packed-refs'));
  const name = file?.indexOf(` ${ref}\n`) ?? -1;
  if (!file || name < 0) return undefined;
  const { start, end } = parseRecordAt(file, name);
  return Buffer.concat([file.subarray(0, start), file.subarray(end)]);
}

/** The refs whose names start with `prefix`, in order. */
export function* iteratePackedRefs(
  commonDir: string,
  prefix: string,
): Generator<{ ref: string; id: string }, undefined> {
  const lines = loadLines(join(commonDir, 'packed-refs'));
  const prefixBytes = Buffer.from(prefix);
  let low = 0;
  for (let high = lines.length; low < high;) {
    const { name, start, end } = parseRecordAt(lines, Math.floor((low + high) / 2));
    if (name.compare(prefixBytes) < 0) low = end;
    else high = start;
  }
  while (low < lines.length) {
    const { id, name, end } = parseRecordAt(lines, low);
    if (!name.subarray(0, prefixBytes.length).equals(prefixBytes)) return;
    yield { ref: name.toString(), id: id.toString() };
    low = end;
  }
}

export function findPackedRef(commonDir: string, ref: string): string | undefined {
  const first = iteratePackedRefs(commonDir, ref).next().value;
  return first?.ref === ref ? first.id : undefined;
}
