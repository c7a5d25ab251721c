"""Narrows and reports whatever runs unittest's suites: `python -m unittest`, and Django's runners.

It hooks the loader and the outermost suite, so the project's own runner and result classes stay.
"""

from __future__ import annotations

import json
import os
import sys
import unittest
from collections import defaultdict
from fnmatch import fnmatch
from functools import partial
from typing import Any, Callable, Iterator

from rulehook_environment import ORDERS, UNITTEST_SWITCH
from rulehook_recorder import Places, Recorder, outcome_of
from rulehook_report import (
    LISTED,
    OMITTED,
    SKIPPED,
    Failure,
    Report,
    is_in_fixture,
    is_wanted,
    subtest_label,
    unit_name,
)

# The attribute of a test that names the file from which it was loaded.
UNIT = "_rulehook_unit"
# The switch starts with this in Django's workers. The rest says what the main process could not follow.
WORKER = "worker "


def install() -> None:
    loader: Any = unittest.TestLoader
    suite: Any = unittest.BaseTestSuite
    find, load, run = loader._find_test_path, loader.loadTestsFromModule, suite.__call__

    recorder = Recorder() if ORDERS["traces"] else None
    skipped: list[tuple[str, str]] = []

    def is_active() -> bool:
        return UNITTEST_SWITCH in os.environ

    def find_wanted(self: Any, path: str, pattern: str, *arguments: Any, **options: Any) -> Any:
        is_test_file = is_active() and os.path.isfile(path) and fnmatch(os.path.basename(path), pattern)
        if is_test_file and not is_wanted(unit_name(path)):
            return None, False
        if recorder and is_test_file:
            recorder.collect(unit_name(path))
        tests, should_recurse = find(self, path, pattern, *arguments, **options)
        if recorder:
            recorder.collect(None)
        if is_test_file and tests is not None:
            if recorder and not any(cases(tests)):
                recorder.collected.setdefault(unit_name(path), [])
            label(tests, unit_name(path))
            skipped.extend(remove_skipped(tests))
        return tests, should_recurse

    def load_wanted(self: Any, module: Any, *arguments: Any, **options: Any) -> Any:
        unit = unit_name(getattr(module, "__file__", None) or "")
        # A module that the command names is loaded without discovery.
        if is_active() and unit in OMITTED and not hasattr(module, "load_tests"):
            return self.suiteClass()
        tests = load(self, module, *arguments, **options)
        if unit in LISTED:
            label(tests, unit)
        return tests

    def run_reported(self: Any, result: Any, *arguments: Any, **options: Any) -> Any:
        if not is_active():
            return run(self, result, *arguments, **options)
        # Inner suites, workers, and whatever the tests start are not reported a second time.
        switch = os.environ.pop(UNITTEST_SWITCH)
        start = partial(run, self, result, *arguments, **options)
        if recorder and switch.startswith(WORKER):
            outcome = run_in_worker(recorder, self, result, start, switch)
        else:
            listener = Listener(self, result)
            listener.report.add_skipped(skipped)
            outcome = run_recorded(recorder, self, result, start, skipped) if recorder else start()
            listener.end()
        os.environ[UNITTEST_SWITCH] = switch
        return outcome

    loader._find_test_path, loader.loadTestsFromModule = find_wanted, load_wanted
    suite.__call__ = run_reported
    # rulehook counts the tests that ran, over all its calls.
    vars(sys.modules["unittest.main"])["_NO_TESTS_EXITCODE"] = 0


def run_recorded(
    recorder: Recorder, suite: Any, result: Any, start: Callable[[], Any], skipped: list[tuple[str, str]]
) -> Any:
    list_tests(recorder, suite)
    for unit, name in skipped:
        recorder.collected[unit].append(name)
    if not hasattr(suite, "subsuites"):
        outcome = Watcher(recorder, result).watch(start)
        recorder.write()
        return outcome
    # A worker lists only the tests that it ran, so the full list has to be there first.
    recorder.write()
    unfollowed = [recorder.is_all_opaque, list(recorder.opaque_units)]
    os.environ[UNITTEST_SWITCH] = WORKER + json.dumps(unfollowed)
    return start()


def run_in_worker(recorder: Recorder, suite: Any, result: Any, start: Callable[[], Any], switch: str) -> Any:
    """Runs one class's tests. The worker may be a fork of the main process, or have started anew."""
    if not recorder.is_worker:
        from multiprocessing.util import Finalize

        recorder.is_worker = True
        is_all_opaque, opaque_units = json.loads(switch[len(WORKER) :])
        recorder.is_all_opaque |= is_all_opaque
        recorder.opaque_units.update(opaque_units)
        # A worker runs no `atexit` function.
        Finalize(None, recorder.write, exitpriority=0)
    list_tests(recorder, suite)
    return Watcher(recorder, result).watch(start)


def list_tests(recorder: Recorder, suite: Any) -> None:
    for test in cases(suite):
        recorder.collected[unit_of(test)].append(name_of(test))
        if type(test).__name__ in ("_FailedTest", "ModuleSkipped"):
            recorder.broken_units.add(unit_of(test))


def listen(result: Any, method: str, listener: Callable[..., None]) -> None:
    original = getattr(result, method, None)

    def both(*arguments: Any, **options: Any) -> Any:
        listener(*arguments, *options.values())
        return original and original(*arguments, **options)

    setattr(result, method, both)


def cases(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.BaseTestSuite):
        # Django's parallel suite keeps its tests apart.
        for test in getattr(suite, "subsuites", suite):
            yield from cases(test)
    elif suite is not None:
        yield suite


def label(suite: Any, unit: str) -> None:
    for test in cases(suite):
        vars(test).setdefault(UNIT, unit)


