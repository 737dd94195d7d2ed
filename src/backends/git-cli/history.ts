import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { TaskdiffError } from '../../util/errors.js';
import { readIfExists } from '../../platform/files.js';
import { decodeUtf8OrLatin1, needsConversion } from '../../git/commit-encoding.js';
import { type CommitObject, parseCommit } from '../../git/commit-text.js';
import type { Location } from '../../git/location.js';
import { runGit } from '../../git/run.js';
import { queryGit } from './query.js';
import type { History, ReplayedCommit } from '../../repository/history.js';

/** git reads a smaller number in `@{…}` as a count of entries. */
const MIN_REFLOG_TIME = 100_000_000;
/** git fails, even with `--quiet`, on a reflog that is empty or too short. */
const REFLOG_MISS_EXIT_CODES = [1, 128];

const formatRevisionLines = (commits: readonly string[], excluded: readonly string[]): string =>
  [...commits, ...excluded.map((id) => `^${id}`), ''].join('\n');

export class GitHistory implements History {
  constructor(private readonly location: Location) {}

  async resolveCommit(call: Call, revision: string): Promise<string | null> {
    // All that follows `:/` is a pattern, so such a revision takes no suffix.
    const peeled = revision.startsWith(':/') ? revision : `${revision}^{commit}`;
    const accept = revision.includes('@{') ? REFLOG_MISS_EXIT_CODES : [1];
    const id = await queryGit(call, this.location, ['rev-parse', '--verify', '--quiet', peeled], { accept });
    return id !== null && /^[\da-f]+$/.test(id) ? id : null;
  }

  findCommitAt(call: Call, ref: string, time: number): Promise<string | null> {
    const revision = `${ref}@{${Math.max(time, MIN_REFLOG_TIME)}}`;
    return queryGit(call, this.location, ['rev-parse', '--verify', '--quiet', revision], {
      accept: REFLOG_MISS_EXIT_CODES,
    });
  }

  async findMergeBases(call: Call, a: string, b: string): Promise<string[]> {
    return (await queryGit(call, this.location, ['merge-base', '--all', a, b], { accept: [1] }))?.split('\n') ?? [];
  }

  async countCommits(call: Call, commits: readonly string[], tips: readonly string[], maxCount = -1): Promise<number> {
    const args = ['rev-list', '--count', `--max-count=${maxCount}`, '--ignore-missing', '--stdin'];
    return Number(await queryGit(call, this.location, args, { input: formatRevisionLines(commits, tips) }));
  }

  async listCommits(call: Call, commits: readonly string[], tips: readonly string[], maxCount = -1): Promise<string[]> {
    const input = formatRevisionLines(commits, tips);
    return (
      (await queryGit(call, this.location, ['rev-list', `--max-count=${maxCount}`, '--stdin'], { input }))?.split(
        '\n',
      ) ?? []
    );
  }

