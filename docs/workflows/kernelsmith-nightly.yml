# Fuzzes the default branch each night, and fails once for each bug that is new or has returned.
# Copy this to .github/workflows/ in a fork of llvm-project, and set the repository variable KERNELSMITH_GIT_URL.
name: Fuzz nightly

on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:

permissions:
  contents: read

# Two runs at once would each save a folder that lacks the other's findings.
concurrency: kernelsmith-nightly

defaults:
  run:
    shell: bash

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    env:
      CCACHE_DIR: ${{ github.workspace }}/ccache
      CCACHE_BASEDIR: ${{ github.workspace }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install kernelsmith
        env:
          KERNELSMITH_GIT_URL: ${{ vars.KERNELSMITH_GIT_URL }}
        run: |
          curl -fsSL https://apt.llvm.org/llvm.sh | sudo bash -s 22
          sudo apt-get install -y ccache ninja-build
          git clone --depth 1 "${KERNELSMITH_GIT_URL:?set this repository variable}" "$RUNNER_TEMP/kernelsmith"
          make -C "$RUNNER_TEMP/kernelsmith" install

      - uses: actions/cache/restore@v4
        with:
          path: ccache
          key: ccache-${{ github.run_id }}
          restore-keys: ccache-

      - name: Build LLVM
        run: |
          cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release \
            -DLLVM_TARGETS_TO_BUILD=SPIRV -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
          ninja -C build llvm-config llc opt

      # The caches are saved by steps of their own, because a job that fails would otherwise save none.
      - uses: actions/cache/save@v4
        with:
          path: ccache
          key: ccache-${{ github.run_id }}

      - uses: actions/cache/restore@v4
        with:
          path: known
          key: known-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: known-

      - name: Learn the bugs that are there already, on the first night
        run: test -d known || kernelsmith fuzz --llvm build --time 1h -o known

      - name: Fuzz
        run: |
          kernelsmith retest known --llvm build || true
          status=0
          kernelsmith fuzz --llvm build --known known --seed "$(date +%s)000" --time 1h --fail-on-new -o tonight ||
            status=$?
          kernelsmith merge tonight -o known
          exit "$status"

      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: known
          key: known-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tonight
          path: tonight
