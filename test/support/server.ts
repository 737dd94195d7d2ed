import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { startCommand } from './command-line.js';

/** Starts `taskdiff serve`. `callMethod` resolves to a request's result, and `sendRequest` to the complete response. */
export function startServer(repo, options?) {
  const running = startCommand(repo, ['serve'], options);
  const { child } = running;
  onTestFinished(() => void child.kill('SIGKILL'));
  const [resolversById, others] = [new Map(), []];
  child.stdin.on('error', () => {});
  child.stdout.removeAllListeners('data');
  const lines = createInterface({ input: child.stdout }).on('line', (line) => {
    const message = JSON.parse(line);
    if (resolversById.has(message.id)) resolversById.get(message.id)(message);
    else others.push(message);
  });
  const sendMessage = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const sendRequest = (method, params?, id = resolversById.size + 1) =>
    new Promise((resolve) => (resolversById.set(id, resolve), sendMessage({ id, method, params })));
  async function callMethod(method, params?) {
    const { result, error } = await sendRequest(method, params);
    if (error) throw new Error(`${method}: ${JSON.stringify(error)}`);
    return result;
  }
  return Object.assign(running, { sendMessage, sendRequest, callMethod, others, lines });
}
