// git's whitespace is space, tab, CR and LF, and only LF ends a line. JavaScript's `\s`, `trim()`, `.` and the `m` flag
// also match Unicode spaces and line separators, which are valid in ref names, paths and commit messages.

export function trimGitEnd(text: string): string {
  let end = text.length;
  while (end > 0 && ' \t\r\n'.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}

export const trimGit = (text: string): string => trimGitEnd(text).replace(/^[ \t\r\n]+/, '');

/** For each line that starts with `prefix`, the rest of that line. */
export const findLineValues = (text: string, prefix: string): string[] =>
  text.split('\n').flatMap((line) => (line.startsWith(prefix) ? line.slice(prefix.length) : []));
