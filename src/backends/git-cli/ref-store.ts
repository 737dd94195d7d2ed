import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { statIfExists } from '../../platform/files.js';
import { FOREIGN_LOCK_TIMEOUT_MS, LockHeldError, withLock } from '../../platform/lock.js';
import { Config, hasCustomRefStorage } from '../../git/config.js';
import { type Identities, toIdentityEnv } from '../../git/identity.js';
import type { Location } from '../../git/location.js';
import { makeStateDirectory } from '../../git/state-directory.js';
import { BRANCH_PREFIX, toShortBranchName } from '../../git/ref-names.js';
import { resolveSymbolicRefFile } from '../../git/ref-text.js';
import { INITIALIZING } from '../../git/linked-worktrees.js';
import { GitFailedError } from '../../git/run.js';
import { queryGit } from './query.js';
import { PSEUDOREFS_IN_REFTABLE, readWorktreeRefFiles, PER_WORKTREE_REF_PREFIXES } from '../files/worktree-refs.js';
import type {
  Head,
  NewWorktree,
  Operation,
  WorktreeRefs,
  ReflogEntry,
  RefStore,
  RefUpdate,
} from '../../repository/ref-store.js';

const LOCK_TIMEOUT_CONFIG = [
  `core.filesRefLockTimeout=${FOREIGN_LOCK_TIMEOUT_MS}`,
  `core.packedRefsTimeout=${FOREIGN_LOCK_TIMEOUT_MS}`,
];

/** The first that exists determines the operation. A rebase that replays a merge also has a `MERGE_HEAD`. */
const OPERATIONS_BY_STATE_FILE: Record<string, Operation> = {
  'rebase-merge': 'rebase',
  'rebase-apply/applying': 'am',
  'rebase-apply': 'rebase',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  sequencer: 'cherry-pick',
  BISECT_LOG: 'bisect',
  MERGE_HEAD: 'merge',
};

const CREATION_MESSAGE = /^(branch: Created from |commit \(initial\):|clone: )/;

/** Uses the git command, except for state that git stores in plain files with every ref storage format. */
export class GitRefStore implements RefStore {
  constructor(private readonly repository: Location & { config: Config }) {}

