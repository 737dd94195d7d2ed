// A sweep injects a fault, such as a kill, at each step of an operation. Its test needs the option `SWEEP`.
import { crc32 } from 'node:zlib';
import { TestRunner } from 'vitest';
import { getSampleOffset, TIER } from './tiers.js';

export const SWEEP = { tags: ['sweep'] };

/** False if `iterateSteps` yields only a sample. */
export const IS_EXHAUSTIVE = !TIER.samplesSweeps;

const SAMPLE_STRIDE = 16;

/**
 * Yields step numbers without end; the caller stops once the operation completes. A sample has every `SAMPLE_STRIDE`th
 * step, from an offset that the test's name and TASKDIFF_SEEDS determine.
 */
export function* iterateSteps() {
  const { name, tags = [] } = TestRunner.getCurrentTest();
  if (!tags.includes('sweep')) throw new Error(`"${name}" needs the option SWEEP, or no tier runs all of its steps`);
  const stride = IS_EXHAUSTIVE ? 1 : SAMPLE_STRIDE;
  for (let step = 1 + getSampleOffset(name, stride); ; step += stride) yield step;
}

/** A number for random choices at `step`, which the test's name and TASKDIFF_SEEDS determine. */
export const getSweepSeed = (step) =>
  crc32(`${TestRunner.getCurrentTest().name} ${process.env.TASKDIFF_SEEDS} ${step}`);
