import { join } from 'node:path';
import type { Call } from '../util/call.js';
import { withScratchDirectory } from '../platform/scratch.js';
import type { Location } from '../git/location.js';
import type { Entry } from '../repository/entry.js';
import { setEntries } from './git-cli/entries.js';
import { createIndexRunner, writeTree } from './git-cli/index-commands.js';
import { PLAIN_INDEX_CONFIG } from './git-cli/scratch.js';

/** Stores the tree of `commit` with `edits` applied, and returns its id. A mode of `0` deletes a path. */
export const writeEditedTree = (call: Call, location: Location, commit: string, edits: Entry[]): Promise<string> =>
  withScratchDirectory(async (directory) => {
    const git = createIndexRunner(call, location, join(directory, 'index'), PLAIN_INDEX_CONFIG);
    await git(['read-tree', '--no-sparse-checkout', commit]);
    await setEntries(git, edits);
    return writeTree(git);
  });