  async readHead(call: Call): Promise<Head> {
    const [ref, commit] = await Promise.all([this.resolveSymbolicRef(call, 'HEAD'), this.#resolveId(call, 'HEAD')]);
    return { ref, commit };
  }

  async readRefs(call: Call, refs: readonly string[]): Promise<(string | null)[]> {
    const ids = new Map((await this.#listRows(call, refs)).map(([ref, id]) => [ref, id]));
    return refs.map((ref) => ids.get(ref) ?? null);
  }

  async resolveSymbolicRef(call: Call, ref: string): Promise<string | null> {
    const { gitDir, commonDir, config } = this.repository;
    if (ref !== 'HEAD' && !hasCustomRefStorage(config)) return resolveSymbolicRefFile(gitDir, commonDir, ref);
    return queryGit(call, this.repository, ['symbolic-ref', '--quiet', ref], { accept: [1] });
  }

  async listRefs(call: Call, prefix: string): Promise<Map<string, string>> {
    const rows = await this.#listRows(call, [prefix]);
    return new Map(rows.flatMap(([ref = '', id = '', target]) => (target ? [] : [[ref, id] as const])));
  }

  async listRefNames(call: Call, prefix: string): Promise<Set<string>> {
    return new Set((await this.#listRows(call, [prefix])).map(([ref = '']) => ref));
  }

  async readReflog(call: Call, ref: string): Promise<ReflogEntry[]> {
    const style = ['--no-show-signature', '--encoding=UTF-8', '--date=unix', '--format=%H %gd %gs'];
    const args = ['log', '--walk-reflogs', ...style, ref, '--'];
    const lines = (await queryGit(call, this.repository, args, { accept: [128] }))?.split('\n') ?? [];
    const entries = lines.reverse().map((line) => {
      const [to = '', selector = '', ...words] = line.split(' ');
      return { to, time: Number(/(\d+)\}$/.exec(selector)?.[1]), message: words.join(' ') };
    });
    // `git log` prints no old values. git resolves the index past the oldest entry to that entry's old value.
    const hasOlderValue = entries[0] !== undefined && !CREATION_MESSAGE.test(entries[0].message);
    const oldestArgs = ['rev-parse', '--verify', '--quiet', `${ref}@{${entries.length}}`];
    const oldest = hasOlderValue ? await queryGit(call, this.repository, oldestArgs, { accept: [1, 128] }) : null;
    return entries.map((entry, index) => ({ ...entry, from: entries[index - 1]?.to ?? oldest }));
  }

  async updateRef(call: Call, { ref, from, to, message, identities, isHead, isDurable }: RefUpdate): Promise<boolean> {
    const name = isHead ? 'HEAD' : ref;
    // A branch's reflog identifies the task for which it was created.
    const reflog = ref.startsWith(BRANCH_PREFIX) && !isHead ? ['--create-reflog'] : [];
    const change = to === null ? ['-d', name] : [...reflog, name, to];
    // As in git, a write to a symbolic branch moves its target, and a deletion removes only the symbolic ref.
    const dereferences = isHead || (to !== null && ref.startsWith(BRANCH_PREFIX));
    const args = ['update-ref', ...(dereferences ? [] : ['--no-deref']), '-m', message, ...change, from ?? ''];
    const config = [...LOCK_TIMEOUT_CONFIG, ...(isDurable ? ['core.fsync=reference'] : [])];
    try {
      await queryGit(call, this.repository, args, { env: toIdentityEnv(identities), config });
    } catch (error) {
      const hasFailed = error instanceof GitFailedError && error.status !== null;
      if (hasFailed && (await this.#resolveId(call, name)) !== from) return false;
      throw hasFailed && error.message.includes(".lock'") ? new LockHeldError(error.message) : error;
    }
    const section = `branch.${toShortBranchName(ref)}`;
    if (to === null && this.repository.config.listKeys().some((key) => key.startsWith(`${section}.`))) {
      // As with `git branch -D`, a failure to remove the config is ignored.
      await queryGit(call, this.repository, ['config', '--remove-section', section], { accept: [1, 128, 255] });
    }
    return true;
  }

  async setHead(call: Call, refOrCommit: string, identities: Identities): Promise<void> {
    const command = refOrCommit.startsWith('refs/') ? ['symbolic-ref'] : ['update-ref', '--no-deref'];
    const { ref, commit } = await this.readHead(call);
    // `git status` and `git checkout -` parse this message.
    const message = `checkout: moving from ${toShortBranchName(ref ?? commit ?? 'HEAD')} to ${toShortBranchName(refOrCommit)}`;
    const args = [...command, '-m', message, 'HEAD', refOrCommit];
    await queryGit(call, this.repository, args, { env: toIdentityEnv(identities) });
  }

  async writeOrigHead(call: Call, commit: string): Promise<void> {
    await queryGit(call, this.repository, ['update-ref', '--no-deref', 'ORIG_HEAD', commit], {
      config: LOCK_TIMEOUT_CONFIG,
    });
  }

  async readCheckedOutBranch(call: Call, gitDir: string): Promise<string | null> {
    if (!hasCustomRefStorage(this.repository.config))
      return resolveSymbolicRefFile(gitDir, this.repository.commonDir, 'HEAD');
    const directories = { root: this.repository.commonDir, gitDir };
    return queryGit(call, directories, ['symbolic-ref', '--quiet', 'HEAD'], { accept: [1, 128] });
  }

  async readOperation(call: Call): Promise<Operation | null> {
    for (const [name, operation] of Object.entries(OPERATIONS_BY_STATE_FILE)) {
      const isInRefStorage = hasCustomRefStorage(this.repository.config) && PSEUDOREFS_IN_REFTABLE.includes(name);
      if (isInRefStorage ? await this.#resolveId(call, name) : statIfExists(join(this.repository.gitDir, name)))
        return operation;
    }
    return null;
  }

  async readWorktreeRefs(call: Call): Promise<WorktreeRefs> {
    const worktreeRefs = readWorktreeRefFiles(this.repository.gitDir);
    if (!hasCustomRefStorage(this.repository.config)) return worktreeRefs;
    worktreeRefs.reflogs.push(...(await this.readReflog(call, 'HEAD')));
    for (const [ref = '', id = ''] of await this.#listRows(call, PER_WORKTREE_REF_PREFIXES))
      worktreeRefs.refs.set(ref, id);
    for (const name of PSEUDOREFS_IN_REFTABLE) {
      const id = await this.#resolveId(call, name);
      if (id !== null) worktreeRefs.refs.set(name, id);
    }
    return worktreeRefs;
  }

  async registerWorktree(call: Call, { path, ref, identities }: NewWorktree): Promise<void> {
    const env = toIdentityEnv(identities);
    const options = ['--quiet', '--no-checkout', '--lock', `--reason=${INITIALIZING}`];
    // git fails if it reads an administrative directory that another git is still writing.
    await withLock(call, join(makeStateDirectory(this.repository), 'register.lock'), () =>
      queryGit(call, this.repository, ['worktree', 'add', ...options, '--', path, toShortBranchName(ref)], { env }),
    );
    // Leaves the ORIG_HEAD and the reflog entry that git's own checkout would.
    await queryGit(call, { root: path, gitDir: join(path, '.git') }, ['reset', '--soft', '--quiet', 'HEAD', '--'], {
      env,
    });
  }

  #resolveId(call: Call, name: string): Promise<string | null> {
    return queryGit(call, this.repository, ['rev-parse', '--verify', '--quiet', name], { accept: [1] });
  }

  /** The name, id and symbolic target of each ref that equals, or is under, one of `prefixes`. */
  async #listRows(call: Call, prefixes: readonly string[]): Promise<string[][]> {
    const format = '--format=%(refname) %(objectname) %(symref)';
    const listing =
      prefixes.length > 0 ? await queryGit(call, this.repository, ['for-each-ref', format, ...prefixes]) : null;
    return listing?.split('\n').map((line) => line.split(' ')) ?? [];
  }
}
