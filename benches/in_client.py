"""Measures what hooks add to one tool call inside the real Claude Code, and prints a Markdown table.

The figure is the gap between a reply of the scripted model and the client's next request. Each round
runs every variant once, in a shuffled order.

    python3 benches/in_client.py target/release/rulehook

Needs what the tests in tests/clients need.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests/clients/driver"))

from drive import drive  # noqa: E402

BASELINE = "No hook"
BEFORE = ["PreToolUse"]
AROUND = ["PreToolUse", "PostToolUse", "PostToolBatch"]

#: Each variant's command and the events that it is on. `None` leaves the entries that `init` wrote.
VARIANTS: dict[str, tuple[str, list[str]] | None] = {
    BASELINE: ("", []),
    "`/bin/true` before the call": ("/bin/true", BEFORE),
    "rulehook before the call": ("rulehook hook", BEFORE),
    "Python before the call": (shlex.join([sys.executable, str(HERE / "latency/hook.py")]), BEFORE),
    "`/bin/true` before, after and after the batch": ("/bin/true", AROUND),
    "rulehook on those three, as `init` sets it up": None,
}


def gaps(binary: Path, variant: tuple[str, list[str]] | None, calls: int) -> list[float]:
    """The milliseconds that each of `calls` reads of a file took."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        project = home / "project"
        path = f"{binary.parent}{os.pathsep}{os.environ['PATH']}"
        env = {"HOME": str(home), "PATH": path}
        subprocess.run(["git", "init", "--quiet", project], env=env, check=True)
        subprocess.run([binary, "init"], cwd=project, env=env, check=True, capture_output=True)
        if variant is not None:
            command, events = variant
            hooks = {event: [{"hooks": [{"type": "command", "command": command}]}] for event in events}
            (project / ".claude/settings.local.json").unlink()
            (project / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
        files = [project / f"{number}.txt" for number in range(calls)]
        for file in files:
            file.write_text("A line.\n")
        turns = [[{"name": "Read", "input": {"file_path": str(file)}}] for file in files]
        places = {"home": home, "project": project, "cwd": project, "cache": home / ".cache"}
        job = {"client": "claude", "path": path, "script": {"main": turns}, "needs_approval": False}
        run = drive({**job, **{name: str(place) for name, place in places.items()}})
    if run["exit_code"] != 0 or len(run["requests"]) != calls + 1:
        sys.exit(f"the client did not finish the script:\n{run['output']}")
    return [(later["received"] - earlier["answered"]) * 1000 for earlier, later in pairwise(run["requests"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path, help="the rulehook to time")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--calls", type=int, default=50, help="tool calls in each run")
    options = parser.parse_args()

    shuffler = random.Random(1)
    samples: dict[str, list[float]] = {name: [] for name in VARIANTS}
    for _ in range(options.rounds):
        for name in shuffler.sample(list(VARIANTS), len(VARIANTS)):
            samples[name] += gaps(options.binary.resolve(), VARIANTS[name], options.calls)

    print("| Hooks | Median ms per call | Added |\n|---|---|---|")
    for name, times in samples.items():
        median = statistics.median(times)
        print(f"| {name} | {median:.1f} | {median - statistics.median(samples[BASELINE]):+.1f} |")


if __name__ == "__main__":
    main()
