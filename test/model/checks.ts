// What must hold after every step. The model has every branch and file, so a call that touches another one fails here.
import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { expect } from 'vitest';
import { type Fixture, IGNORED_FILE } from './fixture.js';
import { type Commit, listChangedPaths, mergeTrees, SUBMODULE_PATH, type Tree } from './graph.js';
import {
  type Checkout,
  findAncestor,
  findTip,
  getBranchName,
  isBaseDiverged,
  isDirty,
  isLanded,
  type Model,
  type Task,
} from './model.js';

const hashObject = (type: string, body: Buffer) =>
  hash('sha1', Buffer.concat([Buffer.from(`${type} ${body.length}\0`), body]));

function hashTree(tree: Tree) {
  const entries = [...tree.keys()].sort().flatMap((path) => {
    const isGitlink = path === SUBMODULE_PATH;
    const id = isGitlink ? tree.get(path) : hashObject('blob', Buffer.from(tree.get(path)));
    return [Buffer.from(`${isGitlink ? 160000 : 100644} ${path}\0`), Buffer.from(id, 'hex')];
  });
  return hashObject('tree', Buffer.concat(entries));
}

function readTree(repo, ref: string) {
  const paths = repo.git('ls-tree', '--name-only', ref).split('\n');
  const readEntry = (path) =>
    path === SUBMODULE_PATH ? repo.id(`${ref}:${path}`) : repo.run(['show', `${ref}:${path}`]);
  return Object.fromEntries(paths.map((path) => [path, readEntry(path)]));
}

/** Each ref is at the model's commit, and there is no other. It also gives the model's new commits their ids. */
function checkRefs(model: Model, { main }: Fixture) {
  const expectedRefs = new Map<string, Commit>([
    ...[model.main, ...model.tasks].map((each) => [`refs/heads/${getBranchName(each)}`, each.head] as const),
    ['refs/remotes/origin/main', model.upstream],
  ]);
  if (model.staging) expectedRefs.set('refs/remotes/staging/main', model.staging);
  const rows = main
    .git('for-each-ref', '--format=%(refname) %(objectname) %(tree) %(parent)')
    .split('\n')
    .map((line) => line.trimEnd().split(' '))
    .filter(([ref]) => !ref.startsWith('refs/taskdiff/') && ref !== 'refs/remotes/origin/HEAD');
  expect(rows.map(([ref]) => ref).sort(), 'refs').toEqual([...expectedRefs.keys()].sort());
  for (const [ref, id, treeId, ...parentIds] of rows) {
    const commit = expectedRefs.get(ref);
    const expectedTreeId = hashTree(commit.tree);
    // Reading the files takes many processes, and only serves the failure's diff.
    if (treeId !== expectedTreeId)
      expect(readTree(main, ref), `tree of ${ref}`).toEqual(Object.fromEntries(commit.tree));
    expect(treeId, `tree of ${ref}`).toBe(expectedTreeId);
    const expectedParentIds = commit.parents.map((parent, index) => (parent.id ??= parentIds[index]));
    expect({ id, parentIds }, ref).toEqual({ id: (commit.id ??= id), parentIds: expectedParentIds });
  }
}

/** By the path of an index: its fingerprint and HEAD when it last equalled HEAD. */
const checkedIndexes = new Map<string, string>();

function checkCheckout(checkout: Checkout, fixture: Fixture) {
  const repo = fixture.getRepo(checkout);
  const isMain = repo === fixture.main;
  const readEntry = (path: string) => (path === SUBMODULE_PATH ? fixture.readSubmoduleHead(checkout) : repo.read(path));
  const expectedFiles = new Map(checkout.files);
  // A landing leaves the main checkout's submodules alone, as `git merge` does.
  const isCompared = (path: string) => !isMain || path !== SUBMODULE_PATH;
  if (isMain) expectedFiles.set(IGNORED_FILE.path, IGNORED_FILE.content).delete(SUBMODULE_PATH);
  const paths = fs.readdirSync(repo.dir).filter((path) => path !== '.git' && isCompared(path));
  const files = Object.fromEntries(paths.map((path) => [path, readEntry(path)]));
  expect(files, `files of ${checkout.name}`).toEqual(Object.fromEntries(expectedFiles));

  const gitDirectory = fixture.findGitDirectory(repo);
  const head = gitDirectory.read('HEAD');
  expect(head, `HEAD of ${checkout.name}`).toBe(`ref: refs/heads/${getBranchName(checkout)}\n`);
  const fingerprint = `${hash('sha1', fs.readFileSync(gitDirectory.path('index')))} ${checkout.head.id}`;
  if (checkedIndexes.get(gitDirectory.dir) !== fingerprint)
    expect(repo.git('diff-index', '--cached', '--name-only', 'HEAD'), `staged paths of ${checkout.name}`).toBe('');
  checkedIndexes.set(gitDirectory.dir, fingerprint);
}

async function checkTask(model: Model, task: Task, fixture: Fixture) {
  const [ancestor, tip] = [findAncestor(model, task), findTip(model, task.base)];
  const realTask = fixture.getTask(task);
  const formatLine = (sign: string, content?: string) => (content === undefined ? '' : sign + content);
  const expectedChanges = listChangedPaths(ancestor.tree, task.files).map((path) => [
    path,
    formatLine('-', ancestor.tree.get(path)) + formatLine('+', task.files.get(path)),
  ]);
  const changes = (await realTask.changes()).files.map(({ path, patch }) => [path, patch.replace(/^.*@@\n/s, '')]);
  expect(Object.fromEntries(changes), `changes of ${task.name}`).toEqual(Object.fromEntries(expectedChanges));
  // The landing steps expect their conflicts from the same merge.
  const { conflicts } = mergeTrees(ancestor.tree, tip.tree, task.files);
  expect(await realTask.conflicts(), `conflicts of ${task.name}`).toEqual(conflicts);
  expect(await realTask.status(), `status of ${task.name}`).toMatchObject({
    dirty: isDirty(task),
    operation: null,
    landed: isLanded(model, task) ?? expect.any(Boolean),
    isBaseDiverged: isBaseDiverged(model, task),
  });
  expect(realTask.base, `base of ${task.name}`).toBe(getBranchName(task.base));
}

export async function checkInvariants(model: Model, fixture: Fixture) {
  checkRefs(model, fixture);
  for (const checkout of [model.main, ...model.tasks]) checkCheckout(checkout, fixture);
  for (const task of model.tasks) await checkTask(model, task, fixture);
  expect(fixture.warnings, 'warnings').toEqual([]);
}
