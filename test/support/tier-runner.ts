// Skips the tests that the current tier does not include.
import { TestRunner } from 'vitest';
import { TIER } from './tiers.js';

export default class TierRunner extends TestRunner {
  /** Vitest calls this as each test is declared, and then skips the hooks of suites that have no test left. */
  extendTaskContext(context) {
    if (!TIER.includes(context.task)) context.task.mode = 'skip';
    return super.extendTaskContext(context);
  }
}
