"""Replays a clone's last commits through `rulehook hook`, beside the whole suite and a peer.

    python3.12 benches/gate/replay.py RULEHOOK CLONE --command 'python -m pytest' \\
        --peer 'python -m pytest --testmon'

The clone must be clean, with its dependencies installed. After one learning run each, a commit is made
as an agent's edit, and the three are timed by the wall clock. `{files}` in the peer stands for the
changed files. Give a peer that caches builds or results a cache of its own, as in
`GOCACHE=$HOME/peer go test ./...`.
"""

from __future__ import annotations

import argparse
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from clone import Clone, set_up

# Passed, failed, pytest's "no tests" and Cargo's "failed".
VERDICT_CODES = (0, 1, 5, 101)


@dataclass(frozen=True)
class Times:
    gate: float
    whole: float
    peer: float


def run_peer(clone: Clone, peer: str | None, files: list[str]) -> float:
    if not peer:
        return 0
    with clone.temporary_files_of("peer"):
        run = clone.shell(peer.replace("{files}", shlex.join(files)))
    if run.code not in VERDICT_CODES:
        raise SystemExit(f"the peer gave no verdict, and exited with {run.code}:\n{run.output}")
    return run.seconds


def replay(clone: Clone, args: argparse.Namespace) -> tuple[Times, list[Times]]:
    """The times of the learning run, and those of each commit."""
    commits = clone.git("rev-list", "--first-parent", "--reverse", f"-{args.commits + 1}", "HEAD").split()
    if len(commits) < 2:
        raise SystemExit(f"{clone.root} has no commit to replay")
    clone.git("checkout", "--quiet", commits[0])
    # The first run fills the project's own caches, which all three then use.
    clone.shell(args.command)
    whole = clone.shell(args.command).seconds
    for owner in ("peer", "whole"):
        clone.copy_temporary_files(owner)
    has_memory = args.peer and "{files}" not in args.peer
    learning = Times(clone.learn().seconds, whole, run_peer(clone, args.peer, []) if has_memory else 0)

    rows = []
    for number, commit in enumerate(commits[1:], 1):
        files = clone.git("diff", "--name-only", "--diff-filter=d", "HEAD", commit).splitlines()
        with clone.agent_call():
            clone.git("read-tree", "-u", "--reset", commit)
        stop = clone.stop()
        peer = run_peer(clone, args.peer, files)
        if number % args.whole_every == 0:
            with clone.temporary_files_of("whole"):
                whole = clone.shell(args.command).seconds
        clone.git("reset", "--quiet", "--hard", commit)
        rows.append(Times(stop.seconds, whole, peer))
        times = f"gate {stop.seconds:.1f} s, peer {peer:.1f} s, whole {whole:.1f} s"
        print(f"{commit[:7]} {times}, {stop.outcome}: {stop.said[:200]!r} {files[:6]}", file=sys.stderr)
    return learning, rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--command", required=True, help="the project's own test command")
    parser.add_argument("--peer", help="another selector's command")
    parser.add_argument("--commits", type=int, default=10)
    parser.add_argument(
        "--whole-every", type=int, default=1, metavar="N", help="time the suite every N commits"
    )
    args = parser.parse_args()

    with set_up(args.binary, args.clone) as clone:
        learning, rows = replay(clone, args)
    gate, whole, peer = (mean(getattr(row, name) for row in rows) for name in ("gate", "whole", "peer"))
    columns = {
        "Project": clone.root.name,
        "Commits": len(rows),
        "Whole suite": f"{whole:.1f} s",
        "Gate": f"{gate:.1f} s",
        "Peer": f"{peer:.1f} s" if peer else "",
        "Gate / peer": f"{gate / peer:.2f}" if peer else "",
        "Worst stop / whole": f"{max(row.gate / row.whole for row in rows):.2f}",
        "Learning / whole": f"{learning.gate / learning.whole:.2f}",
    }
    for cells in (columns.keys(), ["---"] * len(columns), columns.values()):
        print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
