// Checks out in a new task the submodules that the main checkout has checked out. Each gets its
// own repository, cloned from the main checkout's, so it needs no network and outlives its source.
import { renameSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { decodePath } from '../../platform/byte-paths.js';
import { withoutSignal } from '../../util/call.js';
import { tryWithFallback } from '../../util/fallback.js';
import { lstatIfExists, readIfExists } from '../../platform/files.js';
import { restrictPaths, restrictRoot, restrictTree } from '../../git/copy-permissions.js';
import { WorkingDirectory, isSafeTreePath } from '../../git/working-directory.js';
import { removeTree } from '../../backends/directory-tree.js';
import { readConfigWithGit } from '../../git/config-loader.js';
import { parseConfig } from '../../git/config-syntax.js';
import { Config } from '../../git/config.js';
import { makeSharedDirectory } from '../../git/state-directory.js';
import { openLocation, openWorkingTreeAt, releaseWorkingTree } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import type { ProjectContext } from '../project/context.js';
import { cloneSubmodule } from './clone-submodule.js';
import { copyFilterKeys } from './filter-keys.js';

/** A working tree under construction: `repository.root` is its temporary path, and `path` its final one. */
interface PendingCheckout {
  repository: Repository;
  path: string;
}

/** The names in `.gitmodules`, by path. */
async function readSubmoduleNames({ call }: ProjectContext, { root }: Repository): Promise<Map<string, string>> {
  const file = join(root, '.gitmodules');
  const entries = await tryWithFallback(
    () => parseConfig(readIfExists(file)?.toString() ?? ''),
    () => readConfigWithGit(call, { root }, ['--file', file], { accept: [128] }),
  );
  const config = new Config(entries);
  return new Map(
    config.listSubsections('submodule', 'path').map((name) => [config.getString(`submodule.${name}.path`) ?? '', name]),
  );
}

async function checkOutAll(
  project: ProjectContext,
  sourceRoot: string,
  checkout: PendingCheckout,
  buildDirectory: string,
): Promise<void> {
  const { call, settings } = project;
  const { root, gitDir: parentGitDir, workTree } = checkout.repository;
  if (!lstatIfExists(join(root, '.gitmodules'))) return;
  const [names, disk] = [await readSubmoduleNames(project, checkout.repository), new WorkingDirectory(root)];
  for (const { path: bytes, id: commit } of await workTree.listGitlinks(call)) {
    const relativePath = decodePath(bytes);
    const name = names.get(relativePath);
    if (
      name === undefined ||
      !isSafeTreePath(name) ||
      !disk.lstatPath(bytes).stat?.isDirectory() ||
      !disk.isEmpty(bytes)
    )
      continue;
    const source = await openWorkingTreeAt(call, join(sourceRoot, relativePath));
    if (!source) continue;
    const [path, gitDir] = [join(checkout.path, relativePath), join(parentGitDir, 'modules', name)];
    if ((await source.history.resolveCommit(call, commit)) === null) {
      const remedy = 'run "git submodule update" there';
      settings.onWarning(`${path} is empty, because ${source.root} lacks its commit; ${remedy}`, 'submodule_empty');
      continue;
    }
    // The files are written to a temporary directory, so that a kill leaves the submodule's directory empty.
    const files = makeSharedDirectory(join(buildDirectory, 'files'), project.config);
    restrictRoot(source.root, files, sourceRoot);
    if (checkout.path === root) restrictRoot(sourceRoot, root);
    restrictPaths(sourceRoot, root, [bytes]);
    await removeTree(call, gitDir);
    await cloneSubmodule(call, source, gitDir, { path, commit, committer: project.identities.committer });
    await copyFilterKeys(call, source, gitDir);
    try {
      const repository = await openLocation(call, { root: files, gitDir, commonDir: gitDir });
      await repository.workTree.checkOut(call, {
        commit,
        indexPath: join(gitDir, 'index'),
        reflinkSource: source.root,
      });
      restrictTree(source.root, files);
      await checkOutAll(project, source.root, { repository, path }, join(buildDirectory, 'nested'));
    } finally {
      releaseWorkingTree(files);
    }
    writeFileSync(join(files, '.git'), `gitdir: ${relative(path, gitDir)}\n`);
    restrictPaths(source.commonDir, gitDir, ['HEAD', 'index', 'objects/info/alternates']);
    restrictPaths(source.root, files, ['.git']);
    renameSync(files, join(root, relativePath));
  }
}

/** `task` must have no changes yet. `buildDirectory` is an unused sibling path of its root. */
export async function checkOutSubmodules(
  project: ProjectContext,
  sourceRoot: string,
  task: Repository,
  buildDirectory: string,
): Promise<void> {
  try {
    await checkOutAll(project, sourceRoot, { repository: task, path: task.root }, buildDirectory);
  } finally {
    if (lstatIfExists(buildDirectory)) await removeTree(withoutSignal(project.call), buildDirectory);
  }
}
