"""The pytest plugin that rulehook supplies for one run.

It leaves out the tests that are not wanted, reports results, keeps the run from leaving files in
the project, and has the recorder note what each test uses.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from contextlib import ExitStack
from pathlib import PurePath
from typing import Any, Generator

import pytest
from _pytest.reports import CollectReport
from _pytest.unittest import TestCaseFunction

from rulehook_environment import ORDERS, ROOT, prepare_bytecode
from rulehook_recorder import Places, Recorder, outcome_of
from rulehook_report import SKIPPED, Failure, Report, is_in_fixture, is_wanted, subtest_label, unit_name

Wrapper = Generator[None, Any, None]

# Markers by which a test says that it needs others to run before it.
ORDERING_MARKERS = ("order", "dependency", "incremental")

PLAIN_TYPES = (type(None), bool, int, float, str, bytes)

# Options that rewrite snapshots, skip tests by an earlier run, wait for a person, or write a report.
DISABLED_OPTIONS = (
    *("update_snapshots", "snapshot_update", "lf", "stepwise", "usepdb", "testmon", "looponfail"),
    *("xmlpath", "htmlpath", "json_report", "report_log", "allure_report_dir"),
)

# Options of plugins for coverage and workers, which tox or its like would have installed.
OPTIONAL_FLAGS = ("--cov-append", "--cov-branch", "--no-cov-on-fail")
OPTIONAL_VALUES = (
    *("--cov", "--cov-report", "--cov-config", "--cov-context", "--cov-fail-under"),
    *("--numprocesses", "-n", "--dist"),
)

prepare_bytecode()
RECORDER = Recorder() if ORDERS["traces"] else None


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, parser: Any, args: list[str]) -> Wrapper:
    known = early_config.known_args_namespace
    has_coverage, has_workers = hasattr(known, "no_cov"), hasattr(known, "numprocesses")
    # Part of a suite can't meet a coverage threshold, and coverage leaves files behind.
    if has_coverage:
        known.no_cov, known.cov_source = True, []
        args.append("--no-cov")
    if has_workers and ORDERS["is_small"]:
        args.append("--numprocesses=0")
    for option in (*OPTIONAL_FLAGS, *OPTIONAL_VALUES) if ORDERS["skips_steps"] else ():
        is_known = has_coverage if "cov" in option else has_workers
        if not is_known and any(word.partition("=")[0] == option for word in args):
            arity = {"action": "store_true"} if option in OPTIONAL_FLAGS else {"nargs": "?"}
            parser.getgroup("rulehook")._addoption(option, dest="rulehook_unused", **arity)
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    config.option.continue_on_collection_errors = not ORDERS["stop"]
    config.option.maxfail = 0
    config.option.tbstyle = "short"
    config.option.log_file = os.devnull
    for option in DISABLED_OPTIONS:
        if getattr(config.option, option, None):
            setattr(config.option, option, None)
    # A shortened assertion hides the values that tell two failures apart.
    config._inicache.update(cache_dir=ORDERS["cache"], verbosity_assertions="2")
    if not hasattr(TestCaseFunction, "addSubTest"):
        setattr(TestCaseFunction, "addSubTest", add_subtest)  # noqa: B010
        setattr(TestCaseFunction, "failfast", False)  # noqa: B010
    config.pluginmanager.register(Chooser(config))
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(config))
    if RECORDER:
        config.pluginmanager.register(Watcher(RECORDER))


def add_subtest(item: Any, case: Any, subtest: Any, error: Any) -> None:
    """Before version 9, pytest ends a test at its first failing subtest and does not name it."""
    if error is None:
        return
    failures = vars(item).setdefault("rulehook_subtests", [])
    failures.append(Failure.of_exception(subtest_label(subtest), error))
    if len(failures) == 1:
        item.addError(case, error)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Wrapper:
    report = (yield).get_result()
    report.rulehook_subtests = [tuple(failure) for failure in vars(item).pop("rulehook_subtests", ())]
    # pytest runs a TestCase's `setUp` as a part of the test.
    report.rulehook_in_fixture = call.excinfo is not None and is_in_fixture(call.excinfo.tb)


class Chooser:
    """Leaves out the files and tests that are not wanted, and orders the others."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.skipped: list[tuple[str, str]] = []
        # The files in which pytest found no test.
        self.empty_files: list[str] = []
        self.ranks = {name: rank for rank, name in enumerate(ORDERS["order"])}

    def pytest_collectstart(self) -> None:
        # A pytest that a test starts is not rulehook's run. Workers have been started by now.
        plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
        os.environ["PYTEST_PLUGINS"] = ",".join(name for name in plugins if name != __name__)
        if not os.environ["PYTEST_PLUGINS"]:
            del os.environ["PYTEST_PLUGINS"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        unit = unit_name(file_of(collector))
        # pytest fails if it can't find a test that its command names.
        named = (unit_name(word.partition("::")[0]) for word in self.config.args if "::" in word)
        if is_wanted(unit) or unit in named:
            return None
        return CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed and report.nodeid.endswith(".py") and not report.result:
            self.empty_files.append(report.nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        names = Names(self.config)
        items[:] = [item for item in items if is_wanted(names.unit(item.nodeid))]
        # A plugin that orders tests across files knows what they need.
        is_ordered = any(it.name in ORDERING_MARKERS for item in items for it in item.iter_markers())
        if is_ordered:
            return
        if RECORDER:
            RECORDER.collected.update({it: [] for it in map(names.unit, self.empty_files) if is_wanted(it)})
        kept = []
        # A unit runs at least one test, even if those that were chosen no longer exist.
        keys = [(names.unit(item.nodeid), key_of(item)) for item in items]
        busy = {unit for unit, key in keys if key not in SKIPPED.get(unit, ())}
        for item, (unit, key) in zip(items, keys):
            if RECORDER:
                RECORDER.collected[unit].append(key)
            if unit in busy and key in SKIPPED.get(unit, ()):
                self.skipped.append((unit, key))
            else:
                busy.add(unit)
                kept.append(item)
        items[:] = sorted(kept, key=lambda item: self.ranks.get(names.unit(item.nodeid), len(self.ranks)))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        # Only a report gets from a worker to the controller.
        (yield).get_result().rulehook_skipped, self.skipped = self.skipped, []


def plain_text(value: Any) -> str:
    """A text that stands for all of `value`. Raises `TypeError` if it is more than plain data."""
    if type(value) in PLAIN_TYPES:
        return repr(value)
    if isinstance(value, PurePath):
        return repr(value).replace(ROOT, "")
    if type(value) in (list, tuple, dict):
        members = value.items() if isinstance(value, dict) else value
        return f"{type(value).__name__}({','.join(map(plain_text, members))})"
    raise TypeError


def arguments_of(item: Any) -> str | None:
    """A text that stands for the test's arguments, if it has some and they are plain data."""
    try:
        marks = [(it.name, it.args, it.kwargs) for it in item.callspec.marks]
        return plain_text((item.callspec.params, marks))
    except (AttributeError, TypeError, ValueError, RecursionError):
        return None


def key_of(item: Any) -> str:
    """The test's name, with a digest of its arguments and of the fixtures that are overridden for it.

    A test counts as new once a fixture overrides another, even if only a library asks for that fixture.
    """
    if "rulehook_key" not in vars(item):
        definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        fixtures = sorted((name, len(chain)) for name, chain in definitions.items() if len(chain) > 1)
        arguments = arguments_of(item)
        item.rulehook_key, item.rulehook_has_arguments = item.nodeid.partition("::")[2], arguments is not None
        if arguments or fixtures:
            item.rulehook_key += "\t" + hashlib.sha256(f"{arguments}{fixtures}".encode()).hexdigest()[:12]
    return str(item.rulehook_key)


def file_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)  # `path` came with pytest 7.


class Names:
    """Turns pytest's node ids into rulehook's names."""

    def __init__(self, config: Any) -> None:
        self.root = str(config.rootpath)
        self.known: dict[str, str] = {}

    def unit(self, node: str) -> str:
        file = node.partition("::")[0]
        if file not in self.known:
            self.known[file] = unit_name(os.path.join(self.root, file))
        return self.known[file]


class Reporter:
    """Passes pytest's results on. A worker's results reach it through the controller."""

    def __init__(self, config: Any) -> None:
        self.names = Names(config)
        self.report = Report()
        self.session: Any = None

    def pytest_sessionstart(self, session: Any) -> None:
        self.session = session

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.fail(report)

    def pytest_collection_finish(self, session: Any) -> None:
        self.report.expect(self.names.unit(item.nodeid) for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.report.expect(map(self.names.unit, ids))

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest, is_expected_to_fail = hasattr(report, "context"), hasattr(report, "wasxfail")
        self.report.add_skipped(getattr(report, "rulehook_skipped", ()))
        if report.failed:
            self.fail(report)
        elif report.passed and report.when == "call" and not is_subtest and not is_expected_to_fail:
            self.report.add_pass(self.names.unit(report.nodeid), report.nodeid.partition("::")[2])

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.report.end_test(self.names.unit(nodeid))
        if self.report.should_stop:
            self.session.shouldfail = "stopping after a failure"
            workers = self.session.config.pluginmanager.get_plugin("dsession")
            if workers:
                workers.shouldstop = self.session.shouldfail

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        codes = pytest.ExitCode
        is_complete = session.exitstatus in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED)
        self.report.end(is_complete)
        # rulehook counts the tests that ran, over all its calls.
        if session.exitstatus == codes.NO_TESTS_COLLECTED or (is_complete and self.report.hides_failure()):
            session.exitstatus = codes.OK

    def fail(self, report: Any) -> None:
        detail = report.longreprtext
        errors = [line[1:].strip() for line in detail.splitlines() if line.startswith("E ")]
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message if crash else "\n".join(errors) or detail
        in_body = getattr(report, "when", "") == "call" and not getattr(report, "rulehook_in_fixture", False)
        label = ""
        if hasattr(report, "context"):
            label = f" {report.head_line[len(report.location[2]) :].strip()}"
        subtests = [Failure(*fields) for fields in getattr(report, "rulehook_subtests", ())]
        for failure in subtests or [Failure(label, "test" if in_body else "setup", message, detail)]:
            self.report.add_failure(self.names.unit(report.nodeid), report.nodeid.partition("::")[2], failure)


class Watcher:
    """Tells the recorder on whose behalf code is running."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.names: Any = None
        # What each fixture used that outlives a test, by its name and by where it is defined.
        self.fixtures: defaultdict[str, defaultdict[str, Places]] = defaultdict(lambda: defaultdict(set))

    def pytest_sessionstart(self, session: Any) -> None:
        self.names = Names(session.config)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        is_in_file = isinstance(collector, (pytest.File, pytest.Class))
        is_in_unit = is_in_file and not isinstance(collector, pytest.Package)
        self.recorder.collect(self.names.unit(collector.nodeid) if is_in_unit else None)
        report = (yield).get_result()
        if report.failed:
            self.recorder.broken_units.add(self.names.unit(collector.nodeid))
        self.recorder.collect(None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        key = key_of(item)
        # Without a digest of its arguments, a test depends on the code that lists them.
        kinds = ("call",) if item.rulehook_has_arguments else ("call", "cases")
        self.recorder.start_test(self.names.unit(item.nodeid), key, getattr(item, "function", None), kinds)
        # A doctest's examples, like the tests of other plugins, are in no function.
        if not isinstance(item, pytest.Function):
            self.recorder.note_opaque()
        yield
        self.recorder.end_test()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        report = (yield).get_result()
        if self.recorder.test and report.failed:
            is_in_body = call.when == "call" and not (call.excinfo and is_in_fixture(call.excinfo.tb))
            self.recorder.test.add_outcome(outcome_of(call.excinfo and call.excinfo.value, is_in_body))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self.recorder.test and (report.failed or report.skipped or hasattr(report, "wasxfail")):
            self.recorder.test.add_outcome("failed" if report.failed else "skipped")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
            return
        places = self.fixtures[fixturedef.argname][fixturedef.baseid]
        # The teardown may come during a test that never used the fixture. Finalizers run in reverse order.
        teardown = ExitStack()
        fixturedef.addfinalizer(teardown.close)
        with self.recorder.shared(places):
            yield
        fixturedef.addfinalizer(lambda: teardown.enter_context(self.recorder.shared(places)))
        # It may have asked for other fixtures as it ran.
        for other in request.fixturenames if "request" in fixturedef.argnames else ():
            places.update(*self.fixtures[other].values())

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self, item: Any) -> Wrapper:
        # By now the request also lists the fixtures that were asked for at run time.
        for name in getattr(getattr(item, "_request", None), "fixturenames", ()):
            for home, places in self.fixtures[name].items():
                if self.recorder.test and (home == "." or item.nodeid.startswith(home)):
                    self.recorder.test.shared.append(places)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self) -> Wrapper:
        yield
        self.recorder.write()
