#!/usr/bin/env bash
# Checks the C++ with clang-format and clang-tidy 16. With --format, formats it instead.
# With --layers, runs only the checks of the directory structure.
set -euo pipefail
cd "$(dirname "$0")/.."
mapfile -t files < <(find native -name '*.cc' -o -name '*.c' -o -name '*.h')
if [ "${1:-}" = --format ]; then exec clang-format-16 -i "${files[@]}"; fi

# A directory may include only from itself and from the directories after it.
LAYERS=(unity fuzz binding jobs checkout diff scan index odb filter watch platform simd util libgit2)

status=0
# report_matches MESSAGE COMMAND... fails the run if the command prints anything.
report_matches() {
  local matches
  matches=$("${@:2}" || true)
  if [ -n "$matches" ]; then printf '%s:\n%s\n' "$1" "$matches" >&2 && status=1; fi
}

report_matches 'These directories are missing from LAYERS' \
  grep -vxFf <(printf 'native/%s\n' "${LAYERS[@]}") <(find native -mindepth 1 -maxdepth 1)
higher='\.\.'
for layer in "${LAYERS[@]}"; do
  report_matches "native/$layer may not include from a higher layer" grep -rnE "^#include [<\"]($higher)/" "native/$layer"
  higher+="|$layer"
done
posix_headers='<(sys/.*|linux/.*|dirent|fcntl|poll|pthread|sched|unistd)\.h>|<cerrno>|"platform/posix/'
report_matches 'Only native/platform may use POSIX' \
  grep -rnE "^#include ($posix_headers)|\b(errno|NativeHandle|toDescriptor|TASKDIFF_LINUX_CALLS|mode_t|(AT|O|S)_[A-Z]{4,})\b" native \
  --exclude-dir={platform,simd,unity}
report_matches 'These files are in no unit of native/unity' \
  grep -vxFf <(sed -n 's|^#include "\(.*\)"|native/\1|p' native/unity/*) <(find native -name '*.cc' ! -path 'native/unity/*' ! -path 'native/fuzz/*')
if [ $status != 0 ] || [ "${1:-}" = --layers ]; then exit $status; fi

clang-format-16 --dry-run --Werror "${files[@]}"

flags=(-std=gnu++20 -DNAPI_VERSION=8 -DNAPI_CPP_EXCEPTIONS -I native)
for directory in native/libgit2 vendor/libgit2/{include,src/util,deps/xdiff,deps/zlib} node_modules/node-addon-api \
  "$(node -p "path.join(process.execPath, '../../include/node')")"; do
  flags+=(-isystem "$directory")
done
# HeaderFilterRegex in .clang-tidy extends the checks to the files that a unit includes.
find native/unity native/fuzz -name '*.cc' -print0 | xargs -0 -P "$(nproc)" -I {} clang-tidy-16 --quiet {} -- "${flags[@]}"
