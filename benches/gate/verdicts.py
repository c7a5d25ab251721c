"""Injects faults into a clone, and compares the gate's verdicts with those of the project's own command.

    python3.12 benches/gate/verdicts.py RULEHOOK CLONE --command 'npm test' --sources 'lib/**/*.js'

The clone must be clean, with its dependencies installed. After one learning run, each fault is made as an
agent's edit. Some are harmless, and most only look so. It exits with 1 on a wrong verdict.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import faults
from clone import TIMED_OUT, Clone, set_up


def compare(clone: Clone, args: argparse.Namespace) -> tuple[Counter[str], dict[str, list[float]]]:
    """How often each verdict was given and was right, and the times of the stops by their outcome."""
    # Python would miss an edit of equal length within one second.
    command = f"export PYTHONPYCACHEPREFIX=$(mktemp -d -p {clone.home}); {args.command}"
    first = clone.shell(command)
    old = first.failures(args.failures)
    if "the command" in old:
        raise SystemExit(f"the command fails, and --failures names no failure in its output:\n{first.output}")
    limit = 30 + 4 * first.seconds
    clone.limit_gate(limit)
    clone.learn()

    counts = Counter({"old": len(old)})
    seconds: dict[str, list[float]] = defaultdict(list)
    for fault in faults.choose(clone.root, args.sources, args.faults, args.seed):
        with clone.agent_call():
            (clone.root / fault.file).write_text(fault.content)
        status = clone.git("status", "--short")
        stop = clone.stop()
        counts["stray"] += clone.git("status", "--short") != status
        if stop.outcome == "failed" and args.trust_blocks:
            truth = "red"
        else:
            own = clone.shell(command, limit)
            truth = (
                "hangs" if own.code == TIMED_OUT else "red" if own.failures(args.failures) - old else "green"
            )
        clone.git("checkout", "--quiet", "--", fault.file)
        counts[f"{truth} {stop.outcome}"] += 1
        seconds[stop.outcome].append(stop.seconds)
        is_right = stop.outcome == {"red": "failed", "green": "passed", "hangs": "not-verified"}[truth]
        remark = "" if is_right else f"\n{stop.said}"
        print(
            f"{fault.kind} in {fault.file}: {truth}, {stop.outcome} in {stop.seconds:.1f} s{remark}",
            file=sys.stderr,
        )
    return counts, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--command", required=True, help="the project's own test command")
    parser.add_argument("--sources", required=True, help="a glob for the files to put faults in")
    parser.add_argument("--failures", help="a regex for a failure's name, if some tests fail from the start")
    parser.add_argument("--faults", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trust-blocks", action="store_true", help="count only escapes, which is quicker")
    args = parser.parse_args()

    with set_up(args.binary, args.clone) as clone:
        counts, seconds = compare(clone, args)
    wrong = {
        "Escapes": counts["red passed"] + counts["hangs passed"],
        "False blocks": counts["green failed"],
        "Stray files": counts["stray"],
    }
    columns = {
        "Project": clone.root.name,
        "Old failures": counts["old"],
        "Red and blocked": counts["red failed"] + counts["hangs failed"],
        "Green and passed": counts["green passed"],
        "Not verified": sum(count for kind, count in counts.items() if kind.endswith("not-verified")),
        **wrong,
        "Red stop": f"{mean(seconds['failed'] or [0]):.1f} s",
        "Green stop": f"{mean(seconds['passed'] or [0]):.1f} s",
    }
    for cells in (columns.keys(), ["---"] * len(columns), columns.values()):
        print(f"| {' | '.join(map(str, cells))} |")
    return int(any(wrong.values()))


if __name__ == "__main__":
    sys.exit(main())
