// `listIncluded` on the git command. Paths are byte paths.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { joinFields, toBytes } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import type { Location } from '../../git/location.js';
import { runGit } from '../../git/run.js';
import { WorkingDirectory } from '../../git/working-directory.js';
import { parseFields, createRunner } from './index-commands.js';

/** For each path that git ignores in the working tree, the file that has the deciding rule. */
async function findIgnoredPaths(call: Call, root: string, paths: string[]): Promise<Map<string, string>> {
  // A leading `./` keeps a name that starts with a colon from being read as a pathspec's magic.
  const options = { input: joinFields(paths.map((path) => `./${path}`)), accept: [1] };
  const fields = parseFields(
    await runGit(call, { root }, ['check-ignore', '--no-index', '-v', '-z', '--stdin'], options),
  );
  const sources = new Map<string, string>();
  for (let index = 0; index < fields.length; index += 4) {
    const [source = '', , pattern = '', path = ''] = fields.slice(index, index + 4);
    if (!pattern.startsWith('!')) sources.set(path.slice(2), source);
  }
  return sources;
}

export function listIncludedByGit(call: Call, location: Location, rules: string, target: string): Promise<string[]> {
  return withScratchDirectory(async (scratch) => {
    writeFileSync(join(scratch, 'rules'), toBytes(rules));
    const git = createRunner(call, location);
    const listed = await git(['ls-files', '-z', '--others', '--ignored', `--exclude-from=${join(scratch, 'rules')}`]);
    const [disk, directories] = [new WorkingDirectory(target), new Set<string>()];
    // git lists a nested repository with a trailing slash, and fails on a path beyond a symlink.
    const paths = parseFields(listed).filter((path) => !/(^|\/)\.taskdiff-/.test(path));
    const repositories = paths.filter((path) => path.endsWith('/'));
    const matching = paths.filter(
      (path) => !path.endsWith('/') && disk.lstatPath(path, directories).blockedBy === undefined,
    );
    if (matching.length === 0) return repositories;
    const [ignoredInSource, ignoredInTarget] = await Promise.all([
      findIgnoredPaths(call, location.root, matching),
      findIgnoredPaths(call, target, matching),
    ]);
    // A directory that ignores itself, as husky's does, is also ignored in `target` once its ignore file is copied.
    const isCopied = (rulesFile: string): boolean => ignoredInSource.has(rulesFile) && !disk.lstatPath(rulesFile).stat;
    return [...ignoredInSource]
      .filter(([path, rulesFile]) => ignoredInTarget.has(path) || isCopied(rulesFile))
      .map(([path]) => path)
      .concat(repositories);
  });
}
