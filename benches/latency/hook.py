"""A small guard of the kind that people write by hand, to time rulehook against."""

import json
import re
import sys

REFUSED = [
    r"\bgit\s+reset\s+--hard\b",
    r"\bgit\s+push\b.*\s(--force|-f)(\s|$)",
    r"\bgit\s+clean\s+-\w*f",
    r"\brm\s+-\w*r\w*\s+(/|~|\.)(\s|$)",
    r"\bcat\s+\S*\.env\b",
]


def main() -> None:
    command = json.load(sys.stdin)["tool_input"].get("command", "")
    if any(re.search(pattern, command) for pattern in REFUSED):
        answer = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": "This command loses work or shows secrets.",
        }
        json.dump({"hookSpecificOutput": answer}, sys.stdout)


if __name__ == "__main__":
    main()
