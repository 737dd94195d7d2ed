import { expect, test } from 'vitest';
import { Random } from '../../bench/random.js';
import { runCall } from '../../src/util/call.js';
import { Config } from '../../src/git/config.js';
import { worktreeDiff } from '../../src/index.js';
import { selectRefsAndHistory } from '../../src/backends/select-refs.js';
import { getSeeds } from '../support/random-edits.js';
import { Repo } from '../support/repo.js';

const NAMES = ['main', 'a', 'a/b', 'ab', 'origin', 'origin/a', 'origin/HEAD', 'config', 'é', 'beef'];
const REF_PREFIXES = ['refs/heads/', 'refs/heads/', 'refs/tags/', 'refs/remotes/', 'refs/'];

test.each(getSeeds(4))('the ref file reader matches git, seed %i', async (seed) => {
  const random = new Random(seed);
  const repo = Repo.create().commit().commit();
  repo.git('tag', '-a', '-m', 'note', 'annotated');
  const ids = ['HEAD', 'HEAD~1', 'HEAD~2', 'annotated'].map((revision) => repo.id(revision));
  const pickRef = () => random.pickItem(REF_PREFIXES) + random.pickItem(NAMES);
  const commands = [
    // Only commit ids: through a symbolic ref, a branch could get a tag object, which git treats as corruption.
    () => ['update-ref', pickRef(), random.pickItem(ids.slice(0, 3))],
    () => ['update-ref', '--no-deref', '-m', 'move', random.pickItem([pickRef(), 'HEAD']), random.pickItem(ids)],
    () => ['update-ref', '-d', pickRef()],
    () => ['symbolic-ref', '-m', 'point', random.pickItem([pickRef(), 'HEAD']), `refs/heads/${random.pickItem(NAMES)}`],
    () => ['pack-refs', '--all'],
  ];
  const location = { root: repo.dir, gitDir: repo.path('.git'), commonDir: repo.path('.git') };
  const readRefResults = ({ refs, history }) =>
    runCall('test', repo.dir, {}, async (call) => {
      const results = [await refs.readHead(call).catch(() => 'fails')];
      for (const name of NAMES) results.push(await history.resolveCommit(call, name));
      results.push(await refs.listRefs(call, 'refs/heads/'));
      return results;
    });
  const [files, git] = [
    { hasPlainRefs: true, isShallow: false, replacesObjects: false },
    { hasPlainRefs: false, isShallow: false, replacesObjects: true, repository: 'git is the oracle' },
  ].map((fallbackReasons) => selectRefsAndHistory(location, new Config([]), fallbackReasons));
  for (let round = 0; round < 6; round++) {
    for (let step = 0; step < 8; step++) repo.tryGit(...random.pickItem(commands)());
    // Other programs write packed-refs unsorted, and without the `sorted` header.
    if (repo.has('.git/packed-refs') && random.nextBoolean(0.3)) {
      const records = repo.read('.git/packed-refs').match(/^[\da-f].*\n/gm) ?? [];
      repo.write({ '.git/packed-refs': random.sampleItems(records, records.length).join('') });
    }
    expect(await readRefResults(files)).toEqual(await readRefResults(git));
  }
});

test.each(['^', '# pack-refs with: sorted \n^a\n^b\n^c\n', '# pack-refs with: sorted \n\n\nno-space\n'])(
  'worktreeDiff fails as git does if packed-refs contains %j',
  async (text) => {
    const repo = Repo.task().write({ '.git/packed-refs': text });
    expect(() => repo.git('for-each-ref')).toThrow();
    expect(await worktreeDiff(repo.dir, 'main')).toMatch(/^\(diff failed: .*packed-refs/);
  },
);
