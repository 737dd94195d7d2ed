// The table that `list` prints and `watch` keeps up to date.
import { getErrorMessage } from '../util/errors.js';
import { type Counts, type Inspection, openWorktree, type Task, type Worktree } from '../index.js';
import { formatCount } from './command.js';
import type { Context } from './context.js';
import { type Column, formatTable } from './table.js';

export interface TaskRow extends Inspection {
  runId: string;
  path: string;
  /** The task's own base; null if that is unknown. */
  baseBranch: string | null;
  /** The ref that `stat` is relative to. */
  base: string | null;
  stat: Counts | null;
  /** Like `stat`, these are null unless the task is ready. */
  ahead: number | null;
  behind: number | null;
  landed: boolean | null;
  /** The paths that would conflict with the base. */
  conflicts: string[] | null;
  sizeBytes: number | null;
  /** The error that left some of these fields null in a ready task. */
  error?: string;
}

const SIZE_UNITS = ['KiB', 'MiB', 'GiB', 'TiB'];

function formatSize(bytes: number): string {
  const unit = Math.max(
    0,
    SIZE_UNITS.findLastIndex((_, i) => bytes >= 1024 ** (i + 1)),
  );
  const size = bytes / 1024 ** (unit + 1);
  return `${size.toFixed(unit > 0 && size < 10 ? 1 : 0)} ${SIZE_UNITS[unit]}`;
}

const formatNote = ({ state, locked, landed, operation, conflicts, error }: TaskRow): string =>
  [
    state !== 'ready' && state,
    locked && 'locked',
    landed && 'landed',
    operation && `${operation} in progress`,
    conflicts?.length && formatCount(conflicts.length, 'conflict'),
    error,
  ]
    .filter(Boolean)
    .join(', ');

const COLUMNS: Column<TaskRow>[] = [
  { title: 'TASK', text: ({ runId }) => runId, shrinks: true },
  { title: 'BRANCH', text: ({ branch }) => branch ?? '(detached)', style: 'cyan', shrinks: true, dropOrder: 1 },
  {
    title: 'BASE',
    text: ({ base }) => base?.replace(/^([\da-f]{10})[\da-f]{30,}$/, '$1') ?? '',
    shrinks: true,
    dropOrder: 3,
  },
  { title: 'FILES', text: ({ stat }) => (stat ? String(stat.files) : ''), alignRight: true },
  { title: 'ADDS', text: ({ stat }) => (stat ? `+${stat.adds}` : ''), alignRight: true, style: 'green' },
  { title: 'DELS', text: ({ stat }) => (stat ? `-${stat.dels}` : ''), alignRight: true, style: 'red' },
  { title: 'AHEAD', text: ({ ahead }) => String(ahead || ''), alignRight: true },
  { title: 'BEHIND', text: ({ behind }) => String(behind || ''), alignRight: true },
  {
    title: 'SIZE',
    text: ({ sizeBytes }) => (sizeBytes === null ? '' : formatSize(sizeBytes)),
    alignRight: true,
    dropOrder: 2,
  },
  { title: 'NOTE', text: formatNote, style: 'yellow', shrinks: true },
];

export const formatTasks = async (rows: TaskRow[]): Promise<string> =>
  rows.length === 0 ? 'No tasks. "taskdiff create" makes one.' : formatTable(COLUMNS, rows);

/** Opens the task's worktree with `base`, if that is defined. */
export const openWithBase = async (context: Context, task: Task, base: string | undefined): Promise<Worktree> =>
  base === undefined ? task : openWorktree(task.path, { base, signal: context.signal });

/** An error is stored in the row, so that it does not affect other tasks. */
export async function readTaskRow(
  context: Context,
  task: Task,
  inspection: Inspection,
  base: string | undefined,
): Promise<TaskRow> {
  const { signal } = context;
  const baseBranch = task.base || null;
  const row: TaskRow = {
    runId: task.id,
    path: task.path,
    ...inspection,
    baseBranch,
    base: base ?? baseBranch,
    stat: null,
    ahead: null,
    behind: null,
    landed: null,
    conflicts: null,
    sizeBytes: null,
  };
  const size = task.sizeBytes({ signal }).catch(() => null);
  try {
    if (inspection.state === 'ready' || inspection.state === 'unlinked') {
      const worktree = await openWithBase(context, task, base);
      const [stat, { head, ahead, behind, landed }] = await Promise.all([
        worktree.counts({ signal }),
        worktree.status({ signal }),
      ]);
      Object.assign(row, { stat, ahead, behind, landed });
      row.conflicts = head === null || behind === 0 || landed ? [] : await worktree.conflicts({ signal });
    }
  } catch (error) {
    row.error = getErrorMessage(error);
  }
  return { ...row, sizeBytes: await size };
}
