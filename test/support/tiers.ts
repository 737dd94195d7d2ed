// Partitions the suite into tiers. `npm test` runs `quick`, `npm run test:full` runs `extended` and `nodegit`, and
// `vitest` without TASKDIFF_TEST_TIERS runs `all`, which is the union of `quick` and `extended`.
import { crc32 } from 'node:zlib';

const CASE_STRIDE = 6;

/** A number below `stride` that `name` and the first of TASKDIFF_SEEDS determine. */
export const getSampleOffset = (name, stride) =>
  (crc32(name) + Number.parseInt(process.env.TASKDIFF_SEEDS ?? '1')) % stride;

/** A property test ends its name with `seed N`. Unless TASKDIFF_SEEDS is set, only seed 1 is quick. */
const hasExtraSeed = ({ name }) => !process.env.TASKDIFF_SEEDS && /\bseed (?!1$)\d+$/.test(name);
const hasTag = ({ tags = [] }, tag) => tags.includes(tag);

let caseCount = 0;
/** Counts the file's cases as they are declared, so that a table of `CASE_STRIDE` cases always has one in the sample. */
const isUnsampledCase = (test) =>
  hasTag(test, 'matrix') && caseCount++ % CASE_STRIDE !== getSampleOffset(test.file.name, CASE_STRIDE);

const isQuick = (test) =>
  !hasTag(test, 'slow') && !hasTag(test, 'other-backend') && !hasExtraSeed(test) && !isUnsampledCase(test);

const TIERS = {
  quick: { includes: isQuick, samplesSweeps: true },
  extended: { includes: (test) => !isQuick(test) || hasTag(test, 'sweep') },
  nodegit: { includes: (test) => isQuick(test) || hasTag(test, 'nodegit'), samplesSweeps: true, usesNodegit: true },
  all: { includes: () => true },
};

const name = process.env.TASKDIFF_TEST_TIER;
if (!Object.hasOwn(TIERS, name))
  throw new Error(`TASKDIFF_TEST_TIERS has the unknown tier "${name}": expected ${Object.keys(TIERS).join(', ')}`);

export const TIER = TIERS[name];
