// The capabilities of the test process. The suite also runs in Bun, on the portable build and on a Mac.
import { TIER } from './tiers.js';

const IS_BUN = 'bun' in process.versions;
export const IS_LINUX = process.platform === 'linux';

/** True only in the nodegit tier. setup.ts hides the package from the others. */
export const HAS_NODEGIT = TIER.usesNodegit === true;

/** Whether the library uses inotify and /proc. */
export const USES_LINUX_CALLS = IS_LINUX && process.env.TASKDIFF_PORTABLE !== '1';

/** Bun 1.3's `chmod` drops the setgid bit. */
export const CAN_SET_GROUP_ID = !IS_BUN;

/** Whether a built-in module's functions can be replaced for its importers, which the crash tests require. */
export const CAN_REPLACE_BUILT_INS = !IS_BUN;
