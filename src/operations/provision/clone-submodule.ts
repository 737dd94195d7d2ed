// Creates a submodule's repository from another checkout's, with hard links to its objects and without the network.
import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { copyFiles } from '../../backends/copy-files.js';
import { restrictPaths, restrictRoot } from '../../git/copy-permissions.js';
import { formatSignature, type Identities } from '../../git/identity.js';
import { makeSharedDirectory } from '../../git/state-directory.js';
import { encodePath } from '../../platform/byte-paths.js';
import { listFilesRecursively, readIfExists } from '../../platform/files.js';
import type { Repository } from '../../repository/repository.js';
import type { Call } from '../../util/call.js';

/** Each further pass means that a gc repacked the source during the previous one. */
const MAX_PASSES = 5;
/** A ref with this prefix marks a commit that another checkout has too, so a removal need not save it. */
const SHARED_REF_PREFIX = 'refs/remotes/taskdiff/';

/** The working tree that a clone is about to get. */
interface PlannedCheckout {
  path: string;
  commit: string;
  committer: Identities['committer'];
}

async function linkObjects(call: Call, source: Repository, gitDir: string): Promise<void> {
  const from = source.commonDir;
  const isPermanent = (path: string): boolean =>
    !/^objects\/(info\/|tmp_|taskdiff-)|\/\.?tmp[_-]|\.keep$|multi-pack-index/.test(path);
  const shared = new Set<string>();
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const listed = [...listFilesRecursively(from, 'objects'), ...listFilesRecursively(from, 'lfs/objects')];
    const paths = listed.filter((path) => isPermanent(path) && !shared.has(path));
    if (paths.length === 0) break;
    await copyFiles(call, { from, to: gitDir, paths, sharesInodes: true });
    for (const path of paths) shared.add(path);
  }
  const alternates = readIfExists(join(from, 'objects/info/alternates'))?.toString();
  const absolute = alternates?.replace(/(?<![^\n])(?=[^/#"\n])/g, () => `${join(from, 'objects')}/`);
  if (absolute)
    writeFileSync(join(makeSharedDirectory(join(gitDir, 'objects/info'), source.config), 'alternates'), absolute);
}

/** Copies the config, the remote-tracking branches and the tags of `source`. Without `checkout`, HEAD is unborn. */
export async function cloneSubmodule(
  call: Call,
  source: Repository,
  gitDir: string,
  checkout?: PlannedCheckout,
): Promise<void> {
  // The files are created empty, so that they have their permissions before they have content.
  const [directories, files] = [
    ['objects/pack', 'refs/heads', 'logs'],
    ['config', 'packed-refs', 'logs/HEAD'],
  ];
  for (const directory of directories) makeSharedDirectory(join(gitDir, directory), source.config);
  restrictRoot(source.commonDir, gitDir);
  for (const file of files) writeFileSync(join(gitDir, file), '');
  restrictPaths(source.commonDir, gitDir, [...directories, ...files]);
  // The refs are read first, so that each has its objects.
  const refs = new Map([
    ...(await source.refs.listRefs(call, 'refs/remotes/')),
    ...(await source.refs.listRefs(call, 'refs/tags/')),
  ]);
  await copyFiles(call, { from: source.commonDir, to: gitDir, paths: ['shallow', 'info/exclude', 'info/attributes'] });
  await linkObjects(call, source, gitDir);
  const sourceConfig = readIfExists(join(source.commonDir, 'config'))?.toString('latin1') ?? '';
  let config = sourceConfig.replace(/^\s*(worktree|refstorage)\s*=.*\n?/gim, '');
  for (const ref of refs.keys()) if (ref.startsWith(SHARED_REF_PREFIX)) refs.delete(ref);
  if (checkout) {
    const { path, commit, committer } = checkout;
    config += `\n[core]\n\tworktree = ${encodePath(JSON.stringify(relative(gitDir, path)))}\n`;
    refs.set(`${SHARED_REF_PREFIX}checkout`, commit);
    const reflogEntry = `${'0'.repeat(commit.length)} ${commit} ${formatSignature(committer)}\tclone: from the main checkout\n`;
    writeFileSync(join(gitDir, 'logs/HEAD'), reflogEntry);
  }
  writeFileSync(join(gitDir, 'config'), config, 'latin1');
  writeFileSync(join(gitDir, 'packed-refs'), [...refs].map(([ref, id]) => `${id} ${ref}\n`).join(''));
  // HEAD is written last, because it makes the directory a repository.
  writeFileSync(join(gitDir, 'HEAD'), `${checkout?.commit ?? 'ref: refs/heads/main'}\n`);
}
