// One process or worker thread of the torture test. It runs steps until `stopFile` exists, or until `deadline`.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Random } from '../../bench/random.js';
import { ActionLog } from './action-log.js';
import { createOrchestratorStepRunner } from './orchestrator.js';
import { createAgentStepRunner, createUserStepRunner } from './git-actors.js';

const STEP_RUNNER_FACTORIES = {
  orchestrator: createOrchestratorStepRunner,
  agent: createAgentStepRunner,
  user: createUserStepRunner,
};

const actorConfig = JSON.parse(process.argv.at(-1));
const random = new Random(actorConfig.seed);
const runStep = await STEP_RUNNER_FACTORIES[actorConfig.role](
  actorConfig,
  random,
  new ActionLog(actorConfig.logDirectory, actorConfig.name),
);
console.log('ready');
while (Date.now() < actorConfig.deadline && !existsSync(actorConfig.stopFile)) {
  await runStep();
  await sleep(random.nextIntegerBelow(10));
}
