// The real repositories that the steps act on: a bare remote, the user's clone of it, and the tasks in that.
import { rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { openProject } from '../../src/index.js';
import { Repo } from '../support/repo.js';
import { type Commit, listChangedPaths, SUBMODULE_PATH, type Tree } from './graph.js';
import type { Checkout } from './model.js';

export const INITIAL_PATHS = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j'];
/** An ignored file of the user's, in the main checkout. */
export const IGNORED_FILE = { path: 'private.log', content: 'private\n' };
const SUBMODULE_COMMIT_COUNT = 8;

const formatData = (text: string) => `data ${Buffer.byteLength(text)}\n${text}\n`;

/** Sets `main` in `repo` to new commits with `trees`, on top of `parentId`, and returns their ids. */
function importCommits(repo: Repo, trees: Tree[], parentId?: string): string[] {
  const formatEntry = ([path, content]) =>
    path === SUBMODULE_PATH ? `M 160000 ${content} ${path}\n` : `M 100644 inline ${path}\n${formatData(content)}`;
  const commands = trees.flatMap((tree, index) => [
    `commit refs/heads/main\nmark :1\ncommitter Colleague <colleague@example.com> now\n`,
    formatData(`Commit in ${process.env.GIT_COMMITTER_NAME}`),
    index === 0 && parentId ? `from ${parentId}\n` : '',
    `deleteall\n${[...tree].map(formatEntry).join('')}\nget-mark :1\n`,
  ]);
  const options = ['--quiet', '--force', '--date-format=now'];
  return repo
    .run(['fast-import', ...options], { input: commands.join('') })
    .trimEnd()
    .split('\n');
}

export class Fixture {
  project;
  root: Commit;
  unusedGitlinks: string[] = [];
  readonly directory = new Repo();
  readonly remote = this.#createBareRepository('origin');
  readonly main = this.directory.at('main');
  readonly tasks = new Map();
  readonly checkpoints = new Map();
  readonly warnings = [];

  static async createRepositories(hasSubmodule: boolean) {
    const fixture = new Fixture();
    const { remote, main } = fixture;
    const tree = new Map(INITIAL_PATHS.map((path) => [path, `initial ${path}\n`]));
    if (hasSubmodule) {
      const submodule = fixture.#createBareRepository('submodule');
      const trees = Array.from({ length: SUBMODULE_COMMIT_COUNT }, (_, index) => new Map([['version', `${index}\n`]]));
      fixture.unusedGitlinks = importCommits(submodule, trees);
      tree.set(SUBMODULE_PATH, fixture.unusedGitlinks.shift());
      tree.set('.gitmodules', `[submodule "lib"]\n\tpath = ${SUBMODULE_PATH}\n\turl = ${submodule.dir}\n`);
    }
    fixture.root = { tree, parents: [], patchIds: [], id: importCommits(remote, [tree])[0] };
    remote.git('clone', '--template=', ...(hasSubmodule ? ['--recurse-submodules'] : []), '.', main.dir);
    main.write({ '.git/info/exclude': `${IGNORED_FILE.path}\n`, [IGNORED_FILE.path]: IGNORED_FILE.content });
    fixture.project = await openProject(main.dir, { onWarning: (warning) => fixture.warnings.push(warning) });
    return fixture;
  }

  getTask({ name }: Checkout) {
    return this.tasks.get(name);
  }

  getRepo(checkout: Checkout) {
    return checkout.name === 'main' ? this.main : new Repo(this.getTask(checkout).path);
  }

  /** Changes the files of `checkout` from `from` to `to`. */
  writeFiles(checkout: Checkout, from: Tree, to: Tree) {
    const paths = listChangedPaths(from, to);
    this.getRepo(checkout).write(Object.fromEntries(paths.map((path) => [path, to.get(path) ?? null])));
  }

  /** Runs git in `checkout`, and then brings its submodule in line with the model, as a user must. */
  runGit(checkout: Checkout, ...args: string[]) {
    const repo = this.getRepo(checkout);
    repo.git(...args);
    const gitlink = checkout.files.get(SUBMODULE_PATH);
    if (gitlink && this.readSubmoduleHead(checkout) !== gitlink) repo.at(SUBMODULE_PATH).git('checkout', gitlink);
  }

  findGitDirectory(repo: Repo) {
    return repo === this.main
      ? repo.at('.git')
      : new Repo(resolve(repo.dir, repo.read('.git').slice('gitdir: '.length, -1)));
  }

  readSubmoduleHead(checkout: Checkout) {
    const submodule = this.getRepo(checkout).at(SUBMODULE_PATH);
    const head = this.findGitDirectory(submodule).read('HEAD').trimEnd();
    return head.startsWith('ref:') ? submodule.id() : head;
  }

  /** Returns the name of a second remote, which is not the upstream of `main`. */
  addStagingRemote() {
    if (!this.main.read('.git/config').includes('"staging"'))
      this.main.git('remote', 'add', 'staging', this.#createBareRepository('staging').dir);
    return 'staging';
  }

  async deleteRepositories() {
    await this.project.flushRemovals();
    await rm(this.directory.dir, { recursive: true, maxRetries: 5 });
  }

  #createBareRepository(name: string) {
    this.directory.git('init', '--bare', '--template=', name);
    return this.directory.at(name);
  }

  /** A colleague pushes `commits`, each of which is the parent of the next, by force if need be. */
  pushCommits(commits: Commit[]) {
    const trees = commits.map(({ tree }) => tree);
    const ids = importCommits(this.remote, trees, commits[0].parents[0].id);
    for (const [index, commit] of commits.entries()) commit.id = ids[index];
  }
}
