name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: node:26-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - uses: actions/cache@v6
        with:
          path: ~/.cache/taskdiff/nodegit-*.node
          key: nodegit-${{ runner.arch }}-${{ hashFiles('package-lock.json') }}
      - run: bash .ci/run

  benchmark:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: npm run --silent bench >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: benchmark
          path: |
            build/bench.json
            docs/speed.svg

  prebuild-linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: zig
          create-args: zig=0.15
      - run: micromamba run --name zig npm run cross-build
      - uses: actions/upload-artifact@v7
        with:
          name: prebuild-linux
          path: build/archives/*.tar.gz

  # Tests the shipped binaries without emulation.
  test-prebuilt-linux:
    needs: prebuild-linux
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, machine: linux-x64 }
          - { runner: ubuntu-24.04-arm, machine: linux-arm64 }
    runs-on: ${{ matrix.runner }}
    container: node:26-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: prebuild-linux
          path: archives
      - run: npm run build
      - run: tar -xzf archives/*-${{ matrix.machine }}.tar.gz
      - run: npx vitest run test/diff test/workspace test/worktree

  # A Mac's addon comes only from here, and only once the whole suite has passed on it.
  prebuild-mac:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    # A Mac that fails is left out of the package, which then compiles its addon when it is installed there.
    continue-on-error: true
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - name: Install the GNU find that the tests use
        run: brew install findutils && echo "$(brew --prefix findutils)/libexec/gnubin" >> "$GITHUB_PATH"
      - run: npm test
      - run: npm run test:full
      - run: npm run check-install -- ignore-scripts
      - run: npm run prebuild-archive -- archives
      - uses: actions/upload-artifact@v7
        with:
          name: prebuild-mac-${{ runner.arch }}
          path: archives/*.tar.gz

  package:
    needs: [test, test-prebuilt-linux, prebuild-mac]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: actions/download-artifact@v8
        with:
          pattern: prebuild-*
          path: archives
          merge-multiple: true
      - name: Pack, with every prebuilt addon
        run: |
          node scripts/build.js --no-addon
          for archive in archives/*.tar.gz; do tar -xzf "$archive"; done
          npm pack --ignore-scripts
      - uses: actions/upload-artifact@v7
        with:
          name: package
          path: taskdiff-*.tgz
