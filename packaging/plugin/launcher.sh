#!/bin/sh
# The plugin's bin/rulehook, when it holds several binaries: starts the one for this machine.

machine=$(uname -sm)
case $machine in
Darwin*) system=darwin ;;
Linux*) system=linux ;;
*) system=windows ;;
esac
processor=${machine##* }
[ "$processor" != arm64 ] || processor=aarch64

for directory in "${0%/*}/../libexec/$processor"-*"$system"*; do
    [ ! -d "$directory" ] || exec "$directory/rulehook" "$@"
done
echo "rulehook: this plugin has no binary for $machine." >&2
exit 127
