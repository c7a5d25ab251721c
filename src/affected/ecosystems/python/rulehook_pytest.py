"""The pytest plugin that rulehook supplies for one run.

It orders the test files, reports results as lines of JSON, keeps the run from leaving files in
the project, and has the recorder note what each test file uses. It runs on Python 3.8 and later.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections import Counter, defaultdict
from pathlib import Path
from time import monotonic
from typing import Any, Generator, Iterable

import pytest
from _pytest.reports import CollectReport

from rulehook_recorder import Recorder, project_path

Wrapper = Generator[None, Any, None]

MARK = "##rulehook "
DETAIL_LIMIT = 4000
# A failing file runs on for a fuller report, until it has failed this often or for this long.
ENOUGH_FAILURES = 5
ENOUGH_SECONDS = 0.5
FEW_FILES = 3

ORDERS = json.loads(Path(os.environ["RULEHOOK_PYTEST"]).read_text(encoding="utf-8"))
ROOT = os.path.realpath(ORDERS["root"])
START = os.getcwd()
# pytest is about to redirect the real standard output.
OUTPUT = os.dup(1)


def emit(kind: str, content: object) -> None:
    """Tells rulehook of one event. A worker's results reach it through the controller."""
    os.write(OUTPUT, f"\n{MARK}{json.dumps({kind: content})}\n".encode())


def unit_name(path: object) -> str:
    return os.path.relpath(str(path), START).replace(os.sep, "/")


def move_bytecode() -> None:
    """Keeps bytecode out of the project, and drops what may be stale.

    Python checks bytecode by size and whole seconds, so it misses a quick edit of equal length.
    """
    sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = ORDERS["bytecode"]
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    mirror = os.path.dirname(importlib.util.cache_from_source(os.path.join(ROOT, "any.py")))
    for directory, inner, names in os.walk(mirror):
        inner[:] = [name for name in inner if name != "site-packages"]
        for name in names:
            compiled = os.path.join(directory, name)
            source = os.path.join(ROOT + directory[len(mirror) :], name.split(".")[0] + ".py")
            try:
                if os.stat(source).st_ctime_ns >= os.stat(compiled).st_mtime_ns:
                    os.remove(compiled)
            except OSError:
                continue


def arrange_imports() -> None:
    """Makes the tree under test importable, and in a copy of the baseline, only that tree."""
    if ORDERS["original"]:
        original = os.path.realpath(ORDERS["original"])
        for place, entry in enumerate(sys.path):
            inside = project_path(os.path.join(entry, "any.py"), original)
            if inside is not None:
                sys.path[place] = os.path.dirname(os.path.join(ROOT, inside))
    usual = (os.path.join(START, "src"), START)
    sys.path.extend(path for path in usual if os.path.isdir(path) and path not in sys.path)


def loaded_files() -> Iterable[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        # A lazy module would run on any ordinary look at it, and a proxy only claims to be a module.
        if issubclass(type(module), type(sys)):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str):
                yield name, file


def wrong_code() -> str | None:
    """Says so if the tests imported other code than the tree's."""
    loaded = list(loaded_files())
    if ORDERS["original"]:
        original = os.path.realpath(ORDERS["original"])
        strays = (file for _, file in loaded if project_path(file, original) in ORDERS["edited"])
        return next((f"the copy imported {file}" for file in strays), None)
    own = {project_path(file, ROOT) for _, file in loaded}
    for name, file in loaded:
        tail = file.replace(os.sep, "/").partition("/site-packages/")[2]
        for edited in ORDERS["edited"] if tail else ():
            if edited in (tail, f"src/{tail}") and edited not in own:
                return f"the tests import an installed copy of `{name}`, not {edited}"
    return None


move_bytecode()
arrange_imports()
RECORDER = Recorder(ROOT, (file for _, file in loaded_files())) if ORDERS["traces"] else None


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Wrapper:
    # Part of a suite can't meet a coverage threshold, and coverage leaves files behind.
    if hasattr(early_config.known_args_namespace, "no_cov"):
        early_config.known_args_namespace.no_cov = True
        early_config.known_args_namespace.cov_source = []
        args.append("--no-cov")
    # Workers are slow to start, and what they import is out of this process's sight.
    is_small = 0 < len(ORDERS["order"]) <= FEW_FILES
    if hasattr(early_config.known_args_namespace, "numprocesses") and (is_small or ORDERS["original"]):
        args.append("--numprocesses=0")
    yield


def pytest_configure(config: Any) -> None:
    config.option.continue_on_collection_errors = not ORDERS["stop"]
    config.option.maxfail = ENOUGH_FAILURES if ORDERS["stop"] else 0
    for option in ("update_snapshots", "snapshot_update", "lf", "stepwise", "usepdb"):
        if getattr(config.option, option, False):
            setattr(config.option, option, False)
    config.pluginmanager.register(Chooser())
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(config))
    if RECORDER:
        config.pluginmanager.register(Watcher(RECORDER))


