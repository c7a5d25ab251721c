# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: how a release is built for this machine, and where it goes.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

target=$(rustc --print host-tuple)
version=$(cargo pkgid | sed 's/.*[#@]//')
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
dist=$CARGO_TARGET_DIR/dist
binary=$CARGO_TARGET_DIR/release/rulehook

if [[ $target == *-windows-* ]]; then
    binary+=.exe
    export RUSTFLAGS="-C target-feature=+crt-static"
fi

# On Linux, build/link.rs links statically where it can. A release must not depend on that luck.
require_static() {
    if [[ $target == *-linux-* ]] && ldd "$binary" >/dev/null 2>&1; then
        echo "$binary is not static: install the C library's archives, and name no other linker" >&2
        return 1
    fi
}