  async listToReplay(call: Call, head: string, tip: string, ancestor: string): Promise<ReplayedCommit[]> {
    const selection = ['--reverse', '--topo-order', '--no-merges', '--cherry-pick', '--right-only'];
    const records = await this.#formatCommits(call, '%H%n%P%n%an%n%ae%n%ad%n%B', [
      ...selection,
      `${tip}...${head}`,
      `^${ancestor}`,
    ]);
    return records.map(([commit = '', parent = '', name = '', email = '', authorDate = '', ...lines]) => ({
      commit,
      parent,
      author: { name, email },
      authorDate,
      message: lines.join('\n').replace(/\n$/, ''),
    }));
  }

  async readCommits(call: Call, ids: readonly string[]): Promise<CommitObject[]> {
    const texts = (await this.#readObjects(call, ids)).map(({ type, content }, i) => {
      if (type !== 'commit') throw new TaskdiffError('not_found', `there is no commit ${ids[i]}`);
      return decodeUtf8OrLatin1(content);
    });
    const encodedIds = ids.filter((_, i) => needsConversion(texts[i] as string));
    if (encodedIds.length === 0) return texts.map(parseCommit);
    const records = await this.#formatCommits(
      call,
      '%H%n%an <%ae> %ad%n%B',
      ['--no-walk', '--stdin'],
      formatRevisionLines(encodedIds, []),
    );
    const converted = new Map(
      records.map(([id, author = '', ...lines]) => [id, { author, message: lines.join('\n') }]),
    );
    return texts.map((text, i) => ({ ...parseCommit(text), ...converted.get(ids[i]) }));
  }

  async readBlob(call: Call, name: string | Buffer): Promise<Buffer | undefined> {
    const [object] = await this.#readObjects(call, [name]);
    return object?.type === 'blob' ? object.content : undefined;
  }

  async readObjectTypes(call: Call, ids: readonly string[]): Promise<string[]> {
    const input = formatRevisionLines(ids, []);
    const output = await queryGit(call, this.location, ['cat-file', '--batch-check=%(objecttype)'], { input });
    return output?.split('\n').map((line) => line.replace(/.* /, '')) ?? [];
  }

  async hasUnpushedCommits(call: Call): Promise<boolean> {
    const hasUnpushedFrom = async (...starts: string[]): Promise<boolean> =>
      (await queryGit(call, this.location, [
        'rev-list',
        '-1',
        '--ignore-missing',
        ...starts,
        '--not',
        '--remotes',
        '--',
      ])) !== null;
    const autostashes = ['MERGE_AUTOSTASH', 'rebase-merge/autostash', 'rebase-apply/autostash'];
    if (await hasUnpushedFrom('HEAD', ...autostashes, '--exclude=refs/tags/*', '--glob=refs/*')) return true;
    // A remote's tags need not be on its branches, so tags and reflogs count only for commits made since the clone.
    const log = readIfExists(join(this.location.gitDir, 'logs/HEAD'))?.toString() ?? '';
    const clonedAt = /^0+ [^\t\n]* (\d+) \S+\tclone: /.exec(log)?.[1] ?? 0;
    return hasUnpushedFrom(`--max-age=${clonedAt}`, '--tags', '--reflog');
  }

  async writeCommit(call: Call, text: string): Promise<string> {
    return (
      (await queryGit(call, this.location, ['hash-object', '-t', 'commit', '-w', '--stdin'], { input: text })) ?? ''
    );
  }

  /** For each commit that the `git rev-list` arguments `selection` list, the lines of `format`, converted to text. */
  async #formatCommits(call: Call, format: string, selection: string[], input?: string): Promise<string[][]> {
    call.repository = 'git';
    const style = ['--encoding=UTF-8', '--date=raw', '--no-commit-header', `--format=${format}%x00`];
    const { output } = await runGit(call, this.location, ['rev-list', ...style, ...selection, '--'], { input });
    return decodeUtf8OrLatin1(output)
      .split(/\0\n?/)
      .slice(0, -1)
      .map((record) => record.split('\n'));
  }

  /** The output for each object is a line with the type and the size, and then the content. */
  async #readObjects(call: Call, names: readonly (string | Buffer)[]): Promise<{ type?: string; content: Buffer }[]> {
    if (names.length === 0) return [];
    call.repository = 'git';
    const input = Buffer.concat(names.flatMap((name) => [Buffer.from(name), Buffer.from('\n')]));
    const { output } = await runGit(call, this.location, ['cat-file', '--batch=%(objecttype) %(objectsize)'], {
      input,
    });
    let position = 0;
    return names.map(() => {
      const start = output.indexOf('\n', position) + 1;
      const [, type, size] = /^(\w+) (\d+)\n$/.exec(output.toString('latin1', position, start)) ?? [];
      position = size === undefined ? start : start + Number(size) + 1;
      return { type, content: output.subarray(start, start + Number(size ?? 0)) };
    });
  }
}
