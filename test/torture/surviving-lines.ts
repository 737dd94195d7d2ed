// Finds the action log's lines in a repository. A git command that fails here throws, because its empty
// output would be reported as lost writes.
import { spawnSync } from 'node:child_process';
import { dirname } from 'node:path';

const matchLoggedLines = (text) => text.match(/owed:[^;]*;/g) ?? [];
const splitLines = (text) => text.split('\n').filter(Boolean);
const readCommandOutput = (cwd, program, ...args) =>
  spawnSync(program, args, { cwd, encoding: 'utf8', maxBuffer: Infinity }).stdout;

/** The new id of each entry, except the null id. `--walk-reflogs` fails for a HEAD whose branch was deleted or renamed. */
const readReflogIds = (repo, path) => (repo.has(path) ? (repo.read(path).match(/(?<=^\w+ )(?!0+ )\w+/gm) ?? []) : []);

/** Searches every object that is reachable from `objectIds`. */
function findLinesInObjects(repo, objectIds, env?) {
  if (objectIds.length === 0) return [];
  const listArgs = ['rev-list', '--objects', '--no-object-names', '--stdin'];
  const input = repo.run(listArgs, { env, input: `${objectIds.join('\n')}\n` });
  return matchLoggedLines(repo.run(['cat-file', '--batch'], { env, input }));
}

export function findLinesInRefs(repo) {
  const tips = splitLines(repo.git('for-each-ref', '--format=%(objectname)'));
  const stashes = repo.git('for-each-ref', 'refs/stash') ? splitLines(repo.git('rev-list', '-g', 'refs/stash')) : [];
  return findLinesInObjects(repo, [...tips, ...stashes]);
}

/**
 * Searches HEAD, its reflog and the index. `GIT_WORK_TREE` overrides a submodule's `core.worktree`, which may not
 * exist. With it, git before 2.55 can reject the argument `HEAD` as both a revision and a file, so ids are passed.
 */
function findLinesInGitDirectory(gitDirectory) {
  const env = { GIT_DIR: gitDirectory.dir, GIT_WORK_TREE: gitDirectory.dir };
  const head = splitLines(gitDirectory.run(['rev-parse', '--verify', '--quiet', 'HEAD'], { env, mayFail: true }));
  const indexEntries = gitDirectory.has('index') ? gitDirectory.run(['ls-files', '--stage'], { env }) : '';
  const stagedBlobs = indexEntries.match(/(?<=^100\d{3} )\w+/gm) ?? [];
  return findLinesInObjects(gitDirectory, [...head, ...readReflogIds(gitDirectory, 'logs/HEAD'), ...stagedBlobs], env);
}

/** A worktree that could not be removed still has its files, its git directory, and its submodule's. */
export function findLinesInWorktrees(main) {
  const grepArgs = ['-rh', '--exclude-dir=.git', 'owed:', '.', '.git/taskdiff/ignored'];
  const findArgs = ['.git/worktrees', '-name', 'HEAD', '-not', '-path', '*/logs/*', '-not', '-path', '*/refs/*'];
  const headFiles = splitLines(readCommandOutput(main.dir, 'find', ...findArgs));
  return [
    ...matchLoggedLines(readCommandOutput(main.dir, 'grep', ...grepArgs)),
    ...headFiles.flatMap((path) => findLinesInGitDirectory(main.at(dirname(path)))),
  ];
}

/** Searches the checkpoints and the recoveries. An earlier release has no store, and keeps those in the refs. */
export function findLinesInSnapshots(main) {
  const env = { GIT_DIR: main.path('.git/taskdiff/snapshots') };
  if (!main.has('.git/taskdiff/snapshots')) return [];
  return findLinesInObjects(main, splitLines(main.run(['for-each-ref', '--format=%(objectname)'], { env })), env);
}
