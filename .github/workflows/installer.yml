# The installer's tests, on the systems that the conformance suite cannot run.
name: installer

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
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy
      - run: cargo +1.95 clippy --locked --package flotilla-install --all-targets -- -D warnings
      - run: cargo +1.95 test --locked --package flotilla-install