def remove_skipped(suite: Any) -> list[tuple[str, str]]:
    """Takes the tests that are to be skipped out of `suite`, and gives their units and names."""
    removed = []
    # A suite of the project's own may not keep its tests in the usual list.
    if type(suite) is unittest.TestSuite:
        for test in list(suite):
            if isinstance(test, unittest.BaseTestSuite):
                removed += remove_skipped(test)
            elif name_of(test) in SKIPPED.get(unit_of(test), ()):
                removed.append((unit_of(test), name_of(test)))
                vars(suite)["_tests"].remove(test)
    return removed


def unit_of(test: Any) -> str:
    module = type(test).__module__
    file = None if module.startswith("unittest.") else getattr(sys.modules.get(module), "__file__", None)
    return getattr(test, UNIT, None) or (unit_name(file) if file else "")


def name_of(test: Any) -> str:
    return str(test.id()).replace(f"{type(test).__module__}.", "", 1)


class Listener:
    """Reports what a suite tells its result object."""

    def __init__(self, suite: Any, result: Any) -> None:
        self.result = result
        self.report = Report()
        # By id, since a worker's results may come with copies of the tests.
        self.pending: dict[str, list[str]] = {}
        for test in cases(suite):
            self.pending.setdefault(test.id(), []).append(unit_of(test))
        self.units = {test: units[0] for test, units in self.pending.items()}
        self.report.expect(unit for units in self.pending.values() for unit in units)
        # The report says when to stop.
        result.failfast = suite.failfast = False
        listen(result, "addSuccess", lambda test: self.report.add_pass(self.unit(test), name_of(test)))
        listen(result, "addFailure", self.on_error)
        listen(result, "addError", self.on_error)
        listen(result, "addSubTest", self.on_subtest)
        listen(result, "addUnexpectedSuccess", self.on_unexpected_success)
        listen(result, "stopTest", self.on_stop)

    def unit(self, test: Any) -> str:
        waiting = self.pending.get(test.id())
        return waiting[0] if waiting else self.units.get(test.id(), "")

    def on_error(self, test: Any, error: Any) -> None:
        failure = Failure.of_exception("", error)
        if not isinstance(test, unittest.TestCase):
            # A class's or module's fixture is described as `setUpClass (module.Class)`.
            owner = test.id().partition("(")[2].rstrip(")") + "."
            units = {unit for name, unit in self.units.items() if name.startswith(owner)}
            for unit in sorted(units) or [""]:
                self.report.add_failure(unit, test.id(), failure._replace(kind="setup"))
        elif type(test).__name__ == "_FailedTest":
            # The loader puts the traceback of a failed import in the message.
            cause = failure.message.strip().rpartition("\n")[2]
            self.report.add_failure(self.unit(test), "", Failure("", "setup", cause, failure.message))
        else:
            self.report.add_failure(self.unit(test), name_of(test), failure)

    def on_subtest(self, test: Any, subtest: Any, error: Any) -> None:
        if error is not None:
            failure = Failure.of_exception(subtest_label(subtest), error)
            self.report.add_failure(self.unit(test), name_of(test), failure)

    def on_unexpected_success(self, test: Any) -> None:
        message = "It passed, and is marked as an expected failure."
        self.report.add_failure(self.unit(test), name_of(test), Failure("", "test", message, message))

    def on_stop(self, test: Any) -> None:
        if self.pending.get(test.id()):
            self.report.end_test(self.pending[test.id()].pop(0))
        if self.report.should_stop:
            self.result.stop()

    def end(self) -> None:
        is_complete = not self.result.shouldStop
        if is_complete:
            # The tests of a class that was skipped, or could not be set up, never start.
            for units in self.pending.values():
                for unit in units:
                    self.report.end_test(unit)
        self.report.end(is_complete)
        if self.report.hides_failure():
            self.result.failures, self.result.errors, self.result.unexpectedSuccesses = [], [], []


class Watcher:
    """Tells the recorder on whose behalf code is running.

    What runs between two tests sets up or tears down a class or a module, and counts for all their tests.
    """

    def __init__(self, recorder: Recorder, result: Any) -> None:
        self.recorder = recorder
        self.fixtures: defaultdict[object, Places] = defaultdict(set)
        self.between: Places = set()
        self.module = ""
        listen(result, "startTest", self.on_start)
        listen(result, "stopTest", self.on_stop)
        listen(result, "addFailure", self.on_error)
        listen(result, "addError", self.on_error)
        listen(result, "addSubTest", lambda test, _, error: self.on_error(test, error))
        listen(result, "addUnexpectedSuccess", lambda _: self.add_outcome("failed"))
        for method in ("addSkip", "addExpectedFailure"):
            listen(result, method, lambda *_: self.add_outcome("skipped"))

    def watch(self, start: Callable[[], Any]) -> Any:
        self.recorder.credit(self.between)
        outcome = start()
        # This takes the lines of the last teardown.
        self.recorder.credit()
        return outcome

    def on_start(self, test: Any) -> None:
        module = type(test).__module__
        self.fixtures[type(test) if module == self.module else module].update(self.between)
        self.module = module
        function = getattr(test, getattr(test, "_testMethodName", ""), None)
        record = self.recorder.start_test(unit_of(test), name_of(test), function)
        self.between = set()
        record.shared += (self.fixtures[module], self.fixtures[type(test)], self.between)
        if module == "doctest":
            self.recorder.note_opaque()

    def on_stop(self, _test: Any) -> None:
        self.recorder.end_test(self.between)

    def on_error(self, _test: Any, error: Any) -> None:
        if error is not None:
            self.add_outcome(outcome_of(error[1], not is_in_fixture(error[2])))

    def add_outcome(self, outcome: str) -> None:
        if self.recorder.test:
            self.recorder.test.add_outcome(outcome)
