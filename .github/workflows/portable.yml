# The tests that need no Linux, container engine or agent client. .ci/run runs all, on Debian.
name: Portable tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install -e . hypothesis pytest pytest-asyncio pytest-lsp pytest-xdist
      - run: python -m pytest -n auto "@tests/portable/selection.txt"
        env:
          CI: "" # A test whose component is missing is then skipped.
          PYTHONUTF8: "1" # For the tests' own files. test_windows.py runs skilldesk without it.
