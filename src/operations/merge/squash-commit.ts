// The message and the author of a squash commit.
import type { Call } from '../../util/call.js';
import { describeCommit } from '../../git/commit-text.js';
import type { Identities } from '../../git/identity.js';
import type { History } from '../../repository/history.js';

const MAX_LISTED_SUBJECTS = 100;
const TRAILER = /^[A-Za-z\d-]+[ \t]*:[ \t]/;

/** The trailers in the last paragraph of `message`, by the rules of git-interpret-trailers(1). */
function parseTrailers(message: string): string[] {
  const paragraphs = message.replace(/\n+$/, '').split(/\n[ \t]*\n+/);
  const lines = paragraphs.length > 1 ? (paragraphs.at(-1) as string).split(/\n(?![ \t])/) : [];
  const trailers = lines.filter((line) => TRAILER.test(line));
  const hasSignOff = trailers.some((line) => line.startsWith('Signed-off-by: '));
  return trailers.length === lines.length || (hasSignOff && trailers.length * 4 >= lines.length) ? trailers : [];
}

function appendTrailers(message: string, trailers: string[]): string {
  const existing = parseTrailers(message);
  const seen = new Set(existing.map((line) => line.toLowerCase()));
  const added = trailers.filter((line) => !seen.has(line.toLowerCase()) && seen.add(line.toLowerCase()));
  if (added.length === 0) return message;
  return `${message.replace(/\n+$/, '')}${existing.length > 0 ? '\n' : '\n\n'}${added.join('\n')}`;
}

/**
 * `commitIds` are the task's, newest first. Without a `message`, a single commit keeps its own, and several are
 * listed under `taskId`. A single author stays the author; several are each credited in a trailer.
 */
export async function describeSquash(
  call: Call,
  history: History,
  {
    commitIds,
    taskId,
    message,
    identities,
  }: { commitIds: string[]; taskId: string; message?: string; identities: Identities },
): Promise<{ message: string; identities: Identities }> {
  const commits = (await history.readCommits(call, commitIds)).filter(({ parents }) => parents.length < 2).reverse();
  const authors = commits.map((commit) => describeCommit('', commit).author);
  const credits = new Map(
    authors.map(({ name, email }) => [email.toLowerCase(), `Co-authored-by: ${name} <${email}>`]),
  );
  const subjects = new Set(commits.slice(-MAX_LISTED_SUBJECTS).map((commit) => `* ${commit.message.split('\n')[0]}`));
  const defaultMessage = commits.length === 1 ? (commits[0]?.message as string) : [taskId, '', ...subjects].join('\n');
  const trailers = [
    ...commits.flatMap((commit) => parseTrailers(commit.message)),
    ...(credits.size > 1 ? credits.values() : []),
  ];
  const author = credits.size === 1 && authors[0]?.name ? authors[0] : identities.author;
  return { message: appendTrailers(message ?? defaultMessage, trailers), identities: { ...identities, author } };
}
