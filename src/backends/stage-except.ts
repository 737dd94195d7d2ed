// `git add -A` with exclusions, which the addon does not implement.
import { joinFields } from '../platform/byte-paths.js';
import type { Call } from '../util/call.js';
import type { Location } from '../git/location.js';
import type { StageResult } from '../repository/work-tree.js';
import {
  addPaths,
  createIndexRunner,
  writeTree,
  toLiteralPathspec,
  toExcludePathspec,
} from './git-cli/index-commands.js';
import { copyIndex } from './git-cli/scratch.js';

/** Writes an index to `indexPath` in which `excludedPaths` (literal byte paths) are as in HEAD. */
export async function stageAllExcept(
  call: Call,
  location: Location,
  indexPath: string,
  excludedPaths: string[],
): Promise<StageResult> {
  await copyIndex(location, indexPath);
  const git = createIndexRunner(call, location, indexPath);
  const problems = await addPaths(git, ['--all'], ['.', ...excludedPaths.map(toExcludePathspec)]);
  const input = joinFields(excludedPaths.map(toLiteralPathspec));
  await git(['reset', '--quiet', '--pathspec-from-file=-', '--pathspec-file-nul'], { input });
  return { tree: await writeTree(git), problems };
}
