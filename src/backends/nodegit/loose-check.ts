// libgit2 1.9.1 loops forever on a truncated loose object, which a power failure can leave. nodegit's copy cannot be
// patched, so each object that it may read is validated first.
import { join } from 'node:path';
import type { Call } from '../../util/call.js';
import { requireSupported } from '../../util/fallback.js';
import { runJob } from '../native/addon.js';

/** The addon checks each loose object only once. */
export async function requireValidLooseCommits(call: Call, commonDir: string): Promise<void> {
  const { path } = await runJob({ ...call }, (addon) => addon.findTruncatedCommit(join(commonDir, 'objects')));
  requireSupported([path, `cannot read the object ${path}`]);
}
