// The agent and user actors, which run git directly. Any command may fail, because other actors modify the repository.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';

/** Returns git's trimmed stdout, or undefined if git failed. */
function spawnGit(args, options) {
  const { status, stdout } = spawnSync('git', args, { encoding: 'utf8', ...options });
  return status === 0 ? stdout.trim() : undefined;
}

/** The agent's working directory is its worktree, so the agent follows the worktree when that is renamed. */
export function createAgentStepRunner({ root, tasks }, random, actionLog) {
  const worktreesDirectory = join(root, '.ai/cezar/worktrees');
  // In a directory that has lost its `.git`, git must not find the main checkout.
  const runGit = (...args) => spawnGit(args, { env: { ...process.env, GIT_CEILING_DIRECTORIES: worktreesDirectory } });
  let task;
  const writeLine = (path = actionLog.createUniqueName()) => actionLog.writeUniqueLine(path, { task }) && path;
  const commitFile = (path = writeLine()) => path && runGit('add', path) !== undefined && runGit('commit', '-m', path);
  const logBranch = (name, output) =>
    output !== undefined && actionLog.appendEntry({ ref: `refs/heads/${name}`, id: 'any' });

  const steps = {
    write: () => writeLine(),
    append() {
      const ownFiles = fs.readdirSync('.').filter((name) => name.startsWith(actionLog.actor));
      if (ownFiles.length > 0) writeLine(random.pickItem(ownFiles));
    },
    commit: () => commitFile(),
    amend() {
      if (commitFile() && !runGit('branch', '--contains', 'HEAD', 'main')) runGit('commit', '--amend', '-m', 'amended');
    },
    detach: () => runGit('checkout', '--detach') !== undefined && commitFile(),
    switchBack: () => runGit('switch', `task/${task}`),
    switchToOwn(name = actionLog.createUniqueName()) {
      logBranch(name, runGit('switch', '-c', name));
    },
    // The renamed branch is still the task's, and is deleted with the task. Its commits must survive.
    rename: () => runGit('branch', '-m', `task/${task}`, `renamed-${actionLog.createUniqueName()}`),
    stash(path = writeLine()) {
      if (path && runGit('add', path) !== undefined) runGit('stash', 'push', '--', path);
    },
    rebase: () => runGit('rebase', 'main') ?? runGit('rebase', '--quit'),
    submodule() {
      if (random.nextBoolean(0.9)) runGit('submodule', 'update', '--init');
      const path = writeLine(`sub/${actionLog.createUniqueName()}`);
      if (!path || !fs.existsSync('sub/.git')) return;
      const runGitInSubmodule = (...args) => runGit('-C', 'sub', ...args) !== undefined;
      if (runGitInSubmodule('add', '-A') && runGitInSubmodule('commit', '-m', 'work') && random.nextBoolean(0.9))
        runGitInSubmodule('push', 'origin', `HEAD:refs/heads/${actionLog.createUniqueName()}`);
    },
  };
  const rareSteps = ['rename', 'switchToOwn', 'submodule'];

  return () => {
    task = random.pickItem(tasks);
    try {
      process.chdir(join(worktreesDirectory, task));
      // An agent starts only in a complete worktree. The rollback of a create deletes both `locked` and `index`.
      const gitDir = runGit('rev-parse', '--absolute-git-dir');
      if (!gitDir || fs.existsSync(join(gitDir, 'locked')) || !fs.existsSync(join(gitDir, 'index'))) return;
      for (let stepIndex = 0; stepIndex < 3; stepIndex++) {
        const name = random.pickItem([...Object.keys(steps), 'switchBack']);
        if (rareSteps.includes(name) && random.nextBoolean(0.7)) continue;
        steps[name]();
        actionLog.appendEntry({ step: name, task });
      }
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
  };
}

export function createUserStepRunner({ root }, random, actionLog) {
  const runGit = (...args) => spawnGit(args, { cwd: root });
  const branches = [];
  let tip = runGit('rev-parse', 'main');
  /** Runs `command` and logs the ref's expected `id`, or `unknown` if the command fails. */
  const setRef = (name, id, ...command) =>
    actionLog.appendEntry({ ref: `refs/heads/${name}`, id: runGit(...command) === undefined ? 'unknown' : id });

  const steps = {
    branch(name = actionLog.createUniqueName()) {
      branches.push(name);
      setRef(name, tip, 'branch', name, tip);
      if (random.nextBoolean(0.7)) runGit('pack-refs', '--all');
    },
    moveBranch: (name = random.pickItem(branches)) => name && setRef(name, tip, 'branch', '--force', name, tip),
    deleteBranch: (name = branches.shift()) => name && setRef(name, null, 'branch', '-D', name),
    commit(name = actionLog.createUniqueName()) {
      actionLog.writeUniqueLine(join(root, name), {});
      runGit('add', name);
      const commitId = /^\[main (\w+)\]/.exec(runGit('commit', '-m', name) ?? '')?.[1];
      if (commitId) actionLog.appendEntry({ onMain: commitId, byUser: true });
      tip = runGit('rev-parse', 'main');
    },
    /** Appends to a file that the user created or that has landed. */
    edit() {
      const name = random.pickItem(fs.readdirSync(root).filter((each) => /^(user|agent)-/.test(each)));
      if (name && actionLog.writeUniqueLine(join(root, name), {}) && random.nextBoolean(0.5)) runGit('add', name);
    },
    packRefs: () => runGit('pack-refs', '--all'),
    pruneWorktrees: () => runGit('worktree', 'prune'),
    gc: () => random.nextBoolean(0.4) && runGit('gc', '--quiet'),
    runMaintenance() {
      const task = random.pickItem(['gc', 'loose-objects', 'incremental-repack', 'commit-graph', 'pack-refs']);
      if (random.nextBoolean(0.5)) runGit('maintenance', 'run', '--quiet', `--task=${task}`);
    },
    pruneLfsObjects: () => random.nextBoolean(0.3) && runGit('lfs', 'prune'),
    pushMirror: () => random.nextBoolean(0.2) && runGit('push', '--quiet', 'mirror'),
  };
  return () => {
    const name = random.pickItem([...Object.keys(steps), 'branch', 'branch']);
    steps[name]();
    actionLog.appendEntry({ step: name });
  };
}
