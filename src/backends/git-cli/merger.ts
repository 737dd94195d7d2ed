// Merges with `git merge-tree`. Unless the job `stores`, new objects go to a temporary object directory.
import { join } from 'node:path';
import { decodePath, toBytes } from '../../platform/byte-paths.js';
import type { Call } from '../../util/call.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { formatCommit } from '../../git/commit-text.js';
import { Config } from '../../git/config.js';
import { OWN_IDENTITIES } from '../../git/identity.js';
import type { Location } from '../../git/location.js';
import { type GitObject, makePack, hashObject } from '../../git/pack.js';
import { GitFailedError, type GitOptions } from '../../git/run.js';
import { isGitAtLeast } from '../../git/release.js';
import { getMergeAlgorithm } from '../common/merge-algorithm.js';
import { ChangeSet } from '../../repository/change-set.js';
import { areDisjoint } from '../../repository/overlap.js';
import type { MergeResult, MergeJob, Merger, MergeSide, CommitRange } from '../../repository/merger.js';
import { type PathChange, parseRawChanges } from '../../repository/checkout-backend.js';
import type { WorkTree } from '../../repository/work-tree.js';
import { withObjectDirectory } from './entries.js';
import { parseFields, type GitRunner, createRunner } from './index-commands.js';
import { withMergeAttributes } from './merge-attributes.js';
import { createAlternateObjectDirectory, PLAIN_INDEX_CONFIG } from './scratch.js';
import { RAW_LISTING } from './checkout.js';
import { getHashAlgorithm } from '../../git/object-id.js';

const CONFLICT = 1;
const USAGE_ERROR = 129;

/** For `onto` and `incoming`. */
type Pair = [string, string];

interface MergeTreeResult {
  tree: string;
  paths: string[];
}

const resolveTrees = async (git: GitRunner, treeishes: Pair): Promise<string[]> =>
  (await git(['rev-parse', ...treeishes.map((id) => `${id}^{tree}`)])).output.toString().trim().split('\n');

/** Writes a commit for each side's tree, with parents from which git computes `job.ancestors` as the merge bases. */
async function writeSideCommits(git: GitRunner, hash: string, job: MergeJob, treeishes: Pair): Promise<string[]> {
  const trees = await resolveTrees(git, treeishes);
  const commits = [job.onto, job.incoming].map(({ commit }, index): GitObject => {
    const parents = job.ancestors.length === 1 ? job.ancestors : [commit];
    const text = formatCommit(trees[index] as string, parents, OWN_IDENTITIES, `side ${index + 1} of a merge`);
    return { type: 'commit', content: Buffer.from(text) };
  });
  await git(['unpack-objects', '-q'], { input: makePack(hash, commits).pack });
  return commits.map((commit) => hashObject(hash, commit).toString('hex'));
}

async function writeWorkingTree(
  call: Call,
  workTree: WorkTree,
  head: string,
  objectDirectory: string,
): Promise<string> {
  return (await workTree.takeSnapshot(call, { head, isPartial: false, packDirectory: join(objectDirectory, 'pack') }))
    .working;
}

/** Each message is a count, that many paths, a kind and a text. */
function parseConflictMessages(fields: string[]): string[] {
  const paths: string[] = [];
  for (let index = 0, count; (count = Number(fields[index])) > 0; index += count + 3)
    if (fields[index + count + 1]?.startsWith('CONFLICT')) paths.push(fields[index + 1] as string);
  return paths;
}

async function runMergeTree(git: GitRunner, mergeArgs: string[], env?: GitOptions['env']): Promise<MergeTreeResult> {
  const args = ['merge-tree', '--write-tree', '--name-only', '-z', ...mergeArgs];
  const result = await git(args, { accept: [CONFLICT, USAGE_ERROR], env });
  if (result.status === USAGE_ERROR)
    throw new GitFailedError('this merge needs git 2.38 or later, for "git merge-tree --write-tree"', result.status);
  const [tree, ...fields] = parseFields(result);
  if (tree === undefined) throw new GitFailedError(`git merge-tree: ${result.errors.trim()}`, result.status);
  if (result.status !== CONFLICT) return { tree, paths: [] };
  // A directory that was split by renames is a conflict in no file, and only a message names it.
  const end = fields.indexOf('');
  return { tree, paths: end > 0 ? fields.slice(0, end) : parseConflictMessages(fields.slice(1)) };
}

export class GitMerger implements Merger {
  constructor(
    private readonly location: Location,
    private readonly config: Config,
    private readonly workTree: WorkTree,
  ) {}