class Chooser:
    """Leaves out the files that are not wanted, and orders the others."""

    def __init__(self) -> None:
        self.omitted = set(ORDERS["omit"])
        self.ranks = {name: rank for rank, name in enumerate(ORDERS["order"])}

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package):
            path = getattr(collector, "path", None)  # Since pytest 7.
            if path and (unit_name(path) in self.omitted or self.is_ignored(collector, path)):
                return CollectReport(collector.nodeid, "passed", None, [])
        return None

    @staticmethod
    def is_ignored(collector: Any, path: Path) -> bool:
        """pytest forgets `collect_ignore` and `--ignore` for a file that is named to it."""
        if not collector.session.isinitpath(path):
            return False
        config = collector.config
        listed = {config.rootpath / name for name in config.getini("testpaths")}
        for place in (path, *path.parents):
            if place in listed or len(str(place)) <= len(START):
                break
            hooks = collector.session.gethookproxy(place.parent)
            if hooks.pytest_ignore_collect(collection_path=place, config=config):
                return True
        return False

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        names = Names(config)
        items.sort(key=lambda item: self.ranks.get(names.unit(item.nodeid), len(self.ranks)))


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
    """Reports each failure, and each file as it finishes."""

    def __init__(self, config: Any) -> None:
        self.names = Names(config)
        self.remaining: Counter[str] = Counter()
        self.passed: defaultdict[str, list[str]] = defaultdict(list)
        self.collected: set[str] = set()
        self.first_failure: float | None = None
        self.session: Any = None

    def pytest_sessionstart(self, session: Any) -> None:
        self.session = session

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.fail(report)
            self.stop()
        elif report.nodeid.endswith(".py"):
            self.collected.add(self.names.unit(report.nodeid))

    def pytest_collection_finish(self, session: Any) -> None:
        self.remaining = Counter(self.names.unit(item.nodeid) for item in session.items)
        for unit in sorted(self.collected - set(self.remaining) - set(ORDERS["omit"])):
            emit("finished", {"unit": unit, "passed": []})

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not self.remaining:
            self.remaining = Counter(map(self.names.unit, ids))

    def pytest_runtest_logreport(self, report: Any) -> None:
        unit = self.names.unit(report.nodeid)
        if report.failed:
            self.fail(report)
        elif report.passed and report.when == "call":
            self.passed[unit].append(report.nodeid.partition("::")[2])

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        unit = self.names.unit(nodeid)
        self.remaining[unit] -= 1
        if self.remaining[unit] == 0:
            emit("finished", {"unit": unit, "passed": self.passed[unit]})
        if self.first_failure is not None:
            is_late = monotonic() - self.first_failure > ENOUGH_SECONDS
            if is_late or self.remaining[unit] == 0:
                self.stop()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        # rulehook counts the tests that ran, over all its calls.
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
        cause = wrong_code()
        if cause:
            emit("void", cause)

    def stop(self) -> None:
        if ORDERS["stop"]:
            self.session.shouldfail = "stopping after a failure"

    def fail(self, report: Any) -> None:
        self.first_failure = self.first_failure or monotonic()
        unit = self.names.unit(report.nodeid)
        detail = report.longreprtext
        errors = [line[1:].strip() for line in detail.splitlines() if line.startswith("E ")]
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message if crash else "\n".join(errors[-1:]) or detail
        if len(detail) > DETAIL_LIMIT:
            detail = f"{detail[: DETAIL_LIMIT // 2]}\n[…]\n{detail[-DETAIL_LIMIT // 2 :]}"
        test = report.nodeid.partition("::")[2]
        message = message.strip().partition("\n")[0][:DETAIL_LIMIT]
        kind = "test" if getattr(report, "when", "") == "call" else "setup"
        emit("failed", {"kind": kind, "unit": unit, "test": test, "message": message, "detail": detail})


class Watcher:
    """Tells the recorder on whose behalf code is running."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.names: Any = None

    def pytest_sessionstart(self, session: Any) -> None:
        self.names = Names(session.config)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        is_in_file = isinstance(collector, (pytest.File, pytest.Class))
        if is_in_file and not isinstance(collector, pytest.Package):
            self.recorder.enter_unit(self.names.unit(collector.nodeid))
        else:
            self.recorder.enter_unit(None)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self) -> Wrapper:
        self.recorder.enter_unit(None)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        self.recorder.enter_unit(self.names.unit(item.nodeid))
        # A doctest's examples are in no function, and doctest replaces the trace function.
        self.recorder.note_test(getattr(item, "fixturenames", ()), hasattr(item, "dtest"))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        if fixturedef.scope in ("session", "package"):
            with self.recorder.shared_fixture(fixturedef.argname):
                yield
        else:
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self) -> Wrapper:
        self.recorder.enter_unit(None)
        yield
        self.recorder.write(os.path.join(ORDERS["traces"], f"{os.getpid()}.trace"))
