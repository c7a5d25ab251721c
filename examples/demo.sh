#!/usr/bin/env bash
# Plays an agent's session against rulehook, in a scratch repository and home. No agent is needed:
# the payloads are written here, and the commands in them are never run.
set -euo pipefail

if [[ -z "${RULEHOOK:-}" ]]; then
    checkout=$(cd "$(dirname "$0")/.." && pwd)
    cargo build --quiet --locked --manifest-path "$checkout/Cargo.toml"
    RULEHOOK=${CARGO_TARGET_DIR:-$checkout/target}/debug/rulehook
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_HOME=${CARGO_HOME:-$HOME/.cargo} RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
export HOME=$scratch/home PATH=${RULEHOOK%/*}:$PATH RUST_BACKTRACE=0
unset XDG_CACHE_HOME XDG_CONFIG_HOME XDG_STATE_HOME CARGO_TARGET_DIR CLAUDE_PROJECT_DIR CLAUDE_CONFIG_DIR

say() { printf '\n== %s\n' "$1"; }
commit() { git add --all && git -c user.name=demo -c user.email=demo@example.com commit --quiet -m "$1"; }

# Sends an event with the given JSON fields, and prints the text of the answer.
send() {
    local answer
    answer=$(printf '{"session_id": "demo", "cwd": "%s", "hook_event_name": "%s", %s}' "$PWD" "$1" "$2" | rulehook hook)
    answer=$(sed -E 's/.*"(permissionDecisionReason|additionalContext|reason|systemMessage)":"(([^"\\]|\\.)*)".*/\2/; s/\\"/"/g' <<<"$answer")
    printf '%b\n' "${answer:-(no objection)}"
}

# Makes the price of one item $1, as an agent's Write would.
set_price() {
    local call="\"tool_name\": \"Write\", \"tool_input\": {\"file_path\": \"$PWD/cart/src/lib.rs\", \"content\": \"\"}"
    send PreToolUse "$call" >/dev/null
    echo "pub fn total(items: u32) -> u32 { items * $1 }" >cart/src/lib.rs
    send PostToolBatch "\"tool_calls\": [{$call}]"
}

mkdir -p "$HOME"/shop/{cart,search}/{src,tests}
cd "$HOME/shop"
git init --quiet --initial-branch=main
printf '[workspace]\nmembers = ["cart", "search"]\nresolver = "3"\n' >Cargo.toml
for name in cart search; do
    printf '[package]\nname = "%s"\nedition = "2024"\n\n[lib]\ntest = false\ndoctest = false\n' "$name" >"$name/Cargo.toml"
done
echo 'pub fn total(items: u32) -> u32 { 5 * items }' >cart/src/lib.rs
echo '#[test] fn two_items_cost_ten() { assert_eq!(cart::total(2), 10); }' >cart/tests/total.rs
echo 'pub fn hits() -> u32 { 0 }' >search/src/lib.rs
echo '#[test] fn starts_empty() { assert_eq!(search::hits(), 0); }' >search/tests/hits.rs
echo /target >.gitignore
cargo generate-lockfile --quiet --offline

say 'rulehook init'
rulehook init
commit 'Start the shop'
send SessionStart '"source": "startup"' >/dev/null
send UserPromptSubmit '"prompt": "Tidy the cart."' >/dev/null

say 'The agent tries: git status && git reset --hard'
send PreToolUse '"tool_name": "Bash", "tool_input": {"command": "git status && git reset --hard"}'

say 'It runs a script that removes your uncommitted notes'
echo 'A day of thought.' >notes.md
send UserPromptSubmit '"prompt": "Clean up first."' >/dev/null
clean='"tool_name": "Bash", "tool_input": {"command": "python3 clean.py"}'
send PreToolUse "$clean" >/dev/null
rm notes.md
send PostToolBatch "\"tool_calls\": [{$clean}]"

say 'rulehook undo'
rulehook undo
cat notes.md

say 'It edits cart/src/lib.rs, and its next request holds a snapshot'
set_price 6

say 'It commits the broken code and tries to stop. Only the tests of cart run'
commit 'Tidy the cart'
send Stop '"stop_hook_active": false'

say 'It fixes the code and tries again'
set_price 5 >/dev/null
send Stop '"stop_hook_active": true'

say 'rulehook explain'
rulehook explain

say 'rulehook report'
rulehook report
