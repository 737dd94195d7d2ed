// Formats the command's output. Colors and progress bars are used only in a terminal.
import { styleText } from 'node:util';
import { escapeControls, escapeControlsInLines } from '../util/escape.js';
import type { Progress } from '../index.js';
import { getErrorStream, getTerminal, writeOutput } from './output.js';

export type Style = Parameters<typeof styleText>[0];

const BAR_WIDTH = 30;
const CLEAR_LINE = '\r\x1b[K';

/** A container's terminal often has no size. */
export const canRedraw = (stream: NodeJS.WriteStream): boolean =>
  stream.isTTY && stream.rows > 0 && process.env.TERM !== 'dumb';

let hasColors: boolean | undefined;

export function applyStyle(style: Style | undefined, text: string): string {
  hasColors ??= getTerminal()?.hasColors() ?? false;
  return hasColors && style && text ? styleText(style, text) : text;
}

/** `text` must not contain unescaped control characters. */
export const printLine = (text: string): void => writeOutput(`${text}\n`);

/** JSON does not escape DEL and the C1 control characters, some of which a terminal interprets. */
export const printJson = (value: unknown): void =>
  printLine(JSON.stringify(value).replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`));

export function printError(message: string): void {
  getErrorStream().write(`${canRedraw(getErrorStream()) ? CLEAR_LINE : ''}taskdiff: ${escapeControls(message)}\n`);
}

const LINE_STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan' };

/** A pipe gets git's exact bytes, in any encoding, so that the patch applies. */
export function formatPatch(patch: Buffer): Buffer | string {
  if (!getTerminal()) return patch;
  let inHeader = false;
  return escapeControlsInLines(patch.toString().replaceAll('\r\n', '\n')).replace(/[^\n]+/g, (line) => {
    inHeader = line.startsWith('diff --git ') || (inHeader && !line.startsWith('@@'));
    return applyStyle(inHeader ? 'bold' : LINE_STYLES[line.charAt(0)], line);
  });
}

/** A pipe gets the exact bytes, and a terminal gets escaped control characters. */
export const formatFileContent = (content: Buffer): Buffer | string =>
  getTerminal() ? escapeControlsInLines(content.toString().replaceAll('\r\n', '\n')) : content;

export function formatStat(stat: string): string {
  return escapeControlsInLines(stat).replace(
    /(\| +\d+ )(\+*)(-*)$/gm,
    (_, count: string, pluses: string, minuses: string) =>
      count + applyStyle('green', pluses) + applyStyle('red', minuses),
  );
}

export async function withProgressBar<T>(
  callback: (onProgress?: (progress: Progress) => void) => Promise<T>,
): Promise<T> {
  const stderr = getErrorStream();
  if (!canRedraw(stderr)) return callback();
  try {
    return await callback(({ completed, total }) => {
      const bar = '█'.repeat(Math.round((BAR_WIDTH * completed) / (total || 1))).padEnd(BAR_WIDTH, '░');
      // A line that wraps could not be cleared.
      stderr.write(CLEAR_LINE + `${bar} ${completed}/${total} files`.slice(-stderr.columns));
    });
  } finally {
    stderr.write(CLEAR_LINE);
  }
}
