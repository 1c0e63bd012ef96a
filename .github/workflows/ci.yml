name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_TERM_COLOR: always

jobs:
  simulator:
    name: Checks, and tests on the simulator
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gramlin/tools
          key: tools-${{ runner.os }}-${{ hashFiles('xtask/src/tools.rs') }}
      - run: rustup toolchain install
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run

  portable:
    name: Builds without CUDA
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      # The oldest Rust that the crates support.
      - run: rustup toolchain install 1.95 --profile minimal
      - run: >-
          cargo +1.95 check --locked --package gramlin --features arrow,nalgebra,ndarray,serde

  gpu:
    name: Tests on a GPU
    # Set the repository variable GPU_RUNNER to true once a runner with these labels, rustup, the
    # NVIDIA driver, cuBLAS and cuSOLVER is registered. Pull requests never run on it.
    if: vars.GPU_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    env:
      GRAMLIN_REQUIRE_GPU: "1"
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install
      - run: cargo run --release --example doctor -- --check
        env:
          GRAMLIN_DEVICE: gpu
      - run: cargo test
      - name: Full-size tests
        run: cargo test --tests -- --ignored --skip reference_data_ --skip pinned_tools_
      - run: cargo run --release --example irls
        env:
          GRAMLIN_DEVICE: gpu
      - run: cargo xtask bench --json
