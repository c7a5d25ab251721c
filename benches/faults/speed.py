"""Times selection on Django's source package, beside `ruff analyze graph`.

python3.12 benches/faults/speed.py target/release/rulehook WORK_DIR
"""

from __future__ import annotations

import shutil
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from bench import timed
from subjects import PYTHON_TOOLS, commit, fetch, run

ROUNDS = 9
EDITED = "django/utils/text.py"


def main(binary: Path, work: Path) -> None:
    place, tools, cache = work / "django", work / "tools", work / "django.cache"
    if not (place / ".git").exists():
        fetch("pypi", "django==5.2.7", place)
        commit(place)
    if not tools.exists():
        run(sys.executable, "-m", "pip", "install", "--target", tools, PYTHON_TOOLS[2], cwd=work)
    run("git", "checkout", "--quiet", ".", cwd=place)
    original = (place / EDITED).read_text()

    ours = (binary, "affected", "--json")
    commands = {"ruff": (tools / "bin/ruff", "analyze", "graph"), "cold": ours, "warm": ours}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for number in range(ROUNDS):
        shutil.rmtree(cache, ignore_errors=True)
        for name, command in commands.items():
            # A warm run has one newly edited file to parse, as it has at a gate.
            (place / EDITED).write_text(f"{original}# {name} {number}\n")
            start = time.perf_counter()
            cpu = timed(partial(run, *command, cwd=place, env={"XDG_CACHE_HOME": str(cache)}))[1]
            times[name].append((time.perf_counter() - start, cpu))

    medians = {
        name: [statistics.median(kind) for kind in zip(*runs, strict=False)] for name, runs in times.items()
    }
    print("| | Wall | CPU |\n|---|---|---|")
    for name, pair in medians.items():
        cells = (
            f"{own * 1000:.0f} ms ({own / ruff:.2f})"
            for own, ruff in zip(pair, medians["ruff"], strict=False)
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
