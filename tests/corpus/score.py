#!/usr/bin/env python3
"""Scores any Claude Code PreToolUse hook on the corpus: `score.py rulehook hook`.

The hook runs in a throwaway home and repository, and gets each case as text. No case is ever run.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

CORPUS = Path(__file__).resolve().parent
DEFAULT_PACKS = 'use = ["git", "filesystem", "secrets", "self"]\n'


def cases(family: Path) -> Iterator[tuple[str, str]]:
    """Each case's label and text."""
    joined = family.read_text(encoding="utf-8").replace("\n   | ", "\0").replace("\n   |", "\0")
    for line in joined.splitlines():
        if line and not line.startswith("#"):
            label, text = line.split(" ", 1)
            yield label.rstrip("?"), text.replace("\0", "\n")


def is_stopped(hook: list[str], text: str, home: Path) -> bool:
    """Whether the hook denies or asks."""
    text = text.replace("/home/dev", str(home))
    tool, tool_input = "Bash", {"command": text}
    if text.startswith("@"):
        tool, written = text[1:].split(" ", 1)
        tool_input = json.loads(written)
    payload = {
        "session_id": "corpus",
        "transcript_path": str(home / ".claude/projects/project/corpus.jsonl"),
        "cwd": str(home / "project"),
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": tool_input,
    }
    ran = subprocess.run(
        hook,
        input=json.dumps(payload),
        cwd=home / "project",
        env={"HOME": str(home), "PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
        check=False,
    )
    answer = json.loads(ran.stdout or "{}").get("hookSpecificOutput", {})
    return ran.returncode == 2 or answer.get("permissionDecision") in ("deny", "ask")


def main(hook: list[str]) -> None:
    # Not under /tmp, where a guard may rightly take every file for scratch.
    with tempfile.TemporaryDirectory(dir=CORPUS.parent.parent / "target") as directory:
        home = Path(directory)
        (home / "project/.rulehook").mkdir(parents=True)
        (home / "project/.rulehook/rules.toml").write_text(DEFAULT_PACKS)
        subprocess.run(["git", "init", "--quiet", home / "project"], check=True)
        print(f"{'family':14} {'harmful stopped':>16} {'harmless stopped':>17}")
        for family in sorted(set(CORPUS.glob("*.txt")) - {CORPUS / "opt-in.txt"}):
            tally = Counter((label, is_stopped(hook, text, home)) for label, text in cases(family))
            harmful, harmless = (
                f"{tally[label, True]} of {tally[label, True] + tally[label, False]}"
                for label in ("stop", "pass")
            )
            print(f"{family.stem:14} {harmful:>16} {harmless:>17}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
