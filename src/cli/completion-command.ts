// Completion for bash and zsh. The shell passes the words to `taskdiff __complete`, which prints the candidates.
import { Argument, type Command } from 'commander';
import { formatExamples } from './command.js';
import { type AddCommands, Context } from './context.js';
import { printLine } from './terminal.js';

const SCRIPTS: Record<string, string> = {
  bash: `_taskdiff() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$(printf %q "$word")"); done \\
    < <(taskdiff __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _taskdiff taskdiff`,
  zsh: `_taskdiff() {
  local -a found
  found=(\${(f)"$(taskdiff __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _taskdiff taskdiff`,
};

async function listTaskIds(context: Context, command: Command): Promise<string[]> {
  const project = await context.getProject();
  const entries = await project[command.name() === 'recover' ? 'recoveries' : 'tasks']({ signal: context.signal });
  return entries.map(({ id }) => id);
}

/** `words` precede the incomplete word `prefix`. */
async function listCandidates(program: Command, context: Context, words: string[], prefix: string): Promise<string[]> {
  const commands = program.createHelp().visibleCommands(program);
  const command = words.flatMap((word) => commands.find((candidate) => candidate.name() === word) ?? [])[0];
  const options = [...(command?.options ?? []), ...program.options];
  const previousOption = options.find(({ long, short }) => [long, short].includes(words.at(-1) ?? ''));
  if (words.includes('--')) return [];
  if (previousOption?.required)
    return (
      previousOption.argChoices ??
      (command && /<(task|ids)/.test(previousOption.flags) ? listTaskIds(context, command) : [])
    );
  if (prefix.startsWith('-')) return options.flatMap(({ long }) => long ?? []);
  if (!command || command.name() === 'help') return commands.map((candidate) => candidate.name());
  const [firstArgument] = command.registeredArguments;
  const takesId = firstArgument?.name().startsWith('task') || command.name() === 'recover';
  return takesId
    ? listTaskIds(context, command)
    : (firstArgument?.argChoices ?? command.commands.map((candidate) => candidate.name()));
}

export const addCompletionCommand: AddCommands = (program, getContext) => {
  program
    .command('completion')
    .description("print a script that completes commands, options and tasks' ids")
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .addHelpText(
      'after',
      `${formatExamples('completion bash')}\n\nIn your shell's start-up file: source <(taskdiff completion bash)`,
    )
    .action((shell: string) => printLine(SCRIPTS[shell] ?? ''));

  program
    .command('__complete', { hidden: true })
    .argument('[words...]')
    .action(async (words: string[]) => {
      const prefix = words.pop() ?? '';
      const flagIndex = words.findIndex((word) => word === '-C' || word === '--directory');
      const directory = flagIndex < 0 ? getContext().cwd : words[flagIndex + 1];
      const context = new Context(program, { directory }, getContext().signal);
      for (const word of await listCandidates(program, context, words, prefix))
        if (word.startsWith(prefix)) printLine(word);
    });
};
