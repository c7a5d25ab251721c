# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: how a release is built for this machine, and where it goes.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

target=$(rustc --print host-tuple)
version=$(cargo pkgid | sed 's/.*[#@]//')
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
dist=$CARGO_TARGET_DIR/dist
executable=rulehook

# Cargo keeps these flags away from build scripts and macros only when it is given a --target.
case $target in
*-linux-*)
    # Loading shared libraries, or relocating a static PIE, is a good part of a whole hook call.
    release_flags="-C target-feature=+crt-static -C relocation-model=static"
    ;;
*-windows-*)
    release_flags="-C target-feature=+crt-static"
    executable=rulehook.exe
    ;;
*)
    release_flags=""
    ;;
esac
binary=$CARGO_TARGET_DIR/$target/release/$executable
