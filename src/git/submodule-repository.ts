// A submodule's git directory, which need not be checked out. Nothing here uses the network.
import { splitFields } from '../platform/byte-paths.js';
import type { Call } from '../util/call.js';
import { readConfigWithGit } from './config-loader.js';
import { Config } from './config.js';
import { isGitDirectory } from './location.js';
import { type GitOptions, type GitResult, runGit } from './run.js';

const LOCAL_ONLY = { GIT_ALLOW_PROTOCOL: 'file', GIT_NO_LAZY_FETCH: '1' };

export interface SubmoduleEntry {
  name: string;
  url?: string;
}

/** The entries of the `.gitmodules` file in `commit`, by path. An invalid file has none. */
export async function readGitmodules(
  call: Call,
  { gitDir, commonDir }: { gitDir: string; commonDir?: string },
  commit: string,
): Promise<Map<string, SubmoduleEntry>> {
  const scope = ['--no-includes', `--blob=${commit}:.gitmodules`];
  const config = new Config(
    await readConfigWithGit(call, { root: gitDir, gitDir, commonDir }, scope, { accept: [1, 128] }),
  );
  return new Map(
    config
      .listSubsections('submodule', 'path')
      .map((name) => [
        config.getString(`submodule.${name}.path`) ?? '',
        { name, url: config.getString(`submodule.${name}.url`) },
      ]),
  );
}

export class SubmoduleRepository {
  constructor(
    private readonly call: Call,
    readonly gitDir: string,
  ) {}

  exists(): boolean {
    return isGitDirectory(this.gitDir);
  }

  async hasCommit(commit: string): Promise<boolean> {
    if (!this.exists()) return false;
    return (await this.#runGit(['cat-file', '-e', `${commit}^{commit}`], { accept: [1, 128] })).status === 0;
  }

  /** The files and gitlinks of `commit`, with byte paths. */
  async listEntries(commit: string): Promise<Record<'mode' | 'id' | 'path', string>[]> {
    return splitFields((await this.#runGit(['ls-tree', '-r', '-z', '--full-tree', commit])).output).map((field) => {
      const [, mode = '', id = '', path = ''] = /^(\d+) \w+ (\w+)\t(.*)/s.exec(field) ?? [];
      return { mode, id, path };
    });
  }

  /** Copies `commit` and its history from `source`. `ref` protects it from gc. */
  fetchCommit(source: SubmoduleRepository, commit: string, ref: string): Promise<void> {
    return this.#fetchRefs(source, [`+${commit}:${ref}`]);
  }

  /** `ref` may be `HEAD`, which is then detached. */
  async setRef(ref: string, commit: string, env?: GitOptions['env']): Promise<void> {
    await this.#runGit(['update-ref', '--no-deref', '-m', `checkout: moving to ${commit}`, ref, commit], { env });
  }

  /** Sets `core.worktree`, or unsets it if `path` is undefined. */
  async setWorktree(path?: string): Promise<void> {
    const change = path === undefined ? ['--unset-all', 'core.worktree'] : ['core.worktree', path];
    await this.#runGit(['config', ...change], { accept: [5] });
  }

  async #fetchRefs(source: SubmoduleRepository, refspecs: string[]): Promise<void> {
    const options = [
      '--quiet',
      '--no-tags',
      '--no-prune',
      '--no-recurse-submodules',
      '--no-write-fetch-head',
      '--update-shallow',
    ];
    // Only version 2 of the protocol serves a commit that no ref points to.
    const config = ['protocol.version=2', 'maintenance.auto=false', 'gc.auto=0'];
    await this.#runGit(['fetch', ...options, '--', source.gitDir, ...refspecs], { config });
  }

  #runGit(args: string[], options: GitOptions = {}): Promise<GitResult> {
    const { call, gitDir } = this;
    return runGit(call, { root: gitDir, gitDir }, args, { ...options, env: { ...options.env, ...LOCAL_ONLY } });
  }
}
