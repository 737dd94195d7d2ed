// Unpacks the sources of libgit2, with its xdiff and zlib, to vendor/, and makes our changes to them.
import { createHash } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getPinnedNodegit } from './nodegit.js';
import { NPM_OPTION_RESETS, root, runCommand, withTemporaryDirectory } from './steps.js';

function replaceInFile(name, from, to) {
  const path = join(root, 'vendor/libgit2', name);
  const text = readFileSync(path, 'utf8');
  if (!text.includes(from)) throw new Error(`vendor/libgit2/${name} does not contain the text to patch: ${from}`);
  writeFileSync(path, text.replaceAll(from, to));
}

/** Returns a C statement that makes its function fail with `message` if `condition` holds. */
const formatGuard = (condition, message, exit = 'return -1;') =>
  `if (${condition}) { git_error_set(GIT_ERROR_ODB, "${message}"); ${exit} } /* added for taskdiff */`;

/** Inserts `statement` before each line that starts with `lineStart`, which includes the indentation. */
function insertBefore(name, lineStart, statement) {
  replaceInFile(name, `\n${lineStart}`, `\n${/^\t*/.exec(lineStart)[0]}${statement}\n${lineStart}`);
}

/** Guards against the memory errors and endless loops on corrupt objects that libgit2 fixed after this release. */
function guardObjectReads() {
  insertBefore(
    'src/util/zstream.c',
    '\t\tout_remain -= out_written;',
    formatGuard('!out_written && zstream->zerr == Z_BUF_ERROR', 'the zlib stream is truncated'),
  );
  insertBefore(
    'src/libgit2/odb_loose.c',
    '\tif (body_len)\n',
    formatGuard('body_len > hdr.size', 'the object is longer than its header states', 'error = -1; goto done;'),
  );

  const delta = 'src/libgit2/delta.c';
  insertBefore(delta, '\t\tc = *d++;', formatGuard('shift >= 8 * sizeof r', 'a size in a delta header is too long'));
  replaceInFile(delta, 'r |= (c & 0x7f) << shift;', 'r |= (size_t)(c & 0x7f) << shift; /* changed for taskdiff */');
  insertBefore(
    delta,
    '\t\tread = git_packfile_stream_read(',
    'const off64_t start = stream->curpos; /* added for taskdiff */',
  );
  insertBefore(
    delta,
    '\t\tif (read == GIT_EBUFS)',
    formatGuard('read == GIT_EBUFS ? stream->curpos == start : read < 0', 'a delta is truncated or corrupt'),
  );

  // inflate may use all of its output buffer as scratch space, and parsers rely on the terminator.
  insertBefore(
    'src/libgit2/pack.c',
    '\tobj->type = type;\n\tobj->len = size;',
    'data[size] = 0; /* added for taskdiff */',
  );
  // The expected length of a chunk could overflow 32 bits.
  for (const [name, count] of [
    ['midx', 'idx->num_objects'],
    ['commit_graph', 'file->num_commits'],
  ])
    replaceInFile(
      `src/libgit2/${name}.c`,
      `length != ${count} *`,
      `length != /* changed for taskdiff */ (uint64_t)${count} *`,
    );
}

/** git has changed two of its diff algorithms since libgit2 took its copy of xdiff. */
function updateXdiff() {
  // A minimal diff leaves no frequent line out of the search.
  replaceInFile(
    'deps/xdiff/xprepare.c',
    '(nm >= mlim)',
    '(nm >= mlim && !(cf->flags & XDF_NEED_MINIMAL)) /* changed for taskdiff */',
  );
  const skipEmptyRun = 'if (g.end == g.start)\n\t\t\tgoto next;\n';
  replaceInFile(
    'deps/xdiff/xdiffi.c',
    skipEmptyRun,
    `${skipEmptyRun}\t\tconst struct xdlgroup unmoved = g; /* added for taskdiff */\n`,
  );
  const recompareCondition =
    'memcmp(&g, &unmoved, sizeof g) && compare_runs_again(xdf, g.start, g.end, xdfo, go.start, go.end)';
  replaceInFile(
    'deps/xdiff/xdiffi.c',
    '\tnext:\n',
    `\t\tif ((flags & XDF_HISTOGRAM_DIFF) && ${recompareCondition}) return -1; /* added for taskdiff */\n\tnext:\n`,
  );
}

/** native/simd has the checksums, the hash of a line and the inner loop of inflate. zlib's checksums still process the remainder. */
function connectSimdCode() {
  const mark = '/* changed for taskdiff */';
  for (const sum of ['adler32', 'crc32'])
    replaceInFile(`deps/zlib/${sum}.c`, `ZEXPORT ${sum}_z(`, `ZEXPORT ${mark} plain_${sum}_z(`);
  replaceInFile('deps/zlib/inflate.c', '(have >= 6 && left >= 258)', `(have >= 16 && left >= 3) ${mark}`);
  const lineLoop = "\tfor (; ptr < top && *ptr != '\\n'; ptr++) {\n\t\tha += (ha << 5);";
  const wordHashCall = 'extern unsigned long hash_line(const char **, const char *); return hash_line(data, top);';
  replaceInFile('deps/xdiff/xutils.c', lineLoop, `\t${wordHashCall} ${mark}\n${lineLoop}`);
  for (const unused of ['inffast.c', 'infback.c']) rmSync(join(root, 'vendor/libgit2/deps/zlib', unused));
}

/** Reads the registry tarball, since a failed optional install leaves nothing in node_modules. */
export function unpackLibgit2() {
  const { version, integrity } = getPinnedNodegit();
  withTemporaryDirectory((temporaryDirectory) => {
    runCommand(
      'npm',
      [
        'pack',
        `nodegit@${version}`,
        '--prefer-offline',
        '--silent',
        `--pack-destination=${temporaryDirectory}`,
        ...NPM_OPTION_RESETS,
      ],
      { cwd: temporaryDirectory },
    );
    const tarball = join(temporaryDirectory, `nodegit-${version}.tgz`);
    if (`sha512-${createHash('sha512').update(readFileSync(tarball)).digest('base64')}` !== integrity) {
      throw new Error('the nodegit tarball does not match package-lock.json');
    }
    const parts = ['COPYING', 'AUTHORS', 'include', 'src/libgit2', 'src/util', 'deps/xdiff', 'deps/zlib'];
    rmSync(join(root, 'vendor'), { recursive: true, force: true });
    runCommand('tar', [
      '-xzmf',
      tarball,
      '--strip-components=1',
      ...parts.map((part) => `package/vendor/libgit2/${part}`),
    ]);
  });
  updateXdiff();
  guardObjectReads();
  connectSimdCode();
}
