import { generateLines } from './repo.js';
import { writeAddAllTree } from './tasks.js';

export const FILES = {
  'a.txt': generateLines(30, 'a'),
  'b.txt': generateLines(30, 'b'),
  'src/c.txt': generateLines(30, 'c'),
  '.gitignore': '*.log\n',
};

/** Replaces one line of a file. */
export const editLine = (repo, path, line, text = `edited in ${repo.dir}`) =>
  repo.write({
    [path]: repo
      .read(path)
      .split('\n')
      .with(line - 1, text)
      .join('\n'),
  });

export const commitWorkingFiles = (repo) => repo.git('commit-tree', '-p', 'HEAD', '-m', 'files', writeAddAllTree(repo));

/** Returns the result of `git merge-tree`, without the `~<commit>` suffix that git appends to a relocated path. */
export function mergeByGit(repo, ours, theirs) {
  const output = repo.run(['merge-tree', '--write-tree', '--name-only', '-z', ours, theirs], { mayFail: true });
  const [tree, ...rest] = output.split('\0');
  const paths = rest.slice(0, rest.indexOf('')).map((path) => path.replace(/~[\da-f]{40}(_\d+)?$/, ''));
  return { tree, paths: [...new Set(paths)].sort(), isClean: !output.includes('CONFLICT') };
}

/** Returns the checkout's HEAD, index entries, status and unstaged diff. */
export const readCheckoutState = (repo) => ({
  head: repo.id(),
  staged: repo.git('ls-files', '--stage'),
  status: repo.git('status', '--porcelain', '--ignored'),
  edits: repo.git('diff'),
});
