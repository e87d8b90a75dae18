name: Checks and site

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      VSUMBENCH_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The real test data may not be redistributed, so the tests of published values skip here.
      - run: bash .ci/run --without-data
      # This downloads the annotations and the linked predictions, and rescores every entry.
      - run: .venv/bin/vsumbench leaderboard check
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -e '.[dev]'
      # A first download into an empty store, and a first score.
      - run: |
          vsumbench data get tvsum --only shots
          vsumbench demo -o demo.json
          vsumbench score demo.json -d demo > score.txt
      # With CI set, a test that lacks the real data would fail.
      - run: env -u CI PYTHONUTF8=1 pytest -n 2 tests/{formats,metrics,scoring,splits,store} tests/test_command_line.py

  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install uv
      - run: bash .ci/lowest

  publish:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    concurrency: pages
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
