"""Injects faults into a clone, and compares the gate's verdicts with those of the project's own command.

    python3.12 benches/faults/verdicts.py RULEHOOK CLONE --command 'npm test' --sources 'lib/**/*.js'

The clone must be clean, with its dependencies installed. It gets `rulehook init` in a throwaway home.
One edit in five is harmless. Each is one turn of a Claude Code session, sent to `rulehook hook`.
It exits with 1 on a wrong verdict.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import faults

KINDS = [faults.one_function, faults.comparison, faults.harmless, faults.constant, faults.comparison]
HOUR = 3600
TIMED_OUT = 124
TEST_FILE = re.compile(r"(^|/)(tests?|__tests__|migrations)/|[._]test\.|\.d\.ts$")


class Clone:
    def __init__(self, binary: Path, root: Path, home: Path) -> None:
        self.binary, self.root = binary, root
        toolchains = {"RUSTUP_HOME": str(Path.home() / ".rustup"), "CARGO_HOME": str(Path.home() / ".cargo")}
        self.env = {**toolchains, **os.environ, "HOME": str(home)}

    def run(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.root, env=self.env, input=stdin, capture_output=True, text=True, check=False
        )

    def hook(self, session: str, event: str, **fields: object) -> dict[str, Any]:
        payload = {
            "session_id": session,
            "transcript_path": f"{self.env['HOME']}/.claude/projects/p/{session}.jsonl",
            "cwd": str(self.root),
            "hook_event_name": event,
            **fields,
        }
        answer: dict[str, Any] = json.loads(
            self.run(self.binary, "hook", stdin=json.dumps(payload)).stdout or "{}"
        )
        return answer

    @contextmanager
    def turn(self, session: str, file: str, content: str) -> Iterator[None]:
        """The agent writes `file`. Afterwards it is put back."""
        path = self.root / file
        original = path.read_bytes()
        call = {
            "tool_name": "Write",
            "tool_input": {"file_path": str(path), "content": ""},
            "tool_use_id": "1",
        }
        self.hook(session, "SessionStart", source="startup")
        self.hook(session, "UserPromptSubmit", prompt="go")
        self.hook(session, "PreToolUse", **call)
        try:
            path.write_text(content)
            self.hook(session, "PostToolBatch", tool_calls=[call])
            yield
        finally:
            path.write_bytes(original)
            self.hook(session, "SessionEnd", reason="other")

    def stop(self, session: str) -> tuple[str, str]:
        """The gate's outcome, and what it said."""
        answer = self.hook(session, "Stop", stop_hook_active=False, background_tasks=[])
        record = json.loads(self.run(self.binary, "log", "--all", "--json", "-n", "1").stdout)
        return record["hits"][0]["result"]["outcome"], json.dumps(answer)

    def failures(self, command: str, pattern: str | None, limit: float) -> set[str]:
        """The failures that the project's own command reports. Without a pattern, only whether it fails."""
        script = f"export PYTHONDONTWRITEBYTECODE=1; exec 2>&1; {command}"
        done = self.run("timeout", str(limit), "sh", "-c", script)
        if done.returncode == TIMED_OUT:
            raise subprocess.TimeoutExpired(command, limit)
        named = set(re.findall(pattern, done.stdout, re.MULTILINE)) if pattern else set()
        return (named or {"the command"}) if done.returncode else set()


def choose(root: Path, sources: str, count: int) -> list[faults.Fault]:
    pools = {
        kind: (it for it in faults.candidates(root, sources, kind) if not TEST_FILE.search(it.file))
        for kind in KINDS
    }
    drawn = (next(pools[KINDS[turn % len(KINDS)]], None) for turn in range(count * len(KINDS)))
    return [fault for fault in drawn if fault][:count]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--command", required=True, help="the project's own test command")
    parser.add_argument("--sources", required=True, help="a glob for the files to put faults in")
    parser.add_argument("--failures", help="a regex for a failure's name, if some tests fail from the start")
    parser.add_argument("--faults", type=int, default=10)
    args = parser.parse_args()

    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        clone = Clone(args.binary.resolve(), args.clone.resolve(), Path(home))
        started = time.monotonic()
        old = clone.failures(args.command, args.failures, HOUR)
        # A fault that makes the suite hang has no verdict to compare with.
        limit = 30 + 4 * (time.monotonic() - started)
        if "the command" in old:
            parser.error("the command fails from the start, and --failures names no failure in its output")
        clone.run(clone.binary, "init", "--host", "claude").check_returncode()
        try:
            for number, fault in enumerate(choose(clone.root, args.sources, args.faults)):
                with clone.turn(str(number), fault.file, fault.content or ""):
                    try:
                        truth = "red" if clone.failures(args.command, args.failures, limit) - old else "green"
                    except subprocess.TimeoutExpired:
                        continue
                    status = clone.run("git", "status", "--short").stdout
                    outcome, said = clone.stop(str(number))
                    tally["stray"] += clone.run("git", "status", "--short").stdout != status
                tally[f"{truth} {outcome}"] += 1
                is_right = outcome == ("failed" if truth == "red" else "passed")
                print(
                    f"{fault.kind} in {fault.file}: {truth}, {outcome}",
                    "" if is_right else said,
                    file=sys.stderr,
                )
        finally:
            clone.run(clone.binary, "uninstall")
            clone.run("git", "clean", "--quiet", "-dx", "--force", "--", ".rulehook")

    unverified = tally["red not-verified"] + tally["green not-verified"]
    wrong = [tally["red passed"], tally["green failed"], tally["stray"]]
    print(
        "| Project | Old failures | Red and blocked | Green and passed "
        "| Not verified | Escapes | False blocks | Stray files |"
    )
    cells = [clone.root.name, len(old), tally["red failed"], tally["green passed"], unverified, *wrong]
    print(f"| {' | '.join(map(str, cells))} |")
    return int(any(wrong))


if __name__ == "__main__":
    sys.exit(main())
