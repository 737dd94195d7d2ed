#!/usr/bin/env bash
# Runs the engine's tests, or the given files, without Linux-specific calls. That is the
# code that macOS runs.
set -euo pipefail
shopt -s extglob
cd "$(dirname "$0")/.."
source scripts/variant.sh
node scripts/build.js
[ $# -gt 0 ] || set -- test/diff test/workspace test/worktree/!(interrupted).test.ts test/provision/{spares,submodules}

# Reusing the default build's object files limits compilation to the targets that differ.
mkdir -p build/portable/build
if [ -d build/Release ]; then cp -a build/Release build/portable/build; fi
enter_variant_directory portable
GYP_DEFINES=portable=1 node -e "import('./scripts/addon.js').then((addon) => addon.compileAddon())"

linux_only='inotify|/proc/|^(unshare|prctl|pipe2|preadv(64v)?2|posix_fadvise(64)?|sched_getaffinity)$'
if strings "$(node -e "import('./scripts/addon.js').then((addon) => console.log(addon.ADDON))")" | grep -E "$linux_only"; then
  echo 'The portable addon references the Linux-specific symbols above.' >&2
  exit 1
fi
if grep -rnE "['\`\"]/proc" src --exclude=proc.ts; then
  echo 'Only src/platform/proc.ts may read /proc.' >&2
  exit 1
fi
TASKDIFF_PORTABLE=1 TASKDIFF_SEEDS=${TASKDIFF_SEEDS:-1} node node_modules/vitest/vitest.mjs run "$@" --tagsFilter '!other-backend'
