#!/usr/bin/env bash
# Rewrites hot-code.txt: the functions that everyday hook calls run, the most common calls' first.
# Run it on Linux, with valgrind, when the guard rows of the benchmark drift. A stale list is harmless.
set -euo pipefail
cd "$(dirname "$0")/.."
list=$PWD/build/hot-code.txt

if [[ -z "${RULEHOOK:-}" ]]; then
    cargo rustc --locked --release --bin rulehook -- -C strip=none
    RULEHOOK=${CARGO_TARGET_DIR:-$PWD/target}/release/rulehook
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
isolated() { env -i HOME="$scratch" PATH="$PATH" "$@"; }

# Prints the functions that one event runs. The commands in these payloads are only ever text.
trace() {
    printf '{"session_id": "s", "transcript_path": "%s", "cwd": "%s", "hook_event_name": "%s", %s}' \
        "$scratch/.claude/s.jsonl" "$PWD" "$1" "$2" >../payload
    isolated "$RULEHOOK" hook <../payload >/dev/null
    isolated valgrind --quiet --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=../trace \
        "$RULEHOOK" hook <../payload >/dev/null
    sed -nE "s/^fn=([^']+).*/\1/p" ../trace | sort -u >../functions
    grep '^_[ZR]' ../functions
    # The C library is placed by object file, in the variants for every processor.
    awk 'NR == FNR { ran[$0]; next } $NF in ran { split($1, place, ":"); print place[2] }' ../functions ../libc |
        sed -E 's/-(avx|evex|sse).*/-*.o/'
}
call() { printf '"tool_name": "%s", "tool_use_id": "t", "tool_input": %s' "$1" "$2"; }
shell() { trace PreToolUse "$(call Bash "{\"command\": \"$1\", \"description\": \"d\"}")"; }

mkdir "$scratch/project" && cd "$scratch/project"
nm --print-file-name --defined-only --quiet "$(cc -print-file-name=libc.a)" >../libc
isolated git init --quiet
isolated "$RULEHOOK" init --host claude >/dev/null
{
    shell 'cargo test --workspace 2>&1 | tail -20'
    shell 'git status && git push origin main && git reset --hard'
    trace PreToolUse "$(call Read '{"file_path": "src/main.rs"}')"
    trace PreToolUse "$(call Edit '{"file_path": ".env", "old_string": "a", "new_string": "b"}')"
    shell "cd src && grep -rn 'a b' . | head; sed -n 1,9p \\\"\$F\\\" > out; rm -rf build *.o"
    shell "cat > notes.md <<'E'\\ntext\\nE\\ngit commit -m \\\"\$(cat notes.md)\\\""
    trace PostToolUse "$(call Read '{"file_path": "a"}'), \"tool_response\": {\"text\": \"a\"}"
    trace PostToolBatch "\"tool_calls\": [{$(call Read '{"file_path": "a"}'), \"tool_response\": \"a\"}]"
} | awk '!seen[$0]++' >"$list"
