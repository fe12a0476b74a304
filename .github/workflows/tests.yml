name: tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - if: runner.os == 'Windows'
        id: msys2
        uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          install: mingw-w64-ucrt-x86_64-gcc
      - if: runner.os == 'Windows'
        name: Put cc on the PATH
        run: Add-Content $env:GITHUB_PATH '${{ steps.msys2.outputs.msys2-location }}\ucrt64\bin'
      - run: python -m pip install -c constraints.txt -e ".[dev]"
      - run: hil run --clock lockstep
      # A shared runner stalls too often for the tests that are paced by the wall clock.
      - run: pytest --numprocesses auto -m "not realtime"

  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: ./dev ruff check .
      - run: ./dev ruff format --check .
      - run: ./dev mypy
      - run: ./dev lint-imports --no-logo