  async listCommitted(call: Call, ranges: CommitRange[]): Promise<ChangeSet[]> {
    const input = ranges.map(({ from, to }) => `${to} ${from}\n`).join('');
    const { output } = await this.#createRunner(call)(['diff-tree', '--stdin', '--always', ...RAW_LISTING], { input });
    // Each listing starts with its commit's id.
    const listings = output.toString('latin1').matchAll(/[\da-f]+\0((?::[^\0]*\0[^\0]*\0)*)/gy);
    return Array.from(listings, ([, listing = '']) => new ChangeSet(parseRawChanges(toBytes(listing))));
  }

  async listStaged(call: Call, commit: string): Promise<PathChange[]> {
    const args = ['diff-index', '--cached', '--ita-invisible-in-index', ...RAW_LISTING, commit];
    return parseRawChanges((await this.#createRunner(call)(args)).output);
  }

  listUncommitted(call: Call, head: string): Promise<PathChange[]> {
    return this.#withScratchObjects(call, async (git, objectDirectory) => {
      const tree = await writeWorkingTree(call, this.workTree, head, objectDirectory);
      return parseRawChanges((await git(['diff-tree', ...RAW_LISTING, head, tree])).output);
    });
  }

  merge(call: Call, job: MergeJob): Promise<MergeResult> {
    if (job.stores) return this.#runMerge(call, job, this.#createRunner(call), '');
    return this.#withScratchObjects(call, (git, objectDirectory) => this.#runMerge(call, job, git, objectDirectory));
  }

  async #runMerge(call: Call, job: MergeJob, git: GitRunner, objectDirectory: string): Promise<MergeResult> {
    const { ancestors, onto, incoming, stores } = job;
    const resolveSide = async ({ commit, files }: MergeSide): Promise<string> =>
      files ? writeWorkingTree(call, files.workTree, commit, objectDirectory) : commit;
    const treeishes: Pair = [await resolveSide(onto), await resolveSide(incoming)];
    const hasOneBase = ancestors.length === 1;
    // `--merge-base` exists since git 2.40, and takes trees since 2.45.
    const passesBase = hasOneBase && (await isGitAtLeast(call, 2, 45));
    const needsCommits = !passesBase && (hasOneBase || onto.files || incoming.files);
    const sides = needsCommits ? await writeSideCommits(git, getHashAlgorithm(this.config), job, treeishes) : treeishes;
    const args = [...(passesBase ? [`--merge-base=${ancestors[0]}`] : []), ...sides];
    const isDisjoint = hasOneBase && areDisjoint(onto.changes, incoming.changes);
    const { tree, paths } = await (isDisjoint ? runMergeTree(git, args) : this.#mergeContents(call, job, git, args));

    // git renames the file of a file/directory conflict to `<path>~<side>`, which means nothing to the caller.
    const sideSuffix = new RegExp(`~(${sides.join('|')})(_\\d+)?$`);
    const conflicts = [...new Set(paths.map((path) => path.replace(sideSuffix, '')))].sort().map(decodePath);
    const addsAnything =
      conflicts.length > 0 ||
      (isDisjoint ? incoming.changes.paths.size > 0 : tree !== (await resolveTrees(git, treeishes))[0]);
    return { conflicts, addsAnything, tree: stores ? tree : undefined };
  }

  /** Runs `git merge-tree` with the attributes and the diff algorithm that `git merge` would use. */
  async #mergeContents(call: Call, job: MergeJob, git: GitRunner, args: string[]): Promise<MergeTreeResult> {
    const { location, config } = this;
    // Before 2.43 it has no `-X`, and it ignores `GIT_ATTR_SOURCE` or crashes with it.
    if (!(await isGitAtLeast(call, 2, 43)))
      return withMergeAttributes(git, location, config, job, (wrappedGit) => runMergeTree(wrappedGit, args));
    // Unlike `git merge`, it does not read `diff.algorithm`.
    const algorithm = `-Xdiff-algorithm=${getMergeAlgorithm(config)}`;
    return runMergeTree(git, [algorithm, ...args], { GIT_ATTR_SOURCE: job.attributeSource });
  }

  #createRunner(call: Call): GitRunner {
    return createRunner(call, this.location, PLAIN_INDEX_CONFIG);
  }

  #withScratchObjects<T>(call: Call, callback: (git: GitRunner, objectDirectory: string) => Promise<T>): Promise<T> {
    return withScratchDirectory(async (objectDirectory) => {
      await createAlternateObjectDirectory(
        call,
        this.location.commonDir,
        getHashAlgorithm(this.config),
        objectDirectory,
      );
      return callback(withObjectDirectory(this.#createRunner(call), objectDirectory), objectDirectory);
    });
  }
}
