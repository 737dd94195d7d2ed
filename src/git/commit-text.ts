import { type Identities, formatSignature } from './identity.js';
import { findLineValues, trimGitEnd } from './text.js';

/** `author` and `message` are decoded, whatever the commit's encoding. */
export interface CommitObject {
  tree: string;
  parents: string[];
  /** The committer date, in seconds since 1970. */
  time: number;
  /** The value of the header, as in `A U Thor <a@example.com> 1700000000 +0100`. */
  author: string;
  message: string;
}

/** Removes absent and duplicate ids. */
export const dedupeParents = (ids: (string | null | undefined)[]): string[] => [
  ...new Set(ids.flatMap((id) => id ?? [])),
];

export function formatCommit(
  tree: string,
  parents: readonly string[],
  identities: Identities,
  message: string,
  now = new Date(),
): string {
  const header = [
    `tree ${tree}`,
    ...parents.map((id) => `parent ${id}`),
    `author ${formatSignature(identities.author, now)}`,
    `committer ${formatSignature(identities.committer, now)}`,
  ];
  return `${header.join('\n')}\n\n${message}\n`;
}

export function parseCommit(text: string): CommitObject {
  const end = text.indexOf('\n\n');
  const header = end < 0 ? text : text.slice(0, end);
  const getHeaderValues = (name: string): string[] => findLineValues(header, `${name} `);
  return {
    tree: getHeaderValues('tree')[0] ?? '',
    parents: getHeaderValues('parent'),
    time: Number(getHeaderValues('committer')[0]?.split(' ').at(-2)),
    author: getHeaderValues('author')[0] ?? '',
    message: text.slice(header.length + 2),
  };
}

export interface Commit {
  commit: string;
  parents: string[];
  subject: string;
  body: string;
  author: { name: string; email: string; date: Date };
}

/** The subject and the body are git's `%s` and `%b`, the latter without its last line break. */
export function describeCommit(commit: string, { parents, author, message }: CommitObject): Commit {
  const [, name = '', email = '', seconds = 0] = /^([^<]*)<([^>]*)>[ \t\r]*(\d+)?/.exec(author) ?? [];
  const lines = message.split('\n');
  const isBlank = (line: string): boolean => trimGitEnd(line) === '';
  const start = Math.max(
    0,
    lines.findIndex((line) => !isBlank(line)),
  );
  const end = [...lines, ''].findIndex((line, i) => i >= start && isBlank(line));
  const bodyStart = lines.findIndex((line, i) => i > end && !isBlank(line));
  return {
    commit,
    parents,
    subject: lines.slice(start, end).map(trimGitEnd).join(' '),
    body: bodyStart < 0 ? '' : trimGitEnd(lines.slice(bodyStart).join('\n')),
    author: { name: trimGitEnd(name), email, date: new Date(Number(seconds) * 1000) },
  };
}
