// Writes a commit object, signed if `commit.gpgSign` is set. It updates no ref and runs no hook.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { findFirstReason } from '../../util/fallback.js';
import { withScratchDirectory } from '../../platform/scratch.js';
import { encodeText, isPrintableAscii, isUtf8Encoding } from '../../git/commit-encoding.js';
import { formatCommit } from '../../git/commit-text.js';
import { type Identities, sanitizeIdentityField } from '../../git/identity.js';
import { readGitOutput, type GitOptions } from '../../git/run.js';
import type { Repository } from '../../repository/repository.js';

export interface NewCommit {
  tree: string;
  parents: string[];
  message: string;
  identities: Identities;
  /** In the format `1700000000 +0100`. Default: the current time. */
  authorDate?: string;
  /** For a signer, in milliseconds. */
  timeout?: number;
}

type IdentityField = { key: string; variable: string; value: string };

/** Omits a configured value that is not UTF-8, which only git can read from its config without loss. */
function listIdentityFields({ config }: Repository, identities: Identities): IdentityField[] {
  return (['author', 'committer'] as const).flatMap((role) =>
    (['name', 'email'] as const).flatMap((field) => {
      const [key, value] = [`${role}.${field}`, identities[role][field]];
      const isRaw = value.includes('\uFFFD') && value === (config.getString(key) || config.getString(`user.${field}`));
      return isRaw ? [] : { key, variable: `GIT_${role}_${field}`.toUpperCase(), value: sanitizeIdentityField(value) };
    }),
  );
}

/** Runs `git commit-tree`, with the identities and the message in `i18n.commitEncoding` if that can represent them. */
async function runCommitTree(call: Call, repository: Repository, commit: NewCommit): Promise<string> {
  const { config } = repository;
  const { tree, parents, message, identities, authorDate, timeout } = commit;
  const signing = config.getBoolean('commit.gpgsign') ? ['-S'] : [];
  const args = ['commit-tree', ...parents.flatMap((id) => ['-p', id]), ...signing, tree];
  const fields = listIdentityFields(repository, identities);
  const env: GitOptions['env'] = authorDate ? { GIT_AUTHOR_DATE: `@${authorDate}` } : {};

  const encoding = config.getString('i18n.commitencoding') ?? 'UTF-8';
  const text = `${[...fields.map(({ value }) => value), message].join('\n')}\n`;
  const needsEncoding = !isUtf8Encoding(encoding) && !isPrintableAscii(text);
  const encoded = needsEncoding ? await encodeText(call, repository, tree, text, encoding) : undefined;
  const lines = encoded?.toString('latin1').split('\n');
  // git sanitizes an identity byte by byte, which can truncate a multibyte character.
  const isEncoded = lines?.slice(0, fields.length).every((line) => sanitizeIdentityField(line) === line);
  for (const { variable, value } of fields) env[variable] = isEncoded ? undefined : value;
  if (!lines || !isEncoded) {
    const overrides = needsEncoding ? ['i18n.commitEncoding=UTF-8'] : [];
    return readGitOutput(call, repository, args, { input: `${message}\n`, env, timeout, config: overrides });
  }
  // Node passes arguments and environment variables only as UTF-8, so the identities go into a config file.
  return withScratchDirectory((scratch) => {
    const sections = fields.map(
      ({ key }, i) => `[${key.replace('.', '] ')} = "${lines[i]?.replace(/["\\]/g, '\\$&')}"\n`,
    );
    const path = join(scratch, 'identities');
    writeFileSync(path, sections.join(''), 'latin1');
    const input = Buffer.from(lines.slice(fields.length).join('\n'), 'latin1');
    return readGitOutput(call, repository, args, { input, env, timeout, config: [`include.path=${path}`] });
  });
}

export function writeCommit(call: Call, repository: Repository, commit: NewCommit): Promise<string> {
  const { config, history } = repository;
  const { tree, parents, message, identities, authorDate } = commit;
  const { GIT_AUTHOR_DATE, GIT_COMMITTER_DATE } = process.env;
  const hasEncoding = !isUtf8Encoding(config.getString('i18n.commitencoding') ?? 'UTF-8');
  const reason = findFirstReason(
    [config.getBoolean('commit.gpgsign'), 'commits are signed'],
    [hasEncoding || authorDate || GIT_AUTHOR_DATE || GIT_COMMITTER_DATE, 'the commit needs an encoding or a date'],
    [JSON.stringify(identities).includes('\uFFFD'), 'an identity is not in UTF-8'],
  );
  if (!reason) return history.writeCommit(call, formatCommit(tree, parents, identities, message));
  call.declined.push(reason);
  call.repository = 'git';
  return runCommitTree(call, repository, commit);
}
