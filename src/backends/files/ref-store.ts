// The ref operations that need only the files of an ordinary repository, and so no process.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { requireNoFallbackReason, requireSupported } from '../../util/fallback.js';
import { withRepositoryLock } from '../../git/locks.js';
import { Config } from '../../git/config.js';
import { hasHook } from '../../git/hooks.js';
import type { Location } from '../../git/location.js';
import { toShortBranchName } from '../../git/ref-names.js';
import { inheritsSettings, createAdminDirectory } from '../../git/linked-worktrees.js';
import { listRefFiles, listRefNames, readHead, readRef, readReflogFile } from './ref-files.js';
import type { Head, NewWorktree, ReflogEntry, RefStore, RefUpdate } from '../../repository/ref-store.js';
import { formatReflogLine, updateRefFile } from './ref-updates.js';

export class FileRefStore implements Partial<RefStore> {
  constructor(
    private readonly repository: Location & { config: Config },
    private readonly writeFallbackReason: string | undefined,
  ) {}

  readHead(): Promise<Head> {
    return Promise.resolve(readHead(this.repository));
  }

  readRefs(_call: Call, refs: readonly string[]): Promise<(string | null)[]> {
    return Promise.resolve(refs.map((ref) => readRef(this.repository, ref).id));
  }

  resolveSymbolicRef(_call: Call, ref: string): Promise<string | null> {
    const target = readRef(this.repository, ref).ref;
    return Promise.resolve(target === ref ? null : target);
  }

  listRefNames(_call: Call, prefix: string): Promise<Set<string>> {
    return Promise.resolve(listRefNames(this.repository.commonDir, prefix));
  }

  listRefs(_call: Call, prefix: string): Promise<Map<string, string>> {
    return Promise.resolve(listRefFiles(this.repository.commonDir, prefix));
  }

  readReflog(_call: Call, ref: string): Promise<ReflogEntry[]> {
    return Promise.resolve(
      readReflogFile(join(ref === 'HEAD' ? this.repository.gitDir : this.repository.commonDir, 'logs', ref)),
    );
  }

  updateRef(call: Call, update: RefUpdate): Promise<boolean> {
    const section = `branch.${toShortBranchName(update.ref)}.`;
    this.#requirePlainWrites();
    requireSupported(
      [update.ref === 'HEAD', 'HEAD is detached'],
      [
        update.to === null && this.repository.config.listKeys().some((key) => key.startsWith(section)),
        'the branch has config',
      ],
    );
    return updateRefFile(call, this.repository, update);
  }

  writeOrigHead(call: Call, commit: string): Promise<void> {
    this.#requirePlainWrites();
    const path = join(this.repository.gitDir, 'ORIG_HEAD');
    return withRepositoryLock(call, this.repository, `${path}.lock`, (lock) => {
      writeFileSync(`${path}.lock`, `${commit}\n`);
      lock.renameTo(path);
    });
  }

  registerWorktree(_call: Call, { path, ref, commit, identities }: NewWorktree): Promise<void> {
    const { config, commonDir } = this.repository;
    this.#requirePlainWrites();
    requireSupported(
      [inheritsSettings(this.repository), 'the worktree inherits settings'],
      [config.getBoolean('worktree.userelativepaths'), 'worktree.useRelativePaths is set'],
    );
    createAdminDirectory(commonDir, path, {
      HEAD: `ref: ${ref}\n`,
      ORIG_HEAD: `${commit}\n`,
      'logs/HEAD':
        formatReflogLine(null, commit, identities.committer) +
        formatReflogLine(commit, commit, identities.committer, 'reset: moving to HEAD'),
    });
    return Promise.resolve();
  }

  #requirePlainWrites(): void {
    requireNoFallbackReason(this.writeFallbackReason);
    requireSupported(
      [hasHook(this.repository, 'reference-transaction'), 'there is a reference-transaction hook'],
      [!this.repository.config.matchesAny('core.logallrefupdates', 'true'), 'core.logAllRefUpdates is not true'],
      [process.env.GIT_COMMITTER_DATE, 'GIT_COMMITTER_DATE is set'],
    );
  }
}
