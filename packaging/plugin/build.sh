#!/usr/bin/env bash
# build.sh DIRECTORY VERSION TARGET=BINARY...
# Writes a Claude Code marketplace that holds the rulehook plugin, with a binary for each Rust target.
set -euo pipefail

here=$(dirname "$0")
marketplace=$1 version=$2
shift 2
plugin=$marketplace/rulehook

mkdir -p "$marketplace/.claude-plugin" "$plugin"/{.claude-plugin,hooks,bin}
cp "$here/marketplace.json" "$marketplace/.claude-plugin"
sed "s/VERSION/$version/" "$here/plugin.json" >"$plugin/.claude-plugin/plugin.json"
cp "$here/hooks.json" "$plugin/hooks"
cp "$here/../../LICENSE" "$plugin"

for build in "$@"; do
    target=${build%%=*} binary=${build#*=}
    # A lone binary needs no script in front of it, which would slow every call.
    if (($# == 1)); then directory=$plugin/bin; else directory=$plugin/libexec/$target; fi
    mkdir -p "$directory"
    install -m 755 "$binary" "$directory"
done
if (($# > 1)); then
    install -m 755 "$here/launcher.sh" "$plugin/bin/rulehook"
fi
