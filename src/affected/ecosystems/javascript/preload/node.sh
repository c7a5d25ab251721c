#!/bin/sh
# Stands first on the PATH as `node`, so that a script that overwrites NODE_OPTIONS still loads the preload.
here=${0%/*}
case ${NODE_OPTIONS-} in
*"$here/preload.cjs"*) ;;
*) export NODE_OPTIONS="${NODE_OPTIONS-} --require \"$here/preload.cjs\"" ;;
esac

# A version manager's own shim looks for the next `node` on the PATH, and must not find this one again.
PATH=:$PATH:
while [ "${PATH#*":$here:"}" != "$PATH" ]; do
    PATH=${PATH%%":$here:"*}:${PATH#*":$here:"}
done
PATH=${PATH#:}
PATH=${PATH%:}

# Node reads these options of its test runner before any preload.
case " $* " in
*" --test "*)
    for argument; do
        shift
        case $argument in
        --watch | --test-update-snapshots) ;;
        *) set -- "$@" "$argument" ;;
        esac
    done
    ;;
esac
exec node "$@"
