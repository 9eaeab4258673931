# A tag such as v0.1.0 makes a draft release. Run by hand, this only builds and tries the packages.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: "20"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      # The image's glibc is older than the runner's, so its binary runs on more systems.
      - name: Build for Linux, and start two nodes
        if: runner.os == 'Linux'
        run: |
          echo "POSTGRES_PASSWORD=$(openssl rand -hex 16)" >deploy/.env
          docker compose -f deploy/compose.yaml up --build --wait
          docker compose -f deploy/compose.yaml cp one:/usr/local/bin/parlor "$RUNNER_TEMP/parlor"
          docker compose -f deploy/compose.yaml down
          scripts/package "$RUNNER_TEMP/parlor"
      - name: Build for macOS
        if: runner.os == 'macOS'
        run: scripts/package

      - run: scripts/try-install packages
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: ls "dist/crates/parlor-${GITHUB_REF_NAME#v}.crate"

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.runner }}
          path: |
            dist/*.tar.gz
            dist/parlor_hub-*.whl
      - uses: actions/upload-artifact@v5
        if: matrix.runner == 'ubuntu-24.04'
        with:
          name: libraries
          path: |
            dist/parlor_sdk-*.whl
            dist/*.tgz

  release:
    if: github.event_name == 'push'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum parlor* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes parlor* SHA256SUMS
