"""A clone of some project with rulehook set up in it, and an agent's session played to `rulehook hook`."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TIMED_OUT = 124
CALL = {"tool_name": "Bash", "tool_input": {"command": "./edit"}, "tool_use_id": "1"}


@dataclass(frozen=True)
class Run:
    """One run of a shell command."""

    code: int
    output: str
    seconds: float

    def failures(self, pattern: str | None) -> set[str]:
        """The names of the failures. Without a pattern, only whether there is one."""
        named = set(re.findall(pattern, self.output, re.MULTILINE)) if pattern else set()
        return (named or {"the command"}) if self.code else set()


@dataclass(frozen=True)
class Stop:
    """What the gate made of one stop."""

    outcome: str
    said: str
    seconds: float


class Clone:
    def __init__(self, binary: Path, root: Path, home: Path) -> None:
        self.binary, self.root, self.home = binary, root, home
        toolchains = {"RUSTUP_HOME": str(Path.home() / ".rustup"), "CARGO_HOME": str(Path.home() / ".cargo")}
        self.env = {**toolchains, **os.environ, "HOME": str(home), "TMPDIR": str(home / "tmp")}
        (home / "tmp").mkdir()
        self.sessions = 0

    def run(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.root, env=self.env, input=stdin, capture_output=True, text=True, check=False
        )

    def git(self, *arguments: str) -> str:
        done = self.run("git", *arguments)
        done.check_returncode()
        return done.stdout

    def shell(self, command: str, limit: float = 3600) -> Run:
        started = time.monotonic()
        done = self.run("timeout", str(limit), "sh", "-c", f"exec 2>&1; {command}")
        return Run(done.returncode, done.stdout, time.monotonic() - started)

    def hook(self, event: str, **fields: object) -> dict[str, Any]:
        payload = {
            "session_id": str(self.sessions),
            "transcript_path": f"{self.home}/.claude/projects/p/{self.sessions}.jsonl",
            "cwd": str(self.root),
            "hook_event_name": event,
            **fields,
        }
        answer: dict[str, Any] = json.loads(
            self.run(self.binary, "hook", stdin=json.dumps(payload)).stdout or "{}"
        )
        return answer

    @contextmanager
    def agent_call(self) -> Iterator[None]:
        """What is written inside is the work of a new session's first call."""
        self.sessions += 1
        self.hook("SessionStart", source="startup")
        self.hook("UserPromptSubmit", prompt="go")
        self.hook("PreToolUse", **CALL)
        yield
        self.hook("PostToolBatch", tool_calls=[CALL])

    def copy_temporary_files(self, owner: str) -> None:
        self.run("cp", "-a", self.home / "tmp", self.home / f"tmp-{owner}").check_returncode()

    @contextmanager
    def temporary_files_of(self, owner: str) -> Iterator[None]:
        """Jest caches what it compiles there, so whoever ran first would otherwise pay for the others."""
        used, aside, own = (self.home / name for name in ("tmp", "tmp-aside", f"tmp-{owner}"))
        used.rename(aside)
        own.rename(used)
        try:
            yield
        finally:
            used.rename(own)
            aside.rename(used)

    def stop(self) -> Stop:
        started = time.monotonic()
        answer = self.hook("Stop", stop_hook_active=False, background_tasks=[])
        seconds = time.monotonic() - started
        record = json.loads(self.run(self.binary, "log", "--all", "--json", "-n", "1").stdout)
        self.hook("SessionEnd", reason="other")
        said = " ".join(str(answer.get(key, "")) for key in ("reason", "systemMessage")).strip()
        return Stop(record["hits"][0]["result"]["outcome"], said, seconds)

    def learn(self) -> Run:
        return self.shell(f"'{self.binary}' affected --all --run")

    def limit_gate(self, seconds: float) -> None:
        """Keeps a fault that hangs the suite from taking the gate's whole default timeout."""
        rules = self.root / ".rulehook/rules.toml"
        gate = f'gate = {{ run = "affected-tests", timeout = "{seconds:.0f}s" }}'
        rules.write_text(rules.read_text().replace('gate = "affected-tests"', gate))


@contextmanager
def set_up(binary: Path, root: Path) -> Iterator[Clone]:
    """Runs `rulehook init` in the clean clone at `root`, with a throwaway home, and undoes it later."""
    with tempfile.TemporaryDirectory() as home:
        clone = Clone(binary.resolve(), root.resolve(), Path(home))
        if clone.git("status", "--short"):
            raise SystemExit(f"{root} has uncommitted changes")
        start = clone.git("branch", "--show-current").strip() or clone.git("rev-parse", "HEAD").strip()
        clone.git("checkout", "--quiet", "--detach")
        try:
            clone.run(clone.binary, "init", "--host", "claude").check_returncode()
            yield clone
        finally:
            clone.run(clone.binary, "uninstall")
            clone.git("checkout", "--quiet", "--force", start)
            clone.git("clean", "--quiet", "-dx", "--force", "--", ".rulehook")
