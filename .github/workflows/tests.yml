# The default tests on three systems. `.ci/run` is the whole check, and runs on Linux only.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11" }
          - { os: ubuntu-latest, python: "3.14" }
          - { os: macos-latest, python: "3.13" }
          - { os: windows-latest, python: "3.11" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - name: Keep the fixtures' line ends
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Lint
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: make lint
      - name: Test
        if: runner.os != 'Windows'
        run: python run pytest
      - name: Test what `make windows` runs under Wine
        if: runner.os == 'Windows'
        run: python run pytest -n0 -m "slow or not slow" tests/windows tests/readers
