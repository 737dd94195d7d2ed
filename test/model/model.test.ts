// Checks that what `changes` shows is what lands, whatever agents, the user and colleagues do in between.
import { expect, test } from 'vitest';
import { forEachEngine } from '../support/implementations.js';
import { getSeeds } from '../support/random-edits.js';
import { runSeed, STEPS } from './runner.js';

const STEP_COUNT = 40;
/** TASKDIFF_MODEL_MINUTES is shared between the two engines. */
const LONG_RUN_MS = (Number(process.env.TASKDIFF_MODEL_MINUTES ?? 0) * 60_000) / 2;
const NATIVE_SEEDS = getSeeds(6);
let nextSeed = NATIVE_SEEDS.at(-1) + 1;

forEachEngine(({ native }) => {
  // The git engine starts many more processes for each step.
  const stepCount = native || process.env.TASKDIFF_SEEDS ? STEP_COUNT : STEP_COUNT / 2;

  test.for(native ? NATIVE_SEEDS : getSeeds(1))('the repository follows the model, seed %i', async (seed) => {
    expect(await runSeed(seed, stepCount)).toHaveLength(stepCount);
  });

  test.runIf(LONG_RUN_MS > 0)('further seeds follow the model', { timeout: LONG_RUN_MS + 180_000 }, async () => {
    const [firstSeed, deadline] = [nextSeed, performance.now() + LONG_RUN_MS];
    const stepCounts = Object.fromEntries(Object.keys(STEPS).map((name) => [name, 0]));
    while (performance.now() < deadline)
      for (const { name } of await runSeed(nextSeed++, STEP_COUNT)) stepCounts[name]++;
    console.log(`${nextSeed - firstSeed} seeds ran, ${firstSeed}-${nextSeed - 1}, with these steps:`, stepCounts);
    expect(nextSeed).toBeGreaterThan(firstSeed);
  });
});
