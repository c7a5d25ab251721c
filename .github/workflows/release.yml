# A tag builds and checks the packages. Nothing is published until someone starts this workflow by
# hand, on that tag, with "publish" ticked.
name: Release

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [".github/**", "packaging/**", "pyproject.toml"]
  workflow_dispatch:
    inputs:
      publish:
        description: Publish the crate, the wheels, the npm packages and a draft release
        type: boolean
        default: false

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: pipx install maturin && npm install --global pnpm@10
      - run: packaging/dist.sh
      - if: runner.os != 'Windows'
        run: packaging/check/run.sh
      - if: runner.os == 'Windows'
        name: Install the wheel and the npm tarballs
        run: |
          python -m venv "$RUNNER_TEMP/wheel"
          "$RUNNER_TEMP/wheel/Scripts/pip" install --no-index --find-links target/dist rulehook
          "$RUNNER_TEMP/wheel/Scripts/rulehook" --version
          for shell in "cmd //c" "pwsh -Command" "bash -c"; do
            npm install --global --offline --ignore-scripts ./target/dist/*.tgz
            $shell "rulehook --version"
            npm uninstall --global rulehook
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist
          if-no-files-found: error

  test:
    if: inputs.publish
    uses: ./.github/workflows/test.yml

  publish:
    if: inputs.publish
    needs: [build, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
      - name: Refuse anything but this version's tag
        run: |
          source packaging/target.sh
          test "$GITHUB_REF" = "refs/tags/v$version"
      - uses: actions/download-artifact@v5
        with:
          path: target/builds
      - name: Gather the packages
        run: |
          mkdir target/archives target/wheels
          cp target/builds/*/*.whl target/wheels
          cp target/builds/*/*.tar.gz target/archives
          source packaging/target.sh
          for archive in target/archives/rulehook-"$version"-*.tar.gz; do
            tar -xzf "$archive" -C target/builds
            name=$(basename "$archive" .tar.gz)
            builds+=("${name#rulehook-"$version"-}=$(echo target/builds/"$name"/rulehook*)")
          done
          packaging/plugin/build.sh "target/rulehook-claude-plugin-$version" "$version" "${builds[@]}"
          tar -czf "target/archives/rulehook-claude-plugin-$version.tar.gz" -C target "rulehook-claude-plugin-$version"
          cd target/archives && sha256sum -- *.tar.gz >SHA256SUMS
      - run: cargo publish --locked
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: target/wheels
      - name: Publish to npm, the binaries before the package that needs them
        run: |
          for tarball in ./target/builds/*/rulehook-[a-z]*.tgz ./target/builds/ubuntu-24.04/rulehook-[0-9]*.tgz; do
            npm publish "$tarball"
          done
        env:
          # Trusted publishing can only be set up for a package that exists, so the first release needs this.
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/archives/*
        env:
          GH_TOKEN: ${{ github.token }}
