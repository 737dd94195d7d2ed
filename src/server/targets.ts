// Resolves the parameters of a request to the project, task or worktree that receives the call.
import { basename } from 'node:path';
import { statIfExists } from '../platform/files.js';
import {
  isTaskId,
  type OnProgress,
  type OnWarning,
  openProject,
  openWorktree,
  type Project,
  type ProjectOptions,
  type Task,
  TaskdiffError,
  type Watch,
  type Worktree,
  type WorktreeOptions,
} from '../index.js';

/** What the connection provides to each request. */
export interface RequestContext {
  signal: AbortSignal;
  onProgress: OnProgress;
  onWarning: OnWarning;
  /** From the server's command line. */
  defaults: Pick<ProjectOptions, 'worktreesDir' | 'branchPrefix'>;
  registerWatch(watch: Watch<unknown>): { id: number };
  closeWatch(id: number): Promise<void>;
}

export type Selector = { path: string; id?: string } & ProjectOptions & WorktreeOptions;

export const resolveProject = (
  { path, worktreesDir, branchPrefix }: Selector,
  { signal, onWarning, defaults }: RequestContext,
): Promise<Project> =>
  openProject(path, {
    worktreesDir: worktreesDir ?? defaults.worktreesDir,
    branchPrefix: branchPrefix ?? defaults.branchPrefix,
    signal,
    onWarning,
  });

export async function resolveTask({ path, id }: Selector, request: RequestContext): Promise<Task> {
  const { signal } = request;
  const project = await resolveProject({ path }, request);
  if (id !== undefined) return project.task(id, { signal });
  const root = (await openWorktree(path, { signal })).path;
  const isAtRoot = (task?: Task): boolean => task?.path === root;
  const candidate = await project.task(basename(root), { signal }).catch(() => undefined);
  const task = isAtRoot(candidate) ? candidate : (await project.tasks({ signal })).find(isAtRoot);
  if (!task) throw new TaskdiffError('not_found', `${root} is not a task; pass a task's path, or its id`);
  return task;
}

export async function resolveWorktree({ path, id, ...options }: Selector, request: RequestContext): Promise<Worktree> {
  const task = id === undefined ? undefined : await resolveTask({ path, id }, request);
  if (task && Object.values(options).every((value) => value === undefined)) return task;
  return openWorktree(task?.path ?? path, { ...options, signal: request.signal, onWarning: request.onWarning });
}

/** `name` is the id of a task in the repository at `path`, or else the path of a worktree. */
export async function resolveIdOrPath(path: string, name: string, request: RequestContext): Promise<Worktree> {
  try {
    if (isTaskId(name)) return await resolveTask({ path, id: name }, request);
  } catch (error) {
    const isPath = error instanceof TaskdiffError && error.code === 'not_found' && statIfExists(name);
    if (!isPath) throw error;
  }
  return resolveWorktree({ path: name }, request);
}
