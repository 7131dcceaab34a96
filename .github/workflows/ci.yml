# Runs the cells of ci/matrix.toml. Those that need a GPU run on self-hosted runners with the label
# `cuda` or `rocm`, where the repository variable CUDA_RUNNER or ROCM_RUNNER is `true`.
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

jobs:
  list:
    runs-on: ubuntu-24.04
    outputs:
      cells: ${{ steps.list.outputs.cells }}
    steps:
      - uses: actions/checkout@v4
      - id: list
        run: |
          cells=$(cargo xtask ci --list)
          echo "cells=$cells" >> "$GITHUB_OUTPUT"

  cell:
    name: ${{ matrix.cell }}
    needs: list
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        cell: ${{ fromJSON(needs.list.outputs.cells) }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.cell }}
      - run: .ci/run "$CELL"
        env:
          CELL: ${{ matrix.cell }}

  # A pull request can come from anybody, so its code never runs on a self-hosted runner.
  cuda:
    if: vars.CUDA_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, cuda]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run cuda

  rocm:
    if: vars.ROCM_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, rocm]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run rocm
