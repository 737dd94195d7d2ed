import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { readCleanHead, computePatchBytes } from '../api/workspace.js';
import { captureInPlaceBaseline, captureWorkspaceBaseline } from '../index.js';
import { formatExamples, parseCount } from './command.js';
import type { AddCommands, Context } from './context.js';
import { UsageError } from './exit.js';

interface WorkspaceOptions {
  gitDir?: string;
  fast?: boolean;
  inPlace?: boolean;
  maxBytes?: number;
  forApply?: boolean;
}

const addBaselineOptions = (command: Command): Command =>
  command
    .argument('[directory]', 'the workspace', '.')
    .addOption(
      new Option('--git-dir <path>', 'the baseline is a copy of any directory, stored here').conflicts([
        'fast',
        'inPlace',
      ]),
    )
    .addOption(new Option('--fast', "the baseline is a clean repository's HEAD").conflicts('inPlace'))
    .option('--in-place', 'as --fast, but honouring the config and index, so not hermetic')
    .hook('preAction', (parsed) => {
      const { gitDir, fast, inPlace } = parsed.opts<WorkspaceOptions>();
      if (!gitDir && !fast && !inPlace)
        throw new UsageError('choose the kind of baseline: --git-dir, --fast or --in-place');
    });

async function runBaseline(context: Context, directory: string, { gitDir, fast }: WorkspaceOptions): Promise<void> {
  const { cwd, signal } = context;
  const workDir = resolve(cwd, directory);
  const captured = gitDir
    ? captureWorkspaceBaseline(workDir, resolve(cwd, gitDir), signal)
    : (fast ? readCleanHead : captureInPlaceBaseline)(workDir, { signal });
  const ref = await captured;
  await context.printResult({ ref }, () => ref);
}

async function runDiff(
  context: Context,
  ref: string,
  directory: string,
  { gitDir, fast, maxBytes, forApply }: WorkspaceOptions,
): Promise<void> {
  const workDir = resolve(context.cwd, directory);
  const options = { maxBuffer: maxBytes, forApply, signal: context.signal };
  const patch = await (gitDir
    ? computePatchBytes.snapshot(resolve(context.cwd, gitDir), workDir, ref, options)
    : computePatchBytes[fast ? 'fastPath' : 'inPlace'](workDir, ref, options));
  await context.printPatch(patch, forApply);
}

export const addWorkspaceCommands: AddCommands = (program, getContext) => {
  const workspace = program
    .command('workspace')
    .description('baselines and diffs for grading, which the agent cannot forge')
    .addHelpText(
      'after',
      formatExamples('workspace baseline work --git-dir base.git', 'workspace diff "$ref" work --git-dir base.git'),
    );

  addBaselineOptions(workspace.command('baseline'))
    .description('record the workspace before the agent runs, and print the ref')
    .addHelpText('after', formatExamples('workspace baseline work --git-dir base.git', 'workspace baseline --fast'))
    .action((directory: string, options: WorkspaceOptions) => runBaseline(getContext(), directory, options));

  addBaselineOptions(workspace.command('diff').argument('<ref>', 'what "workspace baseline" printed'))
    .description('print the patch since the baseline')
    .option('--max-bytes <count>', 'refuse a longer patch (default: 64 MiB)', parseCount)
    .option('--for-apply', 'include binary content and modes, for "git apply"')
    .addHelpText(
      'after',
      formatExamples('workspace diff "$ref" work --git-dir base.git', 'workspace diff "$ref" --fast'),
    )
    .action((ref: string, directory: string, options: WorkspaceOptions) =>
      runDiff(getContext(), ref, directory, options),
    );
};
