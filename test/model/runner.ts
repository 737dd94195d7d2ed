// Runs random steps on the model and on real repositories, and compares the two after each.
import { vi } from 'vitest';
import { Random } from '../../bench/random.js';
import { AGENT_STEPS } from './agent-steps.js';
import { API_STEPS } from './api-steps.js';
import { checkInvariants } from './checks.js';
import { Fixture } from './fixture.js';
import { UnmetPrecondition } from './graph.js';
import { createModel, findAncestor, type Model } from './model.js';
import { TEAM_STEPS } from './team-steps.js';

interface StepChoice {
  name: string;
  stepSeed: number;
}

export const STEPS = { ...API_STEPS, ...AGENT_STEPS, ...TEAM_STEPS };

/** Undefined if the step's precondition is not met, or if it would make a task's ancestor ambiguous. */
function planStep(previous: Model, name: string, random) {
  const model = structuredClone(previous);
  const [oldMain, oldUpstream] = [model.main.head, model.upstream];
  try {
    const action = STEPS[name].planAction(model, random);
    if (model.main.head !== oldMain) model.mainReflog.add(oldMain);
    if (model.upstream !== oldUpstream) model.upstreamReflog.add(oldUpstream);
    for (const task of model.tasks) findAncestor(model, task);
    return { model, action };
  } catch (error) {
    if (!(error instanceof UnmetPrecondition)) throw error;
  }
}

/** Each step has its own seed, so that a failing list of steps can be reduced. */
function* generateSteps(seed: number) {
  const random = new Random(seed);
  // Each seed favours some kinds of step, so that it reaches long sequences of those.
  const names = Object.entries(STEPS).flatMap(([name, { weight }]) =>
    Array<string>(weight * (random.nextBoolean(0.4) ? 4 : 1)).fill(name),
  );
  yield { name: 'create', stepSeed: 0 };
  for (;;) yield { name: random.pickItem(names), stepSeed: random.nextIntegerBelow(2 ** 32) };
}

/** Runs the first `stepCount` of `steps` that are possible, and returns them. A failure lists them, with the seed. */
export async function runSeed(seed: number, stepCount: number, steps: Iterable<StepChoice> = generateSteps(seed)) {
  const fixture = await Fixture.createRepositories(seed % 3 === 0);
  let model = createModel(fixture.root, fixture.unusedGitlinks);
  const executed: (StepChoice & { description: string })[] = [];
  try {
    for (const step of steps) {
      const planned = planStep(model, step.name, new Random(step.stepSeed));
      if (!planned) continue;
      ({ model } = planned);
      executed.push({ ...step, description: planned.action.description });
      // Otherwise a step that is repeated within one second would create a commit with the same id.
      vi.stubEnv('GIT_COMMITTER_NAME', `Step ${executed.length}`);
      await planned.action.applyToFixture(fixture);
      await checkInvariants(model, fixture);
      if (executed.length === stepCount) break;
    }
  } catch (cause) {
    const lines = executed.map(({ name, description }, index) => `${index + 1}. ${name} ${description}`);
    const message = `TASKDIFF_SEEDS=${seed} fails at the last of these steps:\n${lines.join('\n')}`;
    throw Object.assign(new Error(message, { cause }), { getSteps: () => executed });
  }
  await fixture.deleteRepositories();
  return executed;
}
