// Prints the source files of one binding.gyp target.
import { readdirSync } from 'node:fs';

/**
 * The files of libgit2 that the addon can reach, by directory. The linker must discard unused functions, since those
 * refer to files that are not listed. A missing file shows as an undefined symbol when the addon is loaded.
 */
const LIBGIT2_FILES = {
  libgit2: `
    attr attr_file attrcache blob buf cache commit commit_graph commit_list config config_cache config_file
    config_list config_parse config_snapshot crlf delta diff_driver filter grafts ident index index_map indexer
    libgit2 merge merge_driver merge_file midx mwindow object object_api odb odb_loose odb_pack oid oidarray pack
    parse path refdb refs repository revwalk settings signature submodule sysdir tag tree-cache tree`,
  'libgit2/streams': 'mbedtls openssl registry socket',
  'libgit2/transports': 'ssh_libssh2',
  util: `
    alloc custom_tls errors filebuf fs_path futils hash pool posix pqueue rand regexp runtime str thread tsort utf8
    util varint vector wildmatch zstream`,
  'util/allocators': 'failalloc stdalloc',
  'util/hash': 'builtin collisiondetect',
  'util/hash/rfc6234': 'sha224-256',
  'util/hash/sha1dc': 'sha1 ubc_check',
  'util/unix': 'map pthread realpath',
};

const LIBGIT2 = 'vendor/libgit2/src';
const PLATFORM_UNIT = 'native/unity/platform.cc';

const listFiles = (directory, extension) =>
  readdirSync(directory)
    .filter((name) => name.endsWith(extension))
    .map((name) => `${directory}/${name}`);

const listReachableLibgit2Files = () =>
  Object.entries(LIBGIT2_FILES).flatMap(([directory, names]) =>
    names.match(/\S+/g).map((name) => `${LIBGIT2}/${directory}/${name}.c`),
  );

/** For macOS, where the addon exports libgit2's public functions, so that the linker discards none of them. */
const listAllLibgit2Files = () => [
  ...new Set([
    ...listReachableLibgit2Files(),
    ...['libgit2', 'libgit2/streams', 'util', 'util/allocators', 'util/unix'].flatMap((directory) =>
      listFiles(`${LIBGIT2}/${directory}`, '.c'),
    ),
  ]),
];

const targetPlatform = process.env.TASKDIFF_TARGET_PLATFORM ?? process.platform;
const targets = {
  addon: () => listFiles('native/unity', '.cc').filter((file) => file !== PLATFORM_UNIT),
  platform: () => [PLATFORM_UNIT],
  zlib: () => [...listFiles('vendor/libgit2/deps/zlib', '.c'), ...listFiles('native/simd', '.c')],
  xdiff: () => listFiles('vendor/libgit2/deps/xdiff', '.c'),
  libgit2: () => (targetPlatform === 'linux' ? listReachableLibgit2Files() : listAllLibgit2Files()),
};

console.log(targets[process.argv[2]]().sort().join('\n'));
