#!/usr/bin/env bash
# run.sh [INSTALL]...
# Installs rulehook in each way, outside the checkout, and has it do its main job. Default: every way.
# Run dist.sh first. `crate` and `git` compile it again; CARGO_PROFILE=dev makes that quicker.
set -euo pipefail
# shellcheck source=packaging/target.sh
source "$(dirname "$0")/../target.sh"

checkout=$PWD
installs=(archive wheel npm_tarballs npm npm_without_scripts npm_without_binary pnpm crate git)
[[ $# == 0 ]] || installs=("$@")

main_job() {
    "$checkout/packaging/check/main-job.sh" "$1"
}

is_native() {
    cmp "$binary" "$1/rulehook"
}

npm_install() {
    npm install --global --prefix "$PWD" --cache "$PWD/cache" --registry "$registry" \
        --no-audit --no-update-notifier --loglevel error "$@" >/dev/null
}

cargo_install() {
    cargo install --quiet --locked --profile "${CARGO_PROFILE:-release}" --root "$PWD" "$@"
}

check_archive() {
    tar -xzf "$dist/rulehook-$version-$target.tar.gz" --strip-components 1
    ls man/rulehook.1 man/rulehook-init.1 completions/rulehook.bash >/dev/null
    is_native "$PWD"
    main_job "$PWD"
}

check_wheel() {
    python3 -m venv .
    bin/pip install --quiet --no-index --find-links "$dist" rulehook
    is_native "$PWD/bin"
    main_job "$PWD/bin"
}

check_npm_tarballs() {
    npm_install --offline "$dist"/*.tgz
    main_job "$PWD/bin"
    is_native "$PWD/bin"
}

check_npm() {
    npm_install --allow-scripts=rulehook rulehook
    is_native "$PWD/bin"
    main_job "$PWD/bin"
}

check_npm_without_scripts() {
    npm_install --ignore-scripts rulehook
    main_job "$PWD/bin"
    is_native "$PWD/bin"
}

check_npm_without_binary() {
    npm_install --offline --ignore-scripts "$dist/rulehook-$version.tgz"
    if bin/rulehook --version 2>complaint; then
        return 1
    fi
    grep --quiet "holds the binary, is not installed" complaint
}

check_pnpm() {
    HOME=$PWD PNPM_HOME=$PWD/bin PATH=$PWD/bin:$PATH \
        pnpm add --global --silent --store-dir "$PWD/store" --registry "$registry" rulehook
    main_job "$PWD/bin"
}

check_crate() {
    cargo package --quiet --locked --allow-dirty --no-verify --manifest-path "$checkout/Cargo.toml"
    tar -xzmf "$CARGO_TARGET_DIR/package/rulehook-$version.crate"
    cargo_install --path "rulehook-$version"
    main_job "$PWD/bin"
}

check_git() {
    cargo_install --git "file://$checkout" rulehook
    main_job "$PWD/bin"
}

scratch=$(mktemp -d)
mkfifo "$scratch/address"
node packaging/check/registry.mjs "$dist" >"$scratch/address" &
server=$!
trap 'kill $server; rm -rf "$scratch"' EXIT
read -r registry <"$scratch/address"

for install in "${installs[@]}"; do
    mkdir "$scratch/$install"
    cd "$scratch/$install"
    printf '%-20s ' "$install"
    "check_$install"
    echo ok
done
