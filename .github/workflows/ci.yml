name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90 # a run with cold caches takes about 40
    steps:
      - name: Make room to compile Kubernetes
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6 # keeps the module and build caches
        with:
          go-version: "1.26"
          check-latest: true
          cache-dependency-path: "**/go.sum"
      - name: Keep the tools and the linter's cache
        uses: actions/cache@v4
        with:
          path: |
            ~/go/berth-tools
            ~/.cache/golangci-lint
          key: lint-${{ runner.os }}-${{ hashFiles('.ci/run', '.golangci.yml', '**/go.sum') }}
      - uses: mamba-org/setup-micromamba@v2
      - name: Check, as root for the pool's test hosts
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
      - name: Let the caches be read for saving
        if: always()
        run: sudo chown -R "$USER" ~/go ~/.cache
