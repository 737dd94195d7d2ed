// The server's methods: those of the method table, the workspace diffs, and the protocol's own.
import { z } from 'zod';
import { readPackageVersion } from '../api/diagnose.js';
import { METHOD_TABLE, type MethodName } from '../api/method-table.js';
import {
  captureFastPathBaseline,
  captureInPlaceBaseline,
  captureWorkspaceBaseline,
  computeInPlaceDiff,
  computeWorkspaceDiff,
  computeWorkspacePatchFastPath,
  type ForApplyOptions,
  type Watch,
} from '../index.js';
import { bytes, createShape, RESULT_SCHEMAS } from './schemas.js';
import {
  type RequestContext,
  resolveIdOrPath,
  resolveProject,
  resolveTask,
  resolveWorktree,
  type Selector,
} from './targets.js';

export interface Method {
  summary: string;
  params: z.ZodObject;
  result: z.ZodType;
  /** `params` is the output of its schema. */
  run(params: Record<string, unknown>, request: RequestContext): Promise<unknown>;
}

const defineMethod = <Shape extends z.ZodRawShape>(
  summary: string,
  shape: Shape,
  result: z.ZodType,
  run: (params: z.output<z.ZodObject<Shape>>, request: RequestContext) => Promise<unknown>,
): Method => ({ summary, params: z.strictObject(shape), result, run });

const pickProperties = (source: object, names: object): Record<string, unknown> =>
  Object.fromEntries(Object.keys(names).map((name) => [name, (source as Record<string, unknown>)[name]]));

const string = z.string();
const path = string.describe('a path in the repository or the working tree');
const id = string.optional().describe('the task id; path may then be any path in the repository');

/** For each kind of receiver, the parameters that select it. */
const TARGETS = {
  project: { selector: { path, ...createShape(METHOD_TABLE.openProject.options) }, resolve: resolveProject },
  worktree: { selector: { path, id, ...createShape(METHOD_TABLE.openWorktree.options) }, resolve: resolveWorktree },
  task: { selector: { path, id }, resolve: resolveTask },
};

function deriveMethod(name: MethodName, result: z.ZodType): Method {
  const { summary, args = {}, options = {} } = METHOD_TABLE[name];
  const [kind, methodName] = name.split('.') as [keyof typeof TARGETS, string];
  const { selector, resolve } = TARGETS[kind];
  const shape = { ...selector, ...createShape(args, true), ...createShape(options) };
  return defineMethod(summary, shape, result, async (params, request) => {
    const target = await resolve(pickProperties(params, selector) as unknown as Selector, request);
    const values = pickProperties(params, options);
    for (const [option, { type }] of Object.entries(options)) {
      const value = values[option];
      if (option === 'onProgress') values[option] = request.onProgress;
      if (type === 'worktree' && typeof value === 'string')
        values[option] = await resolveIdOrPath(params.path, value, request);
    }
    const method = Reflect.get(target, methodName) as (...args: unknown[]) => Promise<unknown>;
    const positionals = Object.values(pickProperties(params, args));
    const returned = await method.call(target, ...positionals, { ...values, signal: request.signal });
    return methodName === 'watch' ? request.registerWatch(returned as Watch<unknown>) : returned;
  });
}

const diffShape = {
  path,
  ref: string,
  maxBuffer: z.number().nonnegative().optional(),
  forApply: z.boolean().optional(),
};
const diffResult = z.union([string, bytes]);
/** The workspace diffs have one overload for each value of `forApply`. */
const toDiffOptions = (params: object, signal: AbortSignal): ForApplyOptions =>
  ({ ...params, signal }) as ForApplyOptions;

export const METHODS: Record<string, Method> = {
  ...Object.fromEntries(
    Object.entries(RESULT_SCHEMAS).map(([name, result]) => [name, deriveMethod(name as MethodName, result)]),
  ),

  'workspace.captureWorkspaceBaseline': defineMethod(
    'record a directory as a baseline in the repository at gitDir',
    { path, gitDir: string },
    string,
    ({ path, gitDir }, { signal }) => captureWorkspaceBaseline(path, gitDir, { signal }),
  ),
  'workspace.computeWorkspaceDiff': defineMethod(
    'get the patch since a baseline from captureWorkspaceBaseline',
    { ...diffShape, gitDir: string },
    diffResult,
    ({ path, gitDir, ref, ...options }, { signal }) =>
      computeWorkspaceDiff(gitDir, path, ref, toDiffOptions(options, signal)),
  ),
  'workspace.captureFastPathBaseline': defineMethod(
    "get HEAD, if the directory's files are identical to HEAD's",
    { path },
    z.object({ ref: string }).nullable(),
    ({ path }, { signal }) => captureFastPathBaseline(path, { signal }),
  ),
  'workspace.computeWorkspacePatchFastPath': defineMethod(
    'get the patch since a baseline from captureFastPathBaseline',
    diffShape,
    diffResult,
    ({ path, ref, ...options }, { signal }) => computeWorkspacePatchFastPath(path, ref, toDiffOptions(options, signal)),
  ),
  'workspace.captureInPlaceBaseline': defineMethod(
    'get HEAD, if the working tree is clean',
    { path },
    string,
    ({ path }, { signal }) => captureInPlaceBaseline(path, { signal }),
  ),
  'workspace.computeInPlaceDiff': defineMethod(
    'get the patch since a baseline from captureInPlaceBaseline',
    diffShape,
    diffResult,
    ({ path, ref, ...options }, { signal }) => computeInPlaceDiff(path, ref, toDiffOptions(options, signal)),
  ),

  'watch.close': defineMethod('close a watch', { id: z.int() }, z.null(), ({ id }, request) => request.closeWatch(id)),
  'rpc.discover': defineMethod('get this OpenRPC document', {}, z.looseObject({}), () =>
    Promise.resolve(createOpenRpcDocument()),
  ),
};

/** Whether the method's result includes file content, and can therefore have many megabytes. */
export const returnsFileContent = (name = ''): boolean =>
  /^(worktree\.(changes|patch|readFile)$|workspace\.compute)/.test(name);

function createOpenRpcDocument(): object {
  const toJsonSchema = (type: z.core.$ZodType): object => ({
    ...z.toJSONSchema(type, { target: 'draft-7', io: 'input' }),
    $schema: undefined,
  });
  const methods = Object.entries(METHODS).map(([name, { summary, params, result }]) => ({
    name,
    summary,
    paramStructure: 'by-name',
    params: Object.entries<z.ZodType>(params.shape)
      .map(([key, type]) => ({ name: key, required: !type.safeParse(undefined).success, schema: toJsonSchema(type) }))
      .sort((a, b) => Number(b.required) - Number(a.required)),
    result: { name: 'result', schema: toJsonSchema(result) },
  }));
  return { openrpc: '1.3.2', info: { title: 'taskdiff', version: readPackageVersion() }, methods };
}
