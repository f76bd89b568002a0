name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { compiler: g++, command: .ci/run }
          - { compiler: clang++, command: make test-python test-embedding }
          - { compiler: g++, command: make test-oldest test-dist }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: ${{ matrix.command }}
        env:
          CXX: ${{ matrix.compiler }}
