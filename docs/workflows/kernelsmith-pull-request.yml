# Fuzzes the backend functions that a pull request changes, and fails for a bug that its base does not have.
# Copy this to .github/workflows/ in a fork of llvm-project, and set the repository variable KERNELSMITH_GIT_URL.
name: Fuzz the patch

on:
  pull_request:
    paths:
      - llvm/lib/Target/SPIRV/**
      - llvm/test/CodeGen/SPIRV/**

permissions:
  contents: read

concurrency:
  group: kernelsmith-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    env:
      CCACHE_DIR: ${{ github.workspace }}/ccache
      # With paths relative to this, the second build finds nearly all its objects in the cache.
      CCACHE_BASEDIR: ${{ github.workspace }}
    steps:
      # This is the pull request merged into its base, so its first parent is that base.
      - uses: actions/checkout@v4
        with:
          path: new
          fetch-depth: 2
          persist-credentials: false

      - name: Install kernelsmith
        env:
          KERNELSMITH_GIT_URL: ${{ vars.KERNELSMITH_GIT_URL }}
        run: |
          curl -fsSL https://apt.llvm.org/llvm.sh | sudo bash -s 22
          sudo apt-get install -y ccache ninja-build
          git clone --depth 1 "${KERNELSMITH_GIT_URL:?set this repository variable}" "$RUNNER_TEMP/kernelsmith"
          make -C "$RUNNER_TEMP/kernelsmith" install

      - uses: actions/cache@v4
        with:
          path: ccache
          key: ccache-${{ github.run_id }}
          restore-keys: ccache-

      - name: Build LLVM without the patch and with it
        run: |
          git -C new worktree add --detach ../old HEAD^
          for tree in old new; do
            cmake -S "$tree/llvm" -B "$tree/build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
              -DLLVM_TARGETS_TO_BUILD=SPIRV -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
            ninja -C "$tree/build" llvm-config llc opt
          done

      - name: Fuzz
        working-directory: new
        run: |
          git diff HEAD^ |
            kernelsmith fuzz --llvm build --baseline ../old/build --focus-diff - --time 5m --fail-on-new -o ../findings

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: findings
          path: findings
