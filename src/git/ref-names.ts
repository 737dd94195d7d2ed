export const BRANCH_PREFIX = 'refs/heads/';

export const toShortBranchName = (ref: string): string =>
  ref.startsWith(BRANCH_PREFIX) ? ref.slice(BRANCH_PREFIX.length) : ref;

const FORBIDDEN = /[\0- \x7f~^:?*[\\]|\.\.|@\{|\/\/|(^|\/)\.|\.lock(\/|$)|^\/|[/.]$|^@?$/;

/** The rules of git-check-ref-format(1). A lone surrogate has no UTF-8 form, so git would get another name. */
export const isValidRefName = (name: string): boolean => !FORBIDDEN.test(name) && name.isWellFormed();

/** Whether `name` is a valid ref name that resolves identically in every worktree of a repository. */
export const isSharedRefName = (name: string): boolean =>
  isValidRefName(name) &&
  !/^([A-Z_]*HEAD|AUTO_MERGE|MERGE_AUTOSTASH)$|^(refs\/)?(bisect|worktrees?|main-worktree|rewritten)\//.test(name);

/** Whether `name` can only be a ref name, and not a full or abbreviated object id. */
export const isPlainRefName = (name: string): boolean => isSharedRefName(name) && !/(^|-g)[\da-f]{4,}$/i.test(name);

/** The refs that `name` may resolve to, in the order of gitrevisions(7). */
export const listCandidateRefs = (name: string): string[] => [
  ...(name.startsWith('refs/') ? [name] : []),
  ...['refs', 'refs/tags', 'refs/heads', 'refs/remotes'].map((prefix) => `${prefix}/${name}`),
  `refs/remotes/${name}/HEAD`,
];
