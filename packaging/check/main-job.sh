#!/usr/bin/env bash
# main-job.sh DIRECTORY
# Has the rulehook in DIRECTORY set up a throwaway repository, deny a command and explain why.
set -euo pipefail

HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
unset "${!XDG_@}" "${!GIT_@}" "${!CLAUDE@}"
mkdir "$HOME/project" "$HOME/bin"
cd "$HOME/project"

# Any start of Node or Python fails.
for interpreter in node python python3; do
    ln -s "$(type -P false)" "$HOME/bin/$interpreter"
done
PATH=$HOME/bin:$1:$PATH

expect() {
    [[ $2 == *"$1"* ]] || { echo "expected $1 in: $2" >&2 && exit 1; }
}

expect "$1/rulehook" "$(command -v rulehook)"
git init --quiet
rulehook init >/dev/null
expect "rulehook hook" "$(cat .claude/settings.json)"

# The command is only text in a payload, which goes to the hook through a shell, as a host sends it.
answer=$(sh -c 'rulehook hook' <<JSON
{"session_id": "check", "transcript_path": "$HOME/.claude/check.jsonl", "cwd": "$PWD",
 "hook_event_name": "PreToolUse", "tool_name": "Bash",
 "tool_input": {"command": "git status && git reset --hard"}}
JSON
)
expect '"permissionDecision":"deny"' "$answer"
expect "git/reset-hard" "$(rulehook explain)"
