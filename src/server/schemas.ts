// The JSON schemas of parameters and results.
import { z } from 'zod';
import type { MethodName, Parameter, ValueType } from '../api/method-table.js';
import { NAMED_POINTS } from '../api/validate-options.js';

const string = z.string();
const strings = z.array(string);
const boolean = z.boolean();
const count = z.number().nonnegative();
const time = z.iso.datetime({ offset: true });
const revision = z.object({ commit: string });

/** zod allocates an issue for every invalid element, so it gets the array only up to the first. */
function truncateAfterInvalidString(value: unknown): unknown {
  const index = Array.isArray(value) ? value.findIndex((element) => typeof element !== 'string') : -1;
  return index < 0 ? value : (value as unknown[]).slice(0, index + 1);
}

const PARAMETER_SCHEMAS: Record<Exclude<ValueType & string, 'function'>, z.ZodType> = {
  string,
  strings: z.preprocess(truncateAfterInvalidString, strings),
  boolean,
  integer: z.int().nonnegative(),
  limit: count,
  date: time.transform((text) => new Date(text)),
  commit: revision,
  point: z.union([z.enum(NAMED_POINTS), revision]),
  worktree: string,
};

/** Omits callbacks, which the server replaces with notifications. */
export function createShape(
  parameters: Record<string, Parameter> = {},
  areRequired = false,
): Record<string, z.ZodType> {
  return Object.fromEntries(
    Object.entries(parameters).flatMap(([name, { type, help, isRequired = areRequired }]) => {
      if (type === 'function') return [];
      const schema = typeof type === 'string' ? PARAMETER_SCHEMAS[type] : z.enum(type);
      return [[name, (isRequired ? schema : schema.optional()).describe(help)]];
    }),
  );
}

export const bytes = z.object({ base64: string });
const counts = z.object({ adds: count, dels: count, files: count });
const task = z.object({ id: string, path: string, branch: string, base: string });
const watch = z.object({ id: count });
const removal = z.object({ id: string, saved: boolean, dropped: strings });
const checkpoint = z.object({ commit: string, label: string.optional(), createdAt: time, skipped: strings });
const optionalTrue = z.literal(true).optional();

const commit = z.object({
  commit: string,
  parents: strings,
  subject: string,
  body: string,
  author: z.object({ name: string, email: string, date: time }),
});

const fileChange = z.object({
  path: string,
  oldPath: string.optional(),
  status: z.enum(['added', 'modified', 'deleted', 'renamed', 'copied']),
  adds: count,
  dels: count,
  binary: boolean,
  image: optionalTrue,
  patch: string,
  truncated: optionalTrue,
});

const headState = z.object({
  branch: string.nullable(),
  head: string.nullable(),
  operation: z.enum(['merge', 'rebase', 'cherry-pick', 'revert', 'am', 'bisect']).nullable(),
});

export const RESULT_SCHEMAS: Record<Exclude<MethodName, 'openProject' | 'openWorktree'>, z.ZodType> = {
  'project.create': task,
  'project.task': task,
  'project.tasks': z.array(task),
  'project.prune': z.object({
    removed: z.array(removal),
    kept: z.array(z.object({ id: string, code: string, message: string })),
  }),
  'project.removeWorktree': removal,
  'project.flushRemovals': z.null(),
  'project.recoveries': z.array(
    z.object({ id: string, commit: string, savedAt: time, expiresAt: time, earlier: strings }),
  ),
  'project.recover': task,
  'project.conflicts': z.array(z.object({ tasks: strings, paths: strings })),
  'project.prepare': z.null(),
  'project.spares': z.object({ count, base: string.nullable(), ready: count }),
  'project.watch': watch,
  'worktree.counts': counts.extend({ repointed: optionalTrue }),
  'worktree.stat': string,
  'worktree.changes': z.object({
    files: z.array(fileChange),
    stat: counts,
    version: string,
    repointedHead: z.object({ headBranch: string, taskBranch: string }).optional(),
  }),
  'worktree.patch': bytes,
  'worktree.readFile': bytes,
  'worktree.commits': z.array(commit),
  'worktree.status': headState.extend({
    baseCommit: string,
    ahead: count,
    behind: count,
    dirty: boolean,
    unmerged: strings,
    landed: boolean,
    isBaseDiverged: boolean,
  }),
  'worktree.conflicts': strings,
  'worktree.sizeBytes': count,
  'worktree.watch': watch,
  'worktree.commit': commit.nullable(),
  'worktree.checkpoint': checkpoint,
  'worktree.checkpoints': z.array(checkpoint),
  'worktree.restore': z.object({ undo: checkpoint, changed: strings }),
  'worktree.dropCheckpoints': count,
  'task.inspect': headState.extend({ state: z.enum(['ready', 'unfinished', 'unlinked', 'missing']), locked: boolean }),
  'task.update': z.object({ head: string }),
  'task.land': commit.nullable(),
  'task.setBase': task,
  'task.remove': removal,
};
