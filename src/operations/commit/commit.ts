// Implements `git commit`. That command is not safe to run concurrently with an agent's: both pass
// their messages through COMMIT_EDITMSG, and may swap them.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Call, withoutSignal } from '../../util/call.js';
import { requireArgument } from '../../util/errors.js';
import { readIfExists, statIfExists, unlinkIfExists } from '../../platform/files.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { hasHook, runHook } from '../../git/hooks.js';
import { type Identities, toIdentityEnv } from '../../git/identity.js';
import { readMergeHeads } from '../../git/merge-heads.js';
import { readGitOutput, GitFailedError, runGit } from '../../git/run.js';
import type { Repository } from '../../repository/repository.js';
import type { Head } from '../../repository/ref-store.js';
import { writeCommit } from './write-commit.js';

export interface StagedCommit {
  head: Head;
  /** The tree of the index. */
  tree: string;
  message: string;
  identities: Identities;
  /** For each hook and for a signer, in milliseconds. */
  timeout?: number;
  /** The protected paths that may be committed. */
  allowPaths?: string[];
  /** `unverified` skips `pre-commit` and `commit-msg`, as git's `--no-verify` does. */
  hooks: 'all' | 'unverified' | 'none';
}

/** The files in the git directory that a commit deletes. */
const MERGE_STATE_FILES = ['MERGE_HEAD', 'MERGE_MSG', 'MERGE_RR', 'SQUASH_MSG', 'AUTO_MERGE'];

/** As git-stripspace(1) describes. */
export function cleanUpMessage({ config }: Repository, message: string): string {
  if (config.matchesAny('commit.cleanup', 'verbatim')) return message.replace(/\n$/, '');
  const comment = config.getString('core.commentstring') ?? config.getString('core.commentchar') ?? '#';
  const isComment = (line: string): boolean =>
    config.matchesAny('commit.cleanup', 'strip') && line.startsWith(comment === 'auto' ? '#' : comment);
  const lines = message.split('\n').filter((line) => !isComment(line));
  const text = lines.map((line) => line.replace(/(?<![ \t\r])[ \t\r]+$/, '')).join('\n');
  return text.replace(/\n{3,}/g, '\n\n').replace(/^\n+|\n+$/g, '');
}

class Committer {
  constructor(
    private readonly call: Call,
    private readonly repository: Repository,
    private readonly commit: StagedCommit,
  ) {}

  async commitChanges(): Promise<string | undefined> {
    const { call, repository } = this;
    const { head, identities } = this.commit;
    const merged = readMergeHeads(repository);
    await this.#runNotificationHook('post-index-change', '0', '0');
    const tree = await this.#runPreCommitHook();
    const message = cleanUpMessage(repository, await this.#prepareMessage());
    requireArgument(
      message !== '',
      `cannot commit in ${repository.root}: the message is empty; check the hooks prepare-commit-msg and commit-msg`,
    );
    const parents = [head.commit ?? [], merged].flat();
    const to = await writeCommit(call, repository, { ...this.commit, tree, parents, message });
    call.signal?.throwIfAborted();
    const kind = head.commit === null ? ' (initial)' : merged.length > 0 ? ' (merge)' : '';
    const entry = `commit${kind}: ${message.split('\n')[0]}`;
    const update = { ref: head.ref ?? 'HEAD', from: head.commit, to, message: entry, identities, isHead: true };
    if (!(await repository.refs.updateRef(call, update))) return undefined;
    await this.#concludeMerge(merged);
    await this.#runNotificationHook('post-commit');
    return to;
  }

  #shouldRunHook(name: string): boolean {
    const { hooks } = this.commit;
    const isEnabled = hooks === 'all' || (hooks === 'unverified' && !['pre-commit', 'commit-msg'].includes(name));
    return isEnabled && hasHook(this.repository, name);
  }

  async #runHook(name: string, ...args: string[]): Promise<void> {
    if (!this.#shouldRunHook(name)) return;
    const { identities, timeout } = this.commit;
    const env = {
      ...toIdentityEnv(identities),
      GIT_INDEX_FILE: join(this.repository.gitDir, 'index'),
      GIT_EDITOR: ':',
    };
    await runHook(this.call, this.repository, name, args, { env, timeout });
  }

  /** For a hook whose failure git ignores. */
  async #runNotificationHook(name: string, ...args: string[]): Promise<void> {
    await this.#runHook(name, ...args).catch((error: unknown) => {
      if (!(error instanceof GitFailedError)) throw error;
    });
  }

  async #runPreCommitHook(): Promise<string> {
    if (!this.#shouldRunHook('pre-commit')) return this.commit.tree;
    await this.#runHook('pre-commit');
    // The hook may have changed the index, as a formatter does.
    return readGitOutput(this.call, this.repository, ['write-tree']);
  }

  async #prepareMessage(): Promise<string> {
    if (!this.#shouldRunHook('prepare-commit-msg') && !this.#shouldRunHook('commit-msg')) return this.commit.message;
    return withScratchDirectory(async (scratch) => {
      const file = join(scratch, 'COMMIT_EDITMSG');
      writeFileSync(file, `${cleanUpMessage(this.repository, this.commit.message)}\n`);
      await this.#runHook('prepare-commit-msg', file, 'message');
      await this.#runHook('commit-msg', file);
      return readIfExists(file)?.toString() ?? '';
    });
  }

  async #concludeMerge(merged: string[]): Promise<void> {
    const { repository } = this;
    if (!MERGE_STATE_FILES.some((name) => statIfExists(join(repository.gitDir, name)))) return;
    // A merge that the agent has started since the commit must keep its state.
    if (readMergeHeads(repository).join() !== merged.join()) return;
    const call = withoutSignal(this.call);
    const options = { env: toIdentityEnv(this.commit.identities), accept: [1, 128] };
    const tryGit = async (...args: string[]): Promise<boolean> =>
      (await runGit(call, repository, args, options)).status === 0;
    await tryGit('rerere');
    const autostash = await repository.history.resolveCommit(call, 'MERGE_AUTOSTASH');
    if (autostash && (await tryGit('stash', 'apply', autostash))) await tryGit('update-ref', '-d', 'MERGE_AUTOSTASH');
    // This moves an autostash that did not apply to the stash list.
    await tryGit('merge', '--quit');
    unlinkIfExists(join(repository.gitDir, 'SQUASH_MSG'));
  }
}

/** Returns the commit's id; undefined, with no ref changed, if HEAD was updated concurrently. */
export const commitStaged = (call: Call, repository: Repository, commit: StagedCommit): Promise<string | undefined> =>
  new Committer(call, repository, commit).commitChanges();
