// Real repositories, made by real git.
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const makeTemporaryDirectory = () => fs.mkdtempSync(join(tmpdir(), 'd-'));

// By its full path, so that tests can take git off the PATH.
export const GIT = execFileSync('sh', ['-c', 'command -v git'], { encoding: 'utf8' }).trim();
const [major, minor] = execFileSync(GIT, ['version'], { encoding: 'utf8' }).match(/\d+/g).map(Number);
export const isGitAtLeast = (requiredMinor) => major > 2 || minor >= requiredMinor;

export const generateLines = (count, label = 'line') =>
  Array.from({ length: count }, (_, i) => `${label} ${i + 1}\n`).join('');

/** Waits until what was just written is older than the file system's timestamp granularity. */
export const waitForClockTick = () => sleep(30);
/** Waits until the next second, because git compares timestamps in whole seconds. */
export const waitForNextSecond = () => sleep(1030 - (Date.now() % 1000));

export class Repo {
  constructor(readonly dir = makeTemporaryDirectory()) {}

  static create(files = { 'a.txt': generateLines(10) }, ...initOptions) {
    const repo = new Repo();
    repo.git('init', ...initOptions);
    return repo.write(files).commit('base');
  }

  /** A repository on the branch `task`, forked from `main`. */
  static task(files?, ...initOptions) {
    const repo = Repo.create(files, ...initOptions);
    repo.git('checkout', '-b', 'task');
    return repo;
  }

  path(name = '') {
    return join(this.dir, name);
  }

  at(name) {
    return new Repo(this.path(name));
  }

  /** The default directory of this repository's tasks. */
  getTasksDirectory() {
    return new Repo(`${this.dir}.worktrees`);
  }

  run(args, options = {}) {
    const result = spawnSync(GIT, args, {
      cwd: this.dir,
      maxBuffer: Infinity,
      ...options,
      env: { ...process.env, ...options.env },
    });
    if (result.status !== 0 && !options.mayFail)
      throw new Error(`git ${args.join(' ')}: ${result.error ?? result.stderr + result.stdout}`);
    return result.stdout.toString();
  }

  git(...args) {
    return this.run(args).trimEnd();
  }

  /** Runs git in the snapshot store, which has the checkpoints and the recoveries. */
  snapshotGit(...args) {
    return this.git(`--git-dir=${this.getSnapshotStore()}`, ...args);
  }

  getSnapshotStore() {
    return join(this.git('rev-parse', '--path-format=absolute', '--git-common-dir'), 'taskdiff/snapshots');
  }

  tryGit(...args) {
    return this.run(args, { mayFail: true }).trimEnd();
  }

  config(settings) {
    for (const [key, value] of Object.entries(settings)) this.git('config', key, String(value));
    return this;
  }

  /** A value is content, `{ link }`, `{ executable }`, or null to remove the path. */
  write(files) {
    for (const [name, value] of Object.entries(files)) {
      const path = this.path(name);
      const existing = fs.existsSync(join(path, '..')) && fs.lstatSync(path, { throwIfNoEntry: false });
      if (existing && (!existing.isFile() || value === null || typeof value.link === 'string'))
        fs.rmSync(path, { recursive: true });
      if (value === null) continue;
      fs.mkdirSync(join(path, '..'), { recursive: true });
      if (typeof value.link === 'string') fs.symlinkSync(value.link, path);
      else fs.writeFileSync(path, value.executable ?? value);
      if (value.executable !== undefined) fs.chmodSync(path, 0o755);
    }
    return this;
  }

  read(name) {
    return fs.readFileSync(this.path(name), 'utf8');
  }

  has(name = '') {
    return fs.lstatSync(this.path(name), { throwIfNoEntry: false }) !== undefined;
  }

  move(from, to) {
    fs.mkdirSync(join(this.path(to), '..'), { recursive: true });
    fs.renameSync(this.path(from), this.path(to));
    return this;
  }

  commit(message = 'work', date?) {
    this.git('add', '-A');
    this.run(['commit', '--allow-empty', '-m', message], { env: { GIT_COMMITTER_DATE: date, GIT_AUTHOR_DATE: date } });
    return this;
  }

  id(revision = 'HEAD') {
    return this.git('rev-parse', revision);
  }

  gitPath(name) {
    return this.git('rev-parse', '--path-format=absolute', '--git-path', name);
  }

  clone(...options) {
    const copy = new Repo();
    copy.git('clone', ...options, `file://${this.dir}`, '.');
    return copy;
  }

  addWorktree(branch = 'task', start = 'main') {
    const worktree = new Repo();
    this.git('worktree', 'add', '-b', branch, worktree.dir, start);
    return worktree;
  }

  /** Every file and directory, with all the stat data that a write would change. */
  snapshot() {
    const listing = spawnSync('find', ['.', '-mindepth', '1', '-printf', '%P %s %T@ %C@\\0'], {
      cwd: this.dir,
      encoding: 'utf8',
    });
    return listing.stdout.split('\0').sort();
  }
}
