// The path operands of a command, which follow `--`.
import { realpathSync } from 'node:fs';
import { isAbsolute, relative, resolve } from 'node:path';
import type { Command } from 'commander';
import type { Worktree } from '../index.js';
import type { Context } from './context.js';
import { UsageError } from './exit.js';

export const PATHS_HELP = 'after --, only these files or directories';

/** commander does not report which operands followed `--`. At most `maxNameCount` may precede it. */
export function splitOperands({ args }: Command, maxNameCount: number): { names: string[]; paths: string[] } {
  const separatorIndex = process.argv.indexOf('--');
  const nameCount = args.length - (separatorIndex < 0 ? 0 : process.argv.length - separatorIndex - 1);
  if (nameCount > maxNameCount || nameCount < 0) throw new UsageError('too many arguments; paths go after --');
  return { names: args.slice(0, nameCount), paths: args.slice(nameCount) };
}

/** As in git, `path` is relative to the current directory. Outside the worktree, it is relative to the root. */
export function toWorktreePath(context: Context, { path: root }: Worktree, path: string): string {
  if (isAbsolute(path)) return relative(root, resolve(path)) || '.';
  const prefix = relative(root, realpathSync(context.cwd));
  return prefix === '' || path === '' || /^\.\.(\/|$)/.test(prefix) ? path : `${prefix}/${path}`;
}

/** Undefined, which selects the entire tree, if `paths` is empty. */
export const toWorktreePaths = (context: Context, worktree: Worktree, paths: string[]): string[] | undefined =>
  paths.length > 0 ? paths.map((path) => toWorktreePath(context, worktree, path)) : undefined;
