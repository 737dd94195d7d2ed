#!/usr/bin/env bash
# Runs the engine's tests on an addon built with sanitizers: scripts/sanitize.sh [address] [thread].
# `address` is AddressSanitizer with UBSan.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/variant.sh
node scripts/build.js
[ $# -gt 0 ] || set -- address thread

for kind in "$@"; do
  case $kind in
    address) checks=address,undefined runtime=libasan.so ;;
    thread) checks=thread runtime=libtsan.so ;;
    *) echo "unknown sanitizer $kind: expected address or thread" >&2 && exit 2 ;;
  esac
  (
    enter_variant_directory "sanitize-$kind"
    export CXXFLAGS="-g1 -O1 -fsanitize=$checks -fno-sanitize-recover=all" LDFLAGS="-fsanitize=$checks"
    # libgit2's SHA-1 reads unaligned words by design. Instrumenting its globals would retain those
    # that refer to the transports, which are not compiled.
    CFLAGS="$CXXFLAGS -fno-sanitize=alignment --param=asan-globals=0" node -e "import('./scripts/steps.js').then((steps) => steps.runNodeGyp(['configure', 'build']))"
    cp build/Release/taskdiff.node prebuilds/*/
    # Node is not instrumented, so only the addon's own memory accesses are checked.
    # Each fork copies the page tables of the quarantine, whose default size of 256 MB adds half to the tests' time.
    export ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=16 UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1 report_thread_leaks=0 report_signal_unsafe=0"
    # Starting git from a sanitized process is slow, and the property tests do little else.
    export TASKDIFF_SEEDS=${TASKDIFF_SEEDS:-1-2}
    SANITIZER_PRELOAD="$(${CXX:-c++} -print-file-name="$runtime") $(${CXX:-c++} -print-file-name=libstdc++.so)" \
      node node_modules/vitest/vitest.mjs run test/diff test/workspace test/host/interference test/repositories/addon-walks test/landing/{conflicts,land,property} test/provision/{includes,spares} test/worktree/{create,autosave,remove,data-loss,stored} \
      --tagsFilter '!other-backend && !sweep'
  )
done
