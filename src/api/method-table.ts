// The methods of the main API, as plain data. The library's validation, the server's schemas and the command's
// options derive from this table. Every method also takes the option `signal`.

/** A list of strings is a choice among them, whose first is the default. */
export type ValueType =
  | 'string'
  | 'strings'
  | 'boolean'
  | 'integer'
  | 'limit'
  | 'date'
  | 'commit'
  | 'point'
  | 'worktree'
  | 'function'
  | readonly [string, ...string[]];

export interface Parameter {
  type: ValueType;
  help: string;
  /** The command's flag, in commander's syntax. Absent if the command takes an operand, or supplies the value. */
  flag?: string;
  /** For an option. Positional arguments are always required. */
  isRequired?: boolean;
}

export interface MethodDeclaration {
  summary: string;
  /** The positional arguments, in order, under the names that the server uses. */
  args?: Record<string, Parameter>;
  options?: Record<string, Parameter>;
}

const declare = (type: ValueType, help: string, flag?: string): Parameter => ({ type, help, flag });

const id = declare('string', 'the task id');
const onProgress = declare('function', 'receives the number of files written');
const onWarning = declare('function', 'receives each warning (default: console.warn)');
const discardWork = declare('boolean', 'delete without saving a recovery', '--discard-work');
const paths = declare('strings', 'only these files or directories');
const allowPaths = declare('strings', 'the protected paths that may be committed', '--allow-paths <paths...>');
const verify = declare('boolean', 'run the pre-commit and commit-msg hooks', '--verify');
const maxBytes = declare('limit', 'reject a larger result with too_large', '--max-bytes <count>');
const forkBase = declare('string', "the ref to fork from (default: the main checkout's branch)", '-b, --base <ref>');
const range = {
  from: declare('point', 'the old side: base, head, index, files or a commit (default: base)', '--from <point>'),
  to: declare('point', 'the new side: base, head, index, files or a commit (default: files)', '--to <point>'),
  paths,
  context: declare('integer', 'the number of context lines around each change', '-U, --unified <lines>'),
  ignoreWhitespace: declare('boolean', 'ignore whitespace when comparing lines', '-w, --ignore-all-space'),
};

