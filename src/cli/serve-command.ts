import { formatExamples } from './command.js';
import type { AddCommands, Context } from './context.js';

async function runServer({ cwd, signal, globalOptions }: Context): Promise<void> {
  // The server's dependencies are slow to load, and no other command needs them.
  const { serve } = await import('../server/connection.js');
  process.chdir(cwd);
  // `getOutputStream` would exit immediately on EPIPE, but the server must first roll back its running calls.
  await serve(process.stdin, process.stdout, signal, globalOptions);
  await new Promise((resolve) => process.stdout.write('', resolve));
}

export const addServeCommand: AddCommands = (program, getContext) => {
  program
    .command('serve')
    .description('serve JSON-RPC 2.0 on standard input and output, one message per line, until the input ends')
    .addHelpText('after', formatExamples(`serve <<< '{"jsonrpc":"2.0","id":1,"method":"rpc.discover"}'`))
    .action(() => runServer(getContext()));
};
