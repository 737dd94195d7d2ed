// What a step is. To add one, put it in a table that `runner.ts` reads.
import { expect } from 'vitest';
import { type Fixture, INITIAL_PATHS } from './fixture.js';
import { checkPrecondition, copyPaths, type Tree } from './graph.js';
import { allocateSerial, type Model } from './model.js';

export interface Action {
  /** The step's arguments and expected outcome, for the failure report. */
  description: string;
  applyToFixture(fixture: Fixture): unknown;
}

export interface Step {
  /** How often it is tried, relative to the other steps. */
  weight: number;
  /** Changes `model`, which is a copy, and returns the real counterpart. `checkPrecondition` states a precondition. */
  planAction(model: Model, random): Action;
}

const PATHS = [...INITIAL_PATHS, 'k', 'l', 'm', 'n', 'o', 'p'];

export function pickOne<T>(random, items: T[]): T {
  checkPrecondition(items.length > 0);
  return random.pickItem(items);
}

/** `tree`, with new content at each of `paths`. */
export const writePaths = (model: Model, tree: Tree, paths: string[]) =>
  copyPaths(tree, new Map(paths.map((path) => [path, `version ${allocateSerial(model)}\n`])), paths);

/** `tree`, with one or two files added, edited or deleted. `likelyPaths` are chosen more often than others. */
export function editTree(model: Model, random, tree: Tree, likelyPaths: string[] = []) {
  const edits = [];
  const likely = likelyPaths.filter((path) => PATHS.includes(path));
  const pickPath = (): string => random.pickItem(likely.length > 0 && random.nextBoolean(0.3) ? likely : PATHS);
  for (const path of new Set(Array.from({ length: 1 + random.nextIntegerBelow(2) }, pickPath))) {
    const isDeletion = tree.has(path) && random.nextBoolean(0.25);
    tree = isDeletion ? copyPaths(tree, new Map(), [path]) : writePaths(model, tree, [path]);
    edits.push(`${isDeletion ? 'delete' : 'write'} ${path}`);
  }
  return { tree, description: edits.join(', ') };
}

export interface Rejection {
  code: string;
  paths?: string[];
}

export const describeRejection = (rejection?: Rejection) =>
  rejection ? ` => ${[rejection.code, ...(rejection.paths ?? [])].join(' ')}` : '';

/** Returns the result of `promise`, or expects it to reject with `rejection`. */
export async function expectOutcome(promise: Promise<unknown>, rejection?: Rejection) {
  if (!rejection) return promise;
  await expect(promise).rejects.toMatchObject(rejection);
}
