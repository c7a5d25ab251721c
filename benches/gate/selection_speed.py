"""Times selection in a Python clone, beside `ruff analyze graph`, which must be on the PATH.

python3.12 benches/gate/selection_speed.py RULEHOOK CLONE FILE_TO_EDIT
"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from statistics import median

from clone import set_up

ROUNDS = 9


def main(binary: Path, root: Path, file: str) -> None:
    with set_up(binary, root) as clone:
        original = (root / file).read_text()
        ours = f"'{clone.binary}' affected --json"
        commands = {"ruff": "ruff analyze graph", "cold": ours, "warm": ours}
        times: dict[str, list[float]] = {name: [] for name in commands}
        for number in range(ROUNDS):
            shutil.rmtree(clone.home / ".cache", ignore_errors=True)
            for name, command in commands.items():
                # A warm run has one newly edited file to parse, as it has at a gate.
                (root / file).write_text(f"{original}_{name} = {number}\n")
                times[name].append(clone.shell(command).seconds)

    print("| | Wall clock | Against ruff |\n|---|---|---|")
    for name, runs in times.items():
        print(f"| {name} | {median(runs) * 1000:.0f} ms | {median(runs) / median(times['ruff']):.2f} |")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
