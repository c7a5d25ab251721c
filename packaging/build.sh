#!/usr/bin/env bash
# Builds the release binary for this machine, statically linked on Linux, and prints its path.
set -euo pipefail
# shellcheck source=packaging/target.sh
source "$(dirname "$0")/target.sh"

cargo build --locked --release
require_static
echo "$binary"
