#!/usr/bin/env bash
# Packs this machine's release binary as an archive, a wheel, npm tarballs and a Claude Code plugin, in target/dist.
# Needs maturin and npm. Publishes nothing.
set -euo pipefail
# shellcheck source=packaging/target.sh
source "$(dirname "$0")/target.sh"

pack_archive() {
    local name=rulehook-$version-$target
    local stage=$dist/$name
    mkdir -p "$stage/completions"
    cp "$binary" LICENSE README.md "$stage"
    "$binary" man --into "$stage/man"
    "$binary" completions bash >"$stage/completions/rulehook.bash"
    "$binary" completions zsh >"$stage/completions/_rulehook"
    "$binary" completions fish >"$stage/completions/rulehook.fish"
    "$binary" completions powershell >"$stage/completions/_rulehook.ps1"
    (cd "$dist" && tar -czf "$name.tar.gz" "$name")
    rm -r "$stage"
}

pack_wheel() {
    local options=(--release --out "$dist")
    # A static binary needs no C library, so it can claim the oldest one that Rust supports.
    [[ $target != *-linux-* ]] || options+=(--compatibility manylinux2014)
    maturin build "${options[@]}"
    require_static
}

pack_plugin() {
    local name=rulehook-claude-plugin-$version-$target
    packaging/plugin/build.sh "$dist/$name" "$version" "$target=$binary"
    (cd "$dist" && tar -czf "$name.tar.gz" "$name")
    rm -r "${dist:?}/$name"
}

rm -rf "$dist"
# Maturin builds the binary that the others then take.
pack_wheel
pack_archive
pack_plugin
node packaging/npm/pack.mjs "$binary" "$dist"
ls "$dist"
