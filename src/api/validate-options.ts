// Validates the options of a call against the method table.
import { isDate } from 'node:util/types';
import { requireArgument, TaskdiffError } from '../util/errors.js';
import { METHOD_TABLE, type MethodName, type ValueType } from './method-table.js';

export const NAMED_POINTS = ['base', 'head', 'index', 'files'] as const;

type TypeCheck = [description: string, isValid: (value: unknown) => boolean];

const isString = (value: unknown): boolean => typeof value === 'string';
const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isCommit = (value: unknown): boolean => isObject(value) && isString(value.commit);

const TYPE_CHECKS: Record<ValueType & string, TypeCheck> = {
  string: ['a string', isString],
  // Unlike `every`, `findIndex` visits the holes of a sparse array.
  strings: ['an array of strings', (value) => Array.isArray(value) && value.findIndex((item) => !isString(item)) < 0],
  boolean: ['a boolean', (value) => typeof value === 'boolean'],
  integer: ['a non-negative integer', (value) => Number.isInteger(value) && (value as number) >= 0],
  limit: ['a non-negative number', (value) => typeof value === 'number' && value >= 0],
  date: ['a valid Date', (value) => isDate(value) && !Number.isNaN(value.getTime())],
  commit: ['a checkpoint or { commit }', isCommit],
  point: [
    `one of ${NAMED_POINTS.join(', ')} or { commit }`,
    (value) => NAMED_POINTS.some((name) => name === value) || isCommit(value),
  ],
  worktree: ['a worktree or a task', (value) => isObject(value) && isString(value.path)],
  function: ['a function', (value) => typeof value === 'function'],
};

const getTypeCheck = (type: ValueType): TypeCheck =>
  typeof type === 'string'
    ? TYPE_CHECKS[type]
    : [`one of ${type.join(', ')}`, (value) => type.includes(value as string)];

/** Suggests the option that differs from `name` in case, separators or one short span. Otherwise lists all. */
function suggestOption(name: string, validNames: string[]): string {
  const actual = name.toLowerCase().replace(/[-_]/g, '');
  const similarName = validNames.find((validName) => {
    const expected = validName.toLowerCase();
    const prefixLength = [...expected].findIndex((character, index) => character !== actual[index]);
    const suffixLength = [...expected].reverse().findIndex((character, index) => character !== actual.at(-1 - index));
    const commonLength = prefixLength < 0 || suffixLength < 0 ? expected.length : prefixLength + suffixLength;
    return commonLength > 2 && commonLength >= Math.max(actual.length, expected.length) - 2;
  });
  return similarName ? `did you mean ${similarName}?` : `the valid options are ${validNames.join(', ')}`;
}

/** Throws `invalid_argument` for an unknown, mistyped or missing option. An option that is `undefined` is absent. */
export function validateOptions(method: string, options: unknown = {}): void {
  requireArgument(isObject(options), `${method}: the options must be an object`);
  const declared = METHOD_TABLE[method as MethodName]?.options ?? {};
  const throwInvalidOption = (reason: string): never => {
    throw new TaskdiffError('invalid_argument', `${method}: ${reason}`);
  };
  for (const name of Object.keys(options))
    if (name !== 'signal' && !Object.hasOwn(declared, name) && options[name] !== undefined)
      throwInvalidOption(
        `unknown option ${JSON.stringify(name)}; ${suggestOption(name, [...Object.keys(declared), 'signal'])}`,
      );
  if (options.signal !== undefined && !(options.signal instanceof AbortSignal))
    throwInvalidOption('the option signal must be an AbortSignal');
  for (const [name, { type, isRequired }] of Object.entries(declared)) {
    if (options[name] === undefined && !isRequired) continue;
    const [description, isValid] = getTypeCheck(type);
    if (!isValid(options[name])) throwInvalidOption(`the option ${name} must be ${description}`);
  }
}
