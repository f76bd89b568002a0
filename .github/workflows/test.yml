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
          - { python: "3.11", compiler: g++, command: .ci/run }
          - { python: "3.13", compiler: clang++, command: make test-python test-embedding }
          - { python: "3.10", compiler: g++, command: make test-oldest test-dist }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: ${{ matrix.command }}
        env:
          CXX: ${{ matrix.compiler }}
