// The git commands that are equivalent to the hermetic workspace calls.
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { withGitDiff } from './oracle.js';
import { Repo, makeTemporaryDirectory } from './repo.js';

const HERMETIC_CONFIG = [
  'core.fileMode=true',
  'core.quotePath=false',
  'core.excludesFile=/dev/null',
  'core.attributesFile=/dev/null',
  'gc.auto=0',
  'user.name=n',
  'user.email=e',
];

function createGitRunner(workspace, gitDir, config = []) {
  const options = [...HERMETIC_CONFIG, ...config].flatMap((setting) => ['-c', setting]);
  return (...args) =>
    workspace.run([...options, `--git-dir=${gitDir}`, '--work-tree=.', ...args], {
      env: { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_COUNT: undefined, GIT_CONFIG_PARAMETERS: undefined },
    });
}

function isIgnored(runGit, path) {
  try {
    return runGit('check-ignore', '--no-index', `./${path}`) !== '';
  } catch {
    return false;
  }
}

/** The ignored rule files in each directory that has one of the `tracked` paths or is not ignored itself. */
function listIgnoredRuleFiles(runGit, tracked = runGit('ls-files', '-z').split('\0')) {
  return runGit('ls-files', '-z', '--others', '--ignored', '--exclude-standard')
    .split('\0')
    .filter((path) => /(^|\/)\.git(ignore|attributes)$/.test(path))
    .filter(
      (path) =>
        !path.includes('/') ||
        tracked.some((other) => other.startsWith(`${dirname(path)}/`)) ||
        !isIgnored(runGit, dirname(path)),
    )
    .map((path) => `:(literal)${path}`);
}

/** Unstages each modified file that the baseline's attributes would turn into the baseline's blob. */
function unstageUneditedFiles(workspace, runGit, ref, tracked) {
  const listStagedPaths = (...options) =>
    runGit('diff', '--cached', '--name-only', '--no-renames', '-z', ...options, ref).split('\0');
  const isAttributesFile = (path) => basename(path) === '.gitattributes';
  if (!listStagedPaths().some(isAttributesFile)) return;
  const modified = listStagedPaths('--diff-filter=M').filter((path) => path && !isAttributesFile(path));
  const baselineCopy = new Repo();
  for (const path of tracked.filter(isAttributesFile))
    baselineCopy.write({ [path]: runGit('cat-file', 'blob', `${ref}:${path}`) });
  for (const path of modified) fs.cpSync(workspace.path(path), baselineCopy.path(path), { verbatimSymlinks: true });
  const staged = runGit('write-tree').trim();
  runGit('read-tree', ref);
  const edited = runGit('-C', baselineCopy.dir, 'diff', '--name-only', '-z', ref).split('\0');
  runGit('read-tree', staged);
  for (const path of modified.filter((path) => !edited.includes(path))) runGit('reset', ref, '--', `:(literal)${path}`);
}

function diffSinceBaseline(workspace, runGit, ref) {
  runGit('read-tree', ref);
  const tracked = runGit('ls-files', '-z').split('\0');
  runGit('add', '-A');
  runGit('add', '--force', '--', ...listIgnoredRuleFiles(runGit, tracked));
  unstageUneditedFiles(workspace, runGit, ref, tracked);
  return runGit('diff', '--cached', ref);
}

export function diffInPlaceWithGit(repo, directory, ref) {
  const index = repo.gitPath('index');
  const indexBackup = join(makeTemporaryDirectory(), 'index');
  fs.cpSync(index, indexBackup, { preserveTimestamps: true });
  const ruleFiles = listIgnoredRuleFiles((...args) => repo.run(args));
  if (ruleFiles.length > 0) repo.git('add', '--intent-to-add', '--force', '--', ...ruleFiles);
  try {
    return withGitDiff(repo, ref, (diff) =>
      diff(`--relative=${directory}`, '--no-textconv', '--ignore-submodules=none'),
    );
  } finally {
    if (ruleFiles.length > 0) fs.cpSync(indexBackup, index, { preserveTimestamps: true });
  }
}

export function captureBaselineWithGit(workspace) {
  const runGit = createGitRunner(workspace, makeTemporaryDirectory());
  runGit('init');
  runGit('add', '-A');
  runGit('add', '--force', '--', ...listIgnoredRuleFiles(runGit));
  runGit('commit', '--allow-empty', '-m', 'baseline');
  return {
    tree: runGit('write-tree').trim(),
    diff: () => diffSinceBaseline(workspace, runGit, 'HEAD'),
  };
}

export function diffFastPathWithGit(workspace, ref) {
  const gitDir = makeTemporaryDirectory();
  const config = ['core.autocrlf', 'core.eol'].flatMap((key) =>
    workspace.tryGit('config', key) ? `${key}=${workspace.git('config', key)}` : [],
  );
  const runGit = createGitRunner(workspace, gitDir, config);
  runGit('init', `--object-format=${ref.length === 40 ? 'sha1' : 'sha256'}`);
  fs.writeFileSync(join(gitDir, 'objects/info/alternates'), workspace.gitPath('objects'));
  fs.copyFileSync(workspace.gitPath('info/exclude'), join(gitDir, 'info/exclude'));
  return diffSinceBaseline(workspace, runGit, ref);
}
