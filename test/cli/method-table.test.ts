// Checks that the library, the method table, the server and the command have the same methods and options.
import { join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { METHOD_TABLE } from '../../src/api/method-table.js';
import { runJsonCommand, createTask, runCommand } from '../support/command-line.js';
import { CHECKOUT } from '../support/node-process.js';
import { Repo } from '../support/repo.js';
import { startServer } from '../support/server.js';
import { createShellScript } from '../support/tasks.js';

const CALLBACKS = ['onProgress', 'onWarning'];
const listOptions = (name) => Object.keys(METHOD_TABLE[name].options ?? {}).filter((key) => !CALLBACKS.includes(key));

test("the table has exactly the methods, arguments and options of the library's types", () => {
  const entryPoint = join(CHECKOUT, 'src/index.ts');
  const program = ts.createProgram([entryPoint], { module: ts.ModuleKind.NodeNext, strict: true, types: [] });
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entryPoint)));
  const getExport = (name) => checker.getAliasedSymbol(exported.find((symbol) => symbol.name === name));
  const methods = ['Project', 'Task', 'Worktree'].flatMap((className) =>
    [...getExport(className).members.values()]
      .filter(({ flags, name }) => flags & ts.SymbolFlags.Method && !name.startsWith('#'))
      .map((symbol) => [`${className.toLowerCase()}.${symbol.name}`, symbol]),
  );
  const functions = ['openProject', 'openWorktree'].map((name) => [name, getExport(name)]);
  const actual = [...functions, ...methods].map(([name, symbol]) => {
    const { parameters } = checker.getTypeOfSymbol(symbol).getCallSignatures()[0];
    const properties = checker.getTypeOfSymbol(parameters.at(-1)).getNonNullableType().getProperties();
    const options = properties.map(({ name, flags }) => name + (flags & ts.SymbolFlags.Optional ? '?' : ''));
    return [name, { argumentCount: parameters.length - 1, options: options.sort() }];
  });
  const expected = Object.entries(METHOD_TABLE).map(([name, { args = {}, options = {} }]) => {
    const names = Object.entries(options).map(([option, { isRequired }]) => option + (isRequired ? '' : '?'));
    return [name, { argumentCount: Object.keys(args).length, options: [...names, 'signal?'].sort() }];
  });
  expect(Object.fromEntries(actual)).toEqual(Object.fromEntries(expected));
});

test('the server has every method, argument and option of the table', async () => {
  const { methods } = await startServer(new Repo()).callMethod('rpc.discover');
  const selectors = {
    project: ['path', ...listOptions('openProject')],
    worktree: ['path', 'id', ...listOptions('openWorktree')],
    task: ['path', 'id'],
  };
  const actual = methods
    .filter(({ name }) => name.split('.')[0] in selectors)
    .map(({ name, params }) => [name, params.map((param) => param.name).sort()]);
  const expected = Object.entries(METHOD_TABLE)
    .filter(([name]) => name.includes('.'))
    .map(([name, { args = {} }]) => [
      name,
      [...selectors[name.split('.')[0]], ...Object.keys(args), ...listOptions(name)].sort(),
    ]);
  expect(Object.fromEntries(actual)).toEqual(Object.fromEntries(expected));
});

const METHODS_BY_COMMAND = {
  diff: ['openProject', 'openWorktree', 'worktree.patch', 'worktree.stat', 'worktree.counts'],
  changes: ['worktree.changes'],
  'read-file': ['worktree.readFile'],
  log: ['worktree.commits'],
  checkpoint: ['worktree.checkpoint'],
  checkpoints: ['worktree.checkpoints', 'worktree.dropCheckpoints'],
  restore: ['worktree.restore'],
  list: ['project.tasks', 'task.inspect', 'worktree.sizeBytes'],
  watch: ['project.watch', 'worktree.watch'],
  status: ['project.task', 'worktree.status'],
  conflicts: ['project.conflicts', 'worktree.conflicts'],
  update: ['task.update'],
  land: ['task.land'],
  'set-base': ['task.setBase'],
  create: ['project.create'],
  prepare: ['project.prepare', 'project.spares'],
  save: ['worktree.commit'],
  remove: ['task.remove', 'project.removeWorktree'],
  'flush-removals': ['project.flushRemovals'],
  prune: ['project.prune'],
  recover: ['project.recover', 'project.recoveries'],
};
const OPERANDS = { paths: '[paths...]', count: '[count]' };

test('the command has every method and option of the table', () => {
  expect(Object.values(METHODS_BY_COMMAND).flat().sort()).toEqual(Object.keys(METHOD_TABLE).sort());
  const directory = new Repo();
  for (const [command, methods] of Object.entries(METHODS_BY_COMMAND)) {
    const help = runJsonCommand(directory, command, '--help');
    expect(help).toContain(`Usage: taskdiff ${command} `);
    for (const method of methods)
      for (const name of listOptions(method)) {
        const expected = METHOD_TABLE[method].options[name].flag ?? OPERANDS[name];
        expect(expected, `${method}: ${name}`).toBeDefined();
        expect(help).toContain(name === 'paths' ? 'paths...]' : expected);
      }
  }
});

test('read-file, diff --for-apply and --max-bytes, save --verify and checkpoints --before reach the library', () => {
  const main = Repo.create({ 'src/a.txt': 'old\n' });
  const task = createTask(main, 'one').write({ 'src/a.txt': Buffer.of(0, 0xe9) });
  expect(runCommand(main, 'read-file', 'one', 'src/a.txt').bytes).toEqual(Buffer.of(0, 0xe9));
  expect(runJsonCommand(task.at('src'), 'read-file', 'a.txt', '--at', 'base')).toBe('old\n');
  expect(runJsonCommand(task, 'diff', '--for-apply')).toBe(task.run(['diff', '--binary']));
  expect(runCommand(task, 'diff', '--max-bytes', '9').status).toBe(3);

  runJsonCommand(task, 'checkpoint');
  expect(runJsonCommand(task, 'checkpoints', '--drop', '--before', '2001-01-01T00:00:00Z', '--json')).toEqual({
    dropped: 0,
  });
  expect(runCommand(task, 'checkpoints', '--before', '2001-01-01T00:00:00Z').status).toBe(2);

  main.write({ '.git/hooks/pre-commit': createShellScript('exit 1') });
  expect(runCommand(task, 'save', '--verify').status).toBe(1);
  expect(runJsonCommand(task, 'save')).toBe('committed\n');
});
