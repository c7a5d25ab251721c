"""Says which test files are wanted, and reports their results as lines of JSON, for every runner."""

from __future__ import annotations

import json
import os
import traceback
from collections import Counter, defaultdict
from os.path import realpath, relpath
from time import monotonic
from types import TracebackType
from typing import Any, Iterable, NamedTuple

from rulehook_environment import ORDERS, ROOT, wrong_code

MARK = "##rulehook "
MAX_DETAIL = 4000
MAX_MESSAGE = 16000
# A failing file runs on for a fuller report, until it has failed this often or for this long.
MAX_FAILURES = 5
MAX_SECONDS_AFTER_FAILURE = 0.5

# The functions through which unittest and Django run a test's fixtures.
FIXTURE_FUNCTIONS = {"setUp", "tearDown", "asyncSetUp", "asyncTearDown", "_callSetUp", "_callTearDown"}
FIXTURE_FUNCTIONS |= {"_callCleanup", "doCleanups", "_pre_setup", "_post_teardown"}

DIRECTORY = os.path.join(ROOT, ORDERS["directory"])
LISTED = set(ORDERS["order"])
OMITTED = set(ORDERS["omit"])
# By unit, the tests that the edits can't affect, each with whether it passed.
SKIPPED: dict[str, dict[str, bool]] = ORDERS["skip"]
# The runner or a test may redirect the real standard output.
OUTPUT = os.dup(1)


def emit(event: object) -> None:
    line = f"\n{MARK}{json.dumps(event)}\n".encode()
    while line:
        line = line[os.write(OUTPUT, line) :]


def unit_name(file: str) -> str:
    # A test file that is a link keeps its own name.
    directory, name = os.path.split(file)
    return relpath(os.path.join(realpath(directory), name), DIRECTORY).replace(os.sep, "/")


def is_wanted(unit: str) -> bool:
    return unit in LISTED if ORDERS["only_listed"] else unit not in OMITTED


def is_in_fixture(trace: TracebackType | None) -> bool:
    return any(frame.f_code.co_name in FIXTURE_FUNCTIONS for frame, _ in traceback.walk_tb(trace))


def subtest_label(subtest: Any) -> str:
    return str(subtest.id()[len(subtest.test_case.id()) :])


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"


class Failure(NamedTuple):
    # What follows the test's name, for a subtest.
    label: str
    kind: str
    message: str
    detail: str

    @classmethod
    def of_exception(cls, label: str, error: Any) -> Failure:
        kind, value, trace = error
        message = "".join(traceback.format_exception_only(kind, value))
        summary = traceback.TracebackException(kind, value, trace)
        summary.stack[:] = [frame for frame in summary.stack if f"{os.sep}unittest{os.sep}" not in frame[0]]
        return cls(label, "setup" if is_in_fixture(trace) else "test", message, "".join(summary.format()))


class Report:
    """The results of one start of a runner."""

    def __init__(self) -> None:
        self.remaining: Counter[str] = Counter()
        self.passed: defaultdict[str, list[str]] = defaultdict(list)
        self.failed: list[tuple[str, str]] = []
        self.skipped: set[tuple[str, str]] = set()
        self.stopping_failures = 0
        self.first_failure = 0.0
        self.should_stop = False

    def expect(self, units: Iterable[str]) -> None:
        """Takes the unit of each test that is to run. Every worker lists the same tests."""
        if not self.remaining:
            self.remaining = Counter(units)

    def add_pass(self, unit: str, test: str) -> None:
        self.passed[unit].append(test)

    def add_skipped(self, tests: Iterable[tuple[str, str]]) -> None:
        """Takes the unit and key of each test that was left out. Those that passed before still count."""
        for unit, key in tests:
            if SKIPPED[unit][key] and (unit, key) not in self.skipped:
                self.skipped.add((unit, key))
                self.add_pass(unit, key.partition("\t")[0])

    def add_failure(self, unit: str, test: str, failure: Failure) -> None:
        self.failed.append((unit, test))
        # A run that has to get past old failures still stops at a test that passed last time.
        passed_before = ORDERS["passed_before"].get(unit, ())
        if ORDERS["stop"] or test in passed_before or (passed_before and not test):
            self.stopping_failures += 1
            self.first_failure = self.first_failure or monotonic()
        message, detail = shorten(failure.message.strip(), MAX_MESSAGE), shorten(failure.detail, MAX_DETAIL)
        names = {"unit": unit, "test": test + failure.label}
        emit({"failed": {"kind": failure.kind, **names, "message": message, "detail": detail}})

    def end_test(self, unit: str) -> None:
        self.remaining[unit] -= 1
        is_last = self.remaining[unit] == 0
        if is_last:
            passed = [test for test in self.passed[unit] if (unit, test) not in self.failed]
            emit({"finished": {"unit": unit, "passed": passed}})
        if self.stopping_failures:
            is_late = monotonic() - self.first_failure > MAX_SECONDS_AFTER_FAILURE
            self.should_stop |= is_last or is_late or self.stopping_failures >= MAX_FAILURES

    def end(self, is_complete: bool) -> None:
        # A unit whose chosen tests no longer exist has only skipped ones.
        for unit in sorted({unit for unit, _ in self.skipped} - set(self.remaining)):
            emit({"finished": {"unit": unit, "passed": self.passed[unit]}})
        cause = wrong_code()
        if cause:
            emit({"void": cause})
        if is_complete and not self.should_stop and not any(count > 0 for count in self.remaining.values()):
            emit("complete")

    def hides_failure(self) -> bool:
        """Whether to exit with 0 after reported failures, so that the script goes on to its other tests."""
        return bool(self.failed and ORDERS["has_several_runs"] and not self.stopping_failures)