const declarations = {
  openProject: {
    summary: 'open a repository and its tasks',
    args: { path: declare('string', 'any path in the repository') },
    options: {
      worktreesDir: declare(
        'string',
        'the directory for new tasks (default: git config taskdiff.worktreesDir, else <root>.worktrees)',
        '--worktrees-dir <path>',
      ),
      branchPrefix: declare(
        'string',
        "the prefix of a new task's branch (default: git config taskdiff.branchPrefix, else task/)",
        '--branch-prefix <text>',
      ),
      onWarning,
    },
  },
  openWorktree: {
    summary: 'open a working tree',
    args: { path: declare('string', 'any path in the working tree') },
    options: {
      base: declare(
        'string',
        "the ref to compare with (default: the task's base, else the remote's default branch)",
        '-b, --base <ref>',
      ),
      taskBranch: declare(
        'string',
        "if HEAD has left this branch, count only the run's changes on the other branch",
        '--task-branch <branch>',
      ),
      runStartedAt: declare('string', 'the start time of that run, in ISO 8601', '--run-started-at <time>'),
      onWarning,
    },
  },

  'project.create': {
    summary: "create a task's worktree, or repair the existing one",
    args: { id },
    options: {
      base: forkBase,
      branch: declare('string', "the task's branch (default: the prefix and the id)", '--branch <name>'),
      onProgress,
    },
  },
  'project.task': { summary: 'find a task by its id', args: { id } },
  'project.tasks': { summary: 'list the tasks, sorted by id' },
  'project.prune': {
    summary: 'remove every task except those to keep, and delete expired recoveries',
    options: {
      keep: { ...declare('strings', 'the ids of the tasks to keep', '--keep <ids...>'), isRequired: true },
      landed: declare('boolean', 'remove only tasks that have landed', '--landed'),
      dryRun: declare('boolean', 'list the tasks without removing them', '-n, --dry-run'),
      discardWork,
    },
  },
  'project.removeWorktree': {
    summary: 'remove a linked worktree that is not a task, after saving a recovery',
    args: { worktree: declare('string', 'the path of the worktree') },
    options: { discardWork },
  },
  'project.flushRemovals': { summary: 'wait until the files of removed tasks are deleted' },
  'project.recoveries': { summary: 'list the recoveries that removals have saved, newest first' },
  'project.recover': {
    summary: 'recreate a removed task from its recovery',
    args: { id },
    options: { commit: declare('string', 'the commit of an earlier recovery', '--commit <id>'), onProgress },
  },
  'project.conflicts': { summary: 'list the pairs of tasks that would conflict' },
  'project.prepare': {
    summary: 'maintain a pool of spare checkouts, which make create much faster',
    options: {
      count: { ...declare('integer', 'the number of spare checkouts; 0 deletes them'), isRequired: true },
      base: forkBase,
    },
  },
  'project.spares': { summary: 'get the configured and the available number of spare checkouts' },
  'project.watch': { summary: 'emit an event when a task is created, changed or removed' },

  'worktree.counts': { summary: 'count the changed lines and files', options: range },
  'worktree.stat': { summary: 'get the output of git diff --stat', options: range },
  'worktree.changes': {
    summary: 'list the changed files, and get the version that identifies the change',
    options: {
      ...range,
      patchCap: declare('limit', "truncate each file's patch (default: 200000)", '--patch-cap <characters>'),
    },
  },
  'worktree.patch': {
    summary: 'get the patch of committed, staged, unstaged and untracked changes',
    options: {
      ...range,
      forApply: declare('boolean', 'include binary content, for "git apply"', '--for-apply'),
      maxBytes,
    },
  },
  'worktree.readFile': {
    summary: "get a file's content at a point",
    args: { file: declare('string', 'the path of the file') },
    options: {
      at: declare('point', 'base, head, index, files or a commit (default: files)', '--at <point>'),
      maxBytes,
    },
  },
  'worktree.commits': {
    summary: 'list the commits since the base, newest first',
    options: { limit: declare('limit', 'the maximum number of commits', '-n, --limit <count>') },
  },
  'worktree.status': {
    summary: 'compare HEAD with the base, and report uncommitted changes and unfinished operations',
  },
  'worktree.conflicts': {
    summary: 'list the paths that would conflict with the base, including uncommitted changes',
    options: { with: declare('worktree', 'compare with this task or worktree instead of the base', '--with <task>') },
  },
  'worktree.sizeBytes': { summary: 'measure the disk usage' },
  'worktree.watch': { summary: 'emit an event when the files, HEAD or the base change' },
  'worktree.commit': {
    summary: 'commit all changes, unless there are conflicts',
    args: { message: declare('string', 'the commit message') },
    options: { verify, allowPaths },
  },
  'worktree.checkpoint': {
    summary: 'record the files, the index and HEAD as a checkpoint',
    options: { label: declare('string', 'a description of the checkpoint', '-m, --label <text>') },
  },
  'worktree.checkpoints': { summary: 'list the checkpoints, newest first' },
  'worktree.restore': {
    summary: "restore a checkpoint's files, after creating a checkpoint that can undo it",
    args: { to: declare('commit', 'a checkpoint, or any other commit') },
    options: { paths, head: declare('boolean', 'also restore HEAD, its branch and the index', '--head') },
  },
  'worktree.dropCheckpoints': {
    summary: 'delete checkpoints',
    options: { before: declare('date', 'delete only checkpoints created before this time', '--before <time>') },
  },

  'task.inspect': { summary: 'get the checked-out branch and the state of the worktree' },
  'task.update': {
    summary: "merge or rebase a task onto the base's new commits; uncommitted changes stay uncommitted",
    options: {
      strategy: declare(['merge', 'rebase'], 'how to integrate the base', '-s, --strategy <name>'),
      keepConflicts: declare('boolean', 'leave conflicts in the worktree, as git does', '--keep-conflicts'),
    },
  },
  'task.land': {
    summary: "commit a task's pending changes, and merge the task into its base branch",
    options: {
      strategy: declare(['squash', 'merge', 'fast-forward'], 'how to integrate the task', '-s, --strategy <name>'),
      message: declare('string', 'the message of the new commit', '-m, --message <text>'),
      expectedVersion: declare(
        'string',
        'reject with stale unless the changes have this version',
        '--expected-version <version>',
      ),
      expectedBase: declare(
        'string',
        'reject with stale unless the base is at this commit',
        '--expected-base <commit>',
      ),
      verify: { ...verify, flag: '--no-verify' },
      allowPaths,
    },
  },
  'task.setBase': {
    summary: "change a task's base; its diff stays the same, and update then moves its commits",
    args: { base: declare('string', 'the new base') },
  },
  'task.remove': {
    summary: "delete a task's worktree and branch, after saving a recovery for 14 days",
    options: { discardWork, keepBranch: declare('boolean', 'do not delete the branch', '--keep-branch') },
  },
} satisfies Record<string, MethodDeclaration>;

/** Also the name of the call on the tracing channel. */
export type MethodName = keyof typeof declarations;

export const METHOD_TABLE: Record<MethodName, MethodDeclaration> = declarations;
