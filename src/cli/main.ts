import { Command, CommanderError } from 'commander';
import { preferFastStartup, readPackageVersion } from '../api/diagnose.js';
import { waitForBackgroundWork } from '../util/background.js';
import { getErrorMessage } from '../util/errors.js';
import { escapeControlsInLines } from '../util/escape.js';
import { TaskdiffError, WorkspaceDiffError } from '../index.js';
import { addMethodOptions, formatExamples, replaceOptionsWithFlags } from './command.js';
import { addCompletionCommand } from './completion-command.js';
import { Context, type GlobalOptions } from './context.js';
import { detachDeletionsOnExit } from './detached-deletion.js';
import { addDiffCommands } from './diff-commands.js';
import { addDoctorCommand } from './doctor-command.js';
import { getErrorCode, EXIT, EXIT_HELP, getExitCode } from './exit.js';
import { addLandingCommands } from './landing-commands.js';
import { addLifecycleCommands } from './lifecycle-commands.js';
import { getErrorStream, flushOutput, writeOutput } from './output.js';
import { addOverviewCommands } from './overview-commands.js';
import { addRemovalCommands } from './removal-commands.js';
import { addReviewCommands } from './review-commands.js';
import { addServeCommand } from './serve-command.js';
import { printError, printJson } from './terminal.js';
import { addWorkspaceCommands } from './workspace-commands.js';

const EXIT_ON_SIGNAL = { SIGINT: 130, SIGTERM: 143 };
/** Loading nodegit takes as long as about 20 git processes. These commands amortize that, or report on nodegit. */
const LOADS_NODEGIT = ['watch', 'serve', 'doctor'];
/** These commands delete the files of removed tasks themselves. The others hand that to a detached process. */
const DELETES_FILES = ['watch', 'serve', 'flush-removals'];

const interruption = new AbortController();

function declareProgram(): Command {
  let actionCommand: Command;
  const program = new Command('taskdiff')
    .description("What did this task change? git's exact answer for each task's worktree.")
    .version(readPackageVersion())
    .option('-C, --directory <path>', 'run as if started in this directory')
    .option('--json', 'print JSON, for errors too')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: writeOutput,
      writeErr: (text) => getErrorStream().write(text),
      outputError: (text, writeError) => writeError(escapeControlsInLines(text.replace(/^error/, 'taskdiff'))),
    })
    .exitOverride()
    .addHelpText(
      'after',
      `${formatExamples('create fix-login --base main', 'diff fix-login --stat', 'watch', 'help prune')}\n\n${EXIT_HELP}`,
    )
    .hook('preAction', (_, command) => {
      actionCommand = command;
      if (!LOADS_NODEGIT.includes(command.name())) preferFastStartup();
      if (!DELETES_FILES.includes(command.name())) detachDeletionsOnExit();
    });
  addMethodOptions(program, 'openProject');
  const getContext = (): Context => new Context(actionCommand, program.opts<GlobalOptions>(), interruption.signal);
  for (const addCommands of [
    addDiffCommands,
    addReviewCommands,
    addOverviewCommands,
    addLandingCommands,
    addLifecycleCommands,
    addRemovalCommands,
    addWorkspaceCommands,
    addServeCommand,
    addDoctorCommand,
    addCompletionCommand,
  ]) {
    addCommands(program, getContext);
    // Declaring the remaining commands would only slow the start.
    if (program.commands.some((command) => command.name() === process.argv[2])) break;
  }
  return program;
}

function reportError(error: unknown, json: boolean | undefined): number {
  const isParserError = error instanceof CommanderError;
  if (isParserError && error.exitCode === 0) return EXIT.done;
  const message = replaceOptionsWithFlags(getErrorMessage(error).replace(/^(error|taskdiff): /, ''));
  // commander has already printed its error.
  if (!isParserError) printError(message);
  const code = isParserError ? 'invalid_argument' : getErrorCode(error);
  const details =
    error instanceof WorkspaceDiffError
      ? { reason: error.reason }
      : { paths: (error as TaskdiffError | undefined)?.paths };
  if (json) printJson({ error: message, code, ...details });
  return isParserError ? EXIT.usage : getExitCode(error);
}

async function main(): Promise<void> {
  let signalCode: number | undefined;
  // The first signal lets the command roll back. A second one exits immediately.
  for (const [signal, code] of Object.entries(EXIT_ON_SIGNAL)) {
    process.on(signal, () => {
      if (signalCode !== undefined) process.exit(code);
      signalCode = code;
      interruption.abort(new Error('interrupted'));
    });
  }
  const program = declareProgram();
  try {
    await program.parseAsync();
  } catch (error) {
    process.exitCode = reportError(error, program.opts<GlobalOptions>().json);
  }
  if (signalCode !== undefined) return void (process.exitCode = signalCode);
  await Promise.all([flushOutput(), waitForBackgroundWork()]);
  // An explicit exit skips freeing the caches of a large tree.
  process.exit();
}

void main();
