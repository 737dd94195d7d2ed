// Commits in an encoding other than UTF-8. git does every conversion, because TextDecoder cannot encode, and its
// labels and tables differ from those of iconv: it reads ISO-8859-1 as windows-1252, and does not know CP932.
import { isUtf8 } from 'node:buffer';
import type { Call } from '../util/call.js';
import { requireSupported } from '../util/fallback.js';
import { withScratchDirectory } from '../platform/scratch.js';
import { type CommitObject, formatCommit, parseCommit } from './commit-text.js';
import { OWN_IDENTITIES } from './identity.js';
import { readGitOutput, type GitDirectories, runGit } from './run.js';
import { findLineValues } from './text.js';

const UTF8_SEQUENCE = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}/g;

export const isUtf8Encoding = (encoding: string): boolean => /^utf-?8$/i.test(encoding);

/** Control characters do not count, since ISO-2022 consists of ASCII and escape sequences. */
export const isPrintableAscii = (text: string): boolean => !/[^\t\n\r -~]/.test(text);

/** Decodes UTF-8. A byte outside a valid sequence is read as Latin-1, as git does when it writes a commit. */
export function decodeUtf8OrLatin1(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString('latin1').replace(UTF8_SEQUENCE, (sequence) => {
    const candidate = Buffer.from(sequence, 'latin1');
    return isUtf8(candidate) ? candidate.toString() : sequence;
  });
}

/** Whether the commit object `text` depends on an `encoding` header other than UTF-8. */
export function needsConversion(text: string): boolean {
  if (!text.includes('\nencoding ')) return false;
  const [encoding = 'UTF-8'] = findLineValues(text.split('\n\n', 1)[0] ?? '', 'encoding ');
  return !isUtf8Encoding(encoding) && !isPrintableAscii(text);
}

/** Parses a commit object that was decoded as UTF-8. Throws `UnsupportedError` if that decoding was wrong or lossy. */
export function parseUtf8Commit(text: string): CommitObject {
  requireSupported([text.includes('\uFFFD') || needsConversion(text), 'a commit is not in UTF-8']);
  return parseCommit(text);
}

/** `text` in `encoding`; undefined if that encoding is unknown, or cannot represent `text` exactly. */
export function encodeText(
  call: Call,
  location: GitDirectories,
  tree: string,
  text: string,
  encoding: string,
): Promise<Buffer | undefined> {
  return withScratchDirectory(async (objectDirectory) => {
    const env = { GIT_OBJECT_DIRECTORY: objectDirectory };
    const header = formatCommit(tree, [], OWN_IDENTITIES, '').trimEnd();
    // git converts only commit messages, and prints one unchanged if the conversion fails.
    const convertBytes = async (bytes: Buffer, from: string, to: string): Promise<Buffer> => {
      const input = Buffer.concat([Buffer.from(`${header}\nencoding ${from}\n\n`), bytes]);
      const id = await readGitOutput(call, location, ['hash-object', '-t', 'commit', '-w', '--stdin'], { env, input });
      const args = ['rev-list', '--no-commit-header', `--encoding=${to}`, '--format=%B', id, '--'];
      return (await runGit(call, location, args, { env })).output.subarray(0, -1);
    };
    const original = Buffer.from(text);
    const encoded = await convertBytes(original, 'UTF-8', encoding);
    if (encoded.equals(original)) return undefined;
    return (await convertBytes(encoded, encoding, 'UTF-8')).equals(original) ? encoded : undefined;
  });
}
