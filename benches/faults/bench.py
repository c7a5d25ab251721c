"""Injects faults into real projects, and compares what rulehook selects with what really fails.

    python3.12 benches/faults/bench.py target/release/rulehook WORK_DIR [--rounds N] [--only NAME]...

Projects are downloaded into WORK_DIR. What really fails is kept there, so a second run is quicker.
Times are CPU times, of a process and all that it starts. It exits with 1 on a wrong verdict.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import resource
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import faults
from subjects import SUBJECTS, PythonSubject, Subject, commit, fetch, run

Row = dict[str, Any]

# How many edits of one function are selected for, without a run, to measure the share.
SAMPLED_EDITS = 30


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = spent()
    return work(), spent() - start


class Bench:
    """One subject, installed, with what rulehook has learned from one run of its suite."""

    def __init__(self, binary: Path, work: Path, subject: Subject) -> None:
        self.binary, self.subject = binary, subject
        self.place = work / subject.name
        self.cache, self.learned = work / f"{subject.name}.cache", work / f"{subject.name}.learned"
        if not (self.place / ".git").exists():
            shutil.rmtree(self.place, ignore_errors=True)
            fetch(subject.registry, subject.package, self.place)
            subject.install(self.place)
            self.drop_failing_files()
            commit(self.place)
            subject.prepare_peer(self.place)
        run("git", "checkout", "--quiet", ".", cwd=self.place)

    def drop_failing_files(self) -> None:
        """Some tests need what a source package leaves out."""
        (self.place / ".git").mkdir()
        failing = self.subject.failing(self.place)
        shutil.rmtree(self.place / ".git")
        for file in failing or ():
            (self.place / file).unlink()

    def affected(self, *options: str) -> Row:
        env = {"XDG_CACHE_HOME": str(self.cache), "XDG_CONFIG_HOME": str(self.cache)}
        done = run(self.binary, "affected", "--json", *options, cwd=self.place, check=False, env=env)
        answer: Row = json.loads(done.stdout)
        return answer

    def selection(self) -> list[str]:
        return [test["path"] for test in self.affected()["tests"]]

    def learn(self) -> Row:
        shutil.rmtree(self.cache, ignore_errors=True)
        report = self.affected("--all", "--run")
        if report["outcome"] != "passed":
            raise RuntimeError(report["for_model"])
        shutil.rmtree(self.learned, ignore_errors=True)
        shutil.copytree(self.cache, self.learned)
        shares = []
        for fault in faults.candidates(self.place, self.subject.sources, faults.one_function)[:SAMPLED_EDITS]:
            with self.edited(fault.file, fault.harmless, restores_cache=False):
                shares.append(len(self.selection()) / report["total"])
        suite = timed(lambda: self.subject.failing(self.place))[1]
        return {"total": report["total"], "suite": suite, "function_share": statistics.mean(shares)}

    def overhead(self) -> float:
        """How much longer a run of everything takes when it records, at best of two."""
        rules = self.cache / "rulehook/rules.toml"
        times: dict[str, list[float]] = {"true": [], "false": []}
        for learns in [*times] * 2:
            rules.write_text(f"[tests]\nlearn = {learns}\n")
            times[learns].append(timed(lambda: self.affected("--all", "--run"))[1])
        rules.unlink()
        return min(times["true"]) / min(times["false"]) - 1

    @contextmanager
    def edited(self, file: str, content: str | None, restores_cache: bool = True) -> Iterator[None]:
        if restores_cache:
            shutil.rmtree(self.cache)
            shutil.copytree(self.learned, self.cache)
        if content is None:
            (self.place / file).unlink()
        else:
            (self.place / file).write_text(content)
        try:
            yield
        finally:
            run("git", "checkout", "--quiet", "--", file, cwd=self.place)

    def truth(self, fault: faults.Fault) -> Row:
        """What really fails, and what the peer selects. A fault that hangs the suite is left out."""
        with self.edited(fault.file, fault.content):
            try:
                failing = self.subject.failing(self.place)
            except subprocess.TimeoutExpired:
                return {}
            if failing == set():
                return {}
            # A suite that can't start fails in every file.
            everything = [test["path"] for test in self.affected("--all")["tests"]]
            peer = self.subject.peer_selection(self.place)
            return {
                "failing": sorted(failing or everything),
                "peer": sorted(everything if peer is None else peer),
            }

    def measure(self, fault: faults.Fault) -> Row:
        with self.edited(fault.file, fault.content):
            selected = self.selection()
            report, red = timed(lambda: self.affected("--run"))
        row = {"file": fault.file, "selected": selected, "outcome": report["outcome"], "red": red}
        if fault.harmless:
            with self.edited(fault.file, fault.harmless):
                report, row["green"] = timed(lambda: self.affected("--run"))
                row["harmless_outcome"] = report["outcome"]
        return row


def results(binary: Path, work: Path, subject: Subject, rounds: int) -> Row:
    bench = Bench(binary, work, subject)
    found: Row = {**bench.learn(), "faults": []}
    found["overhead"] = f"{bench.overhead():.0%}" if isinstance(subject, PythonSubject) else ""
    kept = work / f"{subject.name}.truth.json"
    truths: dict[str, Row] = json.loads(kept.read_text()) if kept.exists() else {}
    for fault in faults.choose(subject, bench.place, rounds):
        name = hashlib.sha256(repr((fault.file, fault.content)).encode()).hexdigest()
        if name not in truths:
            truths[name] = bench.truth(fault)
            kept.write_text(json.dumps(truths))
        if truths[name]:
            found["faults"].append({"kind": fault.kind, **truths[name], **bench.measure(fault)})
            (work / f"{subject.name}.json").write_text(json.dumps(found, indent=1))
    return found


def is_misjudged(row: Row) -> bool:
    return bool(row["outcome"] != "failed" or row.get("harmless_outcome", "passed") != "passed")


def summary(name: str, found: Row) -> tuple[str, int]:
    """A row of the table, and how many verdicts were wrong."""
    caught = found["faults"]

    def score(selector: str) -> str:
        escapes = sum(not set(row["failing"]) & set(row[selector]) for row in caught)
        misses = sum(len(set(row["failing"]) - set(row[selector])) for row in caught)
        share = statistics.mean(len(row[selector]) / found["total"] for row in caught)
        return f"{escapes} / {misses} / {share:.0%}"

    def median(times: Iterable[float]) -> str:
        return f"{statistics.median(list(times) or [0]):.1f} s"

    hits = sum(bool(row["selected"]) and row["selected"][0] in row["failing"] for row in caught)
    cells = [
        f"{name} ({found['total']})",
        f"{len(caught)} ({sum(len(row['failing']) for row in caught)})",
        score("selected"),
        score("peer"),
        f"{found['function_share']:.0%}",
        f"{hits}",
        median(row["red"] for row in caught),
        median(row["green"] for row in caught if "green" in row),
        median([found["suite"]]),
        found["overhead"],
    ]
    return f"| {' | '.join(cells)} |", sum(map(is_misjudged, caught))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rounds", type=int, default=1, help="about ten faults a project each")
    parser.add_argument("--only", action="append", choices=[subject.name for subject in SUBJECTS])
    args = parser.parse_args()

    print(
        "| Project (test files) | Faults caught (failing files) | rulehook: escapes / misses / selected "
        "| Peer: the same | Selected for one function | First file fails "
        "| Red | Green | Whole suite | Recording |"
    )
    print("|---" * 10 + "|")
    wrong = 0
    for subject in SUBJECTS:
        if not args.only or subject.name in args.only:
            found = results(args.binary.resolve(), args.work.resolve(), subject, args.rounds)
            line, misjudged = summary(subject.name, found)
            wrong += misjudged
            print(line, flush=True)
    print(f"\nWrong verdicts, on faults or on harmless edits: {wrong}")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
