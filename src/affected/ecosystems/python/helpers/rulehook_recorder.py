"""Records which of a project's functions and files each test uses.

Whatever can't be followed marks the test as opaque, and rulehook then selects it by its imports.
"""

from __future__ import annotations

import json
import os
import sys
from array import array
from collections import Counter, defaultdict
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from time import perf_counter
from types import CodeType, FrameType
from typing import Any, Callable, Iterable, Iterator, Set, Tuple

import rulehook_tracer
from rulehook_environment import ORDERS, PATHS, ROOT, loaded_files, project_path
from rulehook_tracer import IS_FUNCTION

# A kind, a path from the project's root, and a line.
Place = Tuple[str, str, int]
# Places by their numbers, which are much quicker to add to a set.
Places = Set[int]

# Stands among the places for something that can't be followed.
OPAQUE: Place = ("file", "", 0)

OUTCOMES = ("passed", "skipped", "failed", "broken")

PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.exec", "os.spawn")
EVENT_KINDS = {"open": "file", "os.listdir": "listing", "os.scandir": "listing", "sqlite3.connect": "file"}
EVENT_KINDS.update(dict.fromkeys((*PROCESS_EVENTS, "os.posix_spawn"), "process"))

# The functions that run code out of sight, each with its file: in another process, or from a docstring.
OPAQUE_FUNCTIONS = {"start": os.path.join("multiprocessing", "process.py"), "__run": os.sep + "doctest.py"}
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# Code that looks at files in order to import them, to find tests, or to show a traceback.
IMPORTERS = ("<frozen importlib._bootstrap", "<frozen zipimport")
FINDERS = tuple(os.sep + os.path.join(*it) for it in (("_pytest", ""), ("unittest", "loader.py")))
FINDERS += (os.sep + "traceback.py", os.sep + "warnings.py", os.path.join("importlib", "metadata", ""))
# Above a frame of these modules, the stack holds only the runner.
RUNNER_MODULES = ("_pytest.python", "_pytest.runner", "unittest.suite")
# A process that one of these modules starts is not the doing of whatever called it.
PROCESS_OWNERS = ("__main__", "django.test.runner")
# These keep the templates that they read, but each use of one is seen.
TEMPLATE_LOADERS = (os.path.join("django", "template", "loaders", ""), os.path.join("jinja2", "loaders.py"))
# The functions through which Django renders a template, each with its file.
DJANGO_RENDERERS = {
    "_render": os.path.join("django", "template", "base.py"),
    "instrumented_test_render": os.path.join("django", "test", "utils.py"),
}

# How often a caching function is watched from its start. Most fill their cache at the first call.
MAX_CACHE_RESTARTS = 5
# How many calls of one function are told apart while a test file loads.
MAX_CALLS_AT_LOAD = 50


class Test:
    def __init__(self, unit: str, name: str) -> None:
        self.unit, self.name = unit, name
        self.places: Places = set()
        # The same once it has ended, in less room.
        self.numbers = array("I")
        # What was set up once, for this test among others.
        self.shared: list[Places] = []
        self.outcome = "passed"
        self.started = perf_counter()
        self.seconds = 0.0

    def add_outcome(self, outcome: str) -> None:
        self.outcome = max(self.outcome, outcome, key=OUTCOMES.index)


class Recorder:
    """Starts recording when it is made."""

    def __init__(self) -> None:
        self.paths: dict[str, str | None] = {}
        self.cached: dict[str, list[list[int]]] = ORDERS["cached_lines"]
        self.cache_restarts = {(path, it[0]): 0 for path, spans in self.cached.items() for it in spans}
        # For a path and a line, the start of each cache that the line helps to fill.
        self.caches_at: dict[str, dict[int, list[int]]] = {}
        for file, spans in self.cached.items():
            for _, start, end in spans:
                for line in range(start, end + 1):
                    self.caches_at.setdefault(file, {}).setdefault(line, []).append(start)
        self.calls_at_load: Counter[Place] = Counter()

        self.numbers: defaultdict[Place, int] = defaultdict(count().__next__)
        self.line_numberers: dict[str, Callable[[int], int]] = {}
        self.collected: defaultdict[str, list[str]] = defaultdict(list)
        self.finished: list[Test] = []
        self.is_all_opaque = False
        self.opaque_units: set[str | None] = set()
        # Some of their tests could not be collected.
        self.broken_units: set[str] = set()
        self.beneath: set[tuple[Place, Place]] = set()
        self.untracked: set[Place] = set()
        self.loaders: dict[str, dict[str, str | None]] = {}

        # The unit that is being collected, and the test that is running.
        self.unit: str | None = None
        self.test: Test | None = None
        # The sets that what runs now is added to: the test's, and those of shared fixtures.
        self.open_sets: list[Places] = []
        # Since the test began, a file has begun to load, and a caching function has been called.
        self.may_be_loading = self.may_be_caching = False
        self.is_writing = False
        # Another process collected the tests.
        self.is_worker = False
        for path in filter(None, (self.path_of(file) for _, file in loaded_files())):
            self.untracked.add(("file", path, 0))
        self.tracer = rulehook_tracer.start(self.is_of_interest, self.on_call)
        self.audit()

    def audit(self) -> None:
        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in EVENT_KINDS or self.is_writing:
                return
            if EVENT_KINDS[event] == "process":
                self.note_process(sys._getframe().f_back)
            elif arguments[0] is None or isinstance(arguments[0], (str, bytes, os.PathLike)):
                self.note_access(EVENT_KINDS[event], arguments[0] or ".", sys._getframe().f_back)

        sys.addaudithook(on_event)

    def path_of(self, file: str) -> str | None:
        try:
            return self.paths[file]
        except KeyError:
            pass
        try:
            path = project_path(file, ROOT)
        except Exception:  # The working directory is gone.
            self.note_opaque()
            return None
        if path is None or PATHS.isabs(file):
            self.paths[file] = path
        return path

    def is_of_interest(self, code: CodeType) -> bool:
        # A file whose path could not be found this time may still be the project's.
        file = code.co_filename
        if self.path_of(file) is not None or file not in self.paths:
            return True
        return any(file.endswith(it.get(code.co_name, ())) for it in (OPAQUE_FUNCTIONS, DJANGO_RENDERERS))

    def on_call(self, code: CodeType, frame: FrameType) -> bool:
        path = self.path_of(code.co_filename)
        if path is None:
            if code.co_filename.endswith(OPAQUE_FUNCTIONS.get(code.co_name, ())):
                self.note_process(frame)
            return code.co_name in DJANGO_RENDERERS and self.note_django_template(frame)
        if "__jinja_template__" in frame.f_globals:
            self.note_jinja_template(path, frame)
            return False
        if code.co_name == "<module>":
            self.note_load(path, frame)
        if not code.co_flags & IS_FUNCTION:
            return False
        line = code.co_firstlineno
        reports_again = self.note_use(("call", path, line), frame.f_back)
        if (path, line) in self.cache_restarts:
            self.may_be_caching = True
            self.cache_restarts[path, line] += 1
            if self.cache_restarts[path, line] <= MAX_CACHE_RESTARTS:
                self.tracer.restart()
        return reports_again

    def note_django_template(self, frame: FrameType) -> bool:
        origin = getattr(frame.f_locals.get("self"), "origin", None)
        path = self.path_of(str(getattr(origin, "name", "<unknown>")))
        if path is not None:
            self.note_use(("file", path, 0), frame)
        return True

    def note_jinja_template(self, path: str, frame: FrameType) -> None:
        """Jinja compiles a template to functions, and runs one that others import only once."""
        self.note_use(("file", path, 0), frame)
        for caller in stack(frame.f_back):
            outer = "__jinja_template__" in caller.f_globals and self.path_of(caller.f_code.co_filename)
            if outer and caller.f_code.co_name == "root":
                self.beneath.add((("file", outer, 0), ("file", path, 0)))

    def note_load(self, path: str, frame: FrameType) -> None:
        self.may_be_loading = True
        self.tracer.restart()
        self.calls_at_load.clear()
        test = self.test
        unit, name = (test.unit, test.name) if test else (self.unit, None)
        self.loaders.setdefault(path, {"unit": unit, "test": name})
        if frame.f_globals.get("__name__") == "__main__":
            self.untracked.add(("file", path, 0))

    def note_access(self, kind: str, target: Any, frame: FrameType | None) -> None:
        # No frame is running when Python opens its main script.
        if frame is None:
            return
        try:
            file = PATHS.abspath(PATHS.os.fsdecode(target))
        except Exception:  # The working directory is gone.
            self.note_opaque()
            return
        path = "" if file == ROOT and kind == "listing" else self.path_of(file)
        if path is None or path.endswith(".pyc"):
            return
        # `pkgutil.get_data` reads data through the importer too.
        if frame.f_code.co_filename.startswith(IMPORTERS) and (kind != "file" or ".py" in path):
            return
        for caller in stack(frame):
            source = caller.f_code.co_filename
            is_own = self.path_of(source) is not None
            if not is_own and any(finder in source for finder in FINDERS):
                return
            is_standard = source.startswith((STANDARD_LIBRARY, "<")) and "site-packages" not in source
            if is_own or not is_standard or source.endswith("gettext.py"):
                # A library may keep what it read.
                if (
                    not is_own
                    and not path.endswith(".py")
                    and not any(it in source for it in TEMPLATE_LOADERS)
                ):
                    self.untracked.add((kind, path, 0))
                break
        self.note_use((kind, path, 0), frame)

    def note_use(self, place: Place, frame: FrameType | None) -> bool:
        """Credits `place` to all that will keep its result. Says whether its next use may differ in that."""
        for places in self.open_sets:
            places.add(self.numbers[place])
        # Walking the stack is slow, and finds nothing until a test imports a file or enters a cache.
        may_be_loading = self.may_be_loading or not self.open_sets
        if not may_be_loading and not self.may_be_caching:
            return False
        class_line = 0
        for caller in stack(frame):
            # Reading `f_code` is an audited event, and so much slower than reading the globals.
            path = self.path_of(caller.f_globals.get("__file__") or "<unknown>")
            if path is None:
                if self.open_sets and caller.f_globals.get("__name__") in RUNNER_MODULES:
                    return False
                continue
            caches = self.caches_at[path].get(caller.f_lineno, ()) if path in self.caches_at else ()
            if not caches and not may_be_loading:
                continue
            code = caller.f_code
            # Code from `eval` shares the globals of a file, but not its lines.
            if code.co_filename.startswith("<"):
                continue
            if code.co_name != "<module>":
                class_line = 0 if code.co_flags & IS_FUNCTION else caller.f_lineno or 0
                for start in caches:
                    self.beneath.add((("call", path, start), place))
            elif caller.f_globals.get("__name__") != "__main__":
                return self.note_use_at_load(place, path, class_line or caller.f_lineno or 0)
        if not self.open_sets and place[0] == "call":
            self.beneath.add((("load", place[1], 0), place))
        elif not self.open_sets:
            self.untracked.add(place)
        return False

    def note_use_at_load(self, place: Place, path: str, line: int) -> bool:
        # In a test file, the line tells whether the result only serves as the arguments of one test.
        self.calls_at_load[place] += 1
        is_test_file = self.unit is not None and path.endswith(self.unit)
        is_told_apart = is_test_file and self.calls_at_load[place] < MAX_CALLS_AT_LOAD
        self.beneath.add((("load", path, line if is_told_apart else 0), place))
        return is_told_apart

    def note_process(self, frame: FrameType | None) -> None:
        """A process that a library starts while it is imported runs nothing of the project."""
        is_own = is_loading = False
        for caller in stack(frame):
            if caller.f_globals.get("__name__") in PROCESS_OWNERS:
                break
            is_own |= self.path_of(caller.f_code.co_filename) is not None
            is_loading = caller.f_code.co_name == "<module>"
            if is_loading or (is_own and self.open_sets):
                break
        if is_loading and not is_own:
            return
        # A hook of the project's may start a server or a build that any test relies on.
        self.is_all_opaque |= is_own and not is_loading and not self.open_sets and self.unit is None
        self.note_opaque()
        self.note_use(OPAQUE, frame)

    def note_opaque(self) -> None:
        self.opaque_units.add(self.unit)
        for places in self.open_sets:
            places.add(self.numbers[OPAQUE])

    def collect(self, unit: str | None) -> None:
        """Says which unit is being collected."""
        self.unit = unit

    def credit(self, *open_sets: Places) -> None:
        """Adds what runs from now on to `open_sets`."""
        if not self.tracer.is_installed():
            self.note_opaque()
        for file, lines in self.tracer.take_lines().items():
            path = self.path_of(file)
            for places in self.open_sets if path else ():
                places.update(map(self.line_numberer(str(path)), lines))
        self.open_sets = list(open_sets)

    def line_numberer(self, path: str) -> Callable[[int], int]:
        if path not in self.line_numberers:
            self.line_numberers[path] = lru_cache(None)(lambda line: self.numbers["line", path, line])
        return self.line_numberers[path]

    def start_test(self, unit: str, name: str, function: Any, kinds: Iterable[str] = ("call",)) -> Test:
        test = self.test = Test(unit, name)
        self.may_be_loading = self.may_be_caching = False
        self.credit(test.places)
        # A test that is skipped never calls its own function.
        for _ in range(100):
            code = getattr(function, "__code__", None)
            path = self.path_of(code.co_filename) if isinstance(code, CodeType) else None
            if code and path:
                test.places.update(self.numbers[kind, path, code.co_firstlineno] for kind in kinds)
            function = getattr(function, "__wrapped__", None)
            if function is None:
                break
        return test

    def end_test(self, *open_sets: Places) -> None:
        self.credit(*open_sets)
        if self.test:
            self.test.seconds = perf_counter() - self.test.started
            self.test.numbers.extend(list(self.test.places))
            self.test.places = set()
            self.finished.append(self.test)
        self.test = None

    @contextmanager
    def shared(self, places: Places) -> Iterator[None]:
        """Also adds what runs meanwhile to `places`."""
        outer = self.open_sets
        self.credit(*outer, places)
        try:
            yield
        finally:
            self.credit(*outer)

    def numbered(self, places: Iterable[Place]) -> list[int]:
        return [self.numbers[place] for place in list(places)]

    def write(self) -> None:
        # These check annotations as code runs, by rewriting it when it is imported.
        hooks = {type(finder).__module__.partition(".")[0] for finder in sys.meta_path}
        if "typeguard" in hooks or "beartype.claw" in sys.modules:
            return
        self.is_writing = True
        numbered = self.numbered
        units: dict[str, dict[str, Any]] = {it: dict.fromkeys(names) for it, names in self.collected.items()}
        # Every caller of a caching function gets what a process made for the first.
        filled = [
            (path, first, start)
            for path, spans in self.cached.items()
            for first, start, _ in spans
            if (("call", path, start), OPAQUE) in self.beneath
        ]
        opaque = set(numbered([OPAQUE, *(("call", path, first) for path, first, _ in filled)]))
        # A decorator hides the later callers. Among the tests, such a process is likely to run the project.
        self.is_all_opaque |= any(first == start and "test" in path for path, first, start in filled)
        for test in self.finished:
            places, tests = set(test.numbers).union(*test.shared), units.get(test.unit, {})
            # Two tests of one name can't be told apart.
            is_opaque = self.is_all_opaque or test.unit in self.opaque_units or not opaque.isdisjoint(places)
            is_opaque |= bool(tests.get(test.name))
            result = {"is_opaque": is_opaque, "outcome": test.outcome, "seconds": test.seconds}
            tests[test.name] = {"places": list(places), **result}
        trace = {
            "units": {unit: tests for unit, tests in units.items() if unit not in self.broken_units},
            "beneath": [numbered(pair) for pair in list(self.beneath)],
            "untracked": numbered(self.untracked),
            "loaders": {path: it for path, it in self.loaders.items() if it["test"] or not self.is_worker},
            "places": list(self.numbers),
            "has_lines": self.tracer.has_lines,
        }
        with open(os.path.join(ORDERS["traces"], f"{os.getpid()}.trace"), "w", encoding="utf-8") as out:
            out.write(json.dumps(trace))
        self.is_writing = False


def outcome_of(error: BaseException | None, is_in_body: bool) -> str:
    """A test that lacked a service or a package did not show what it uses."""
    is_about_service = isinstance(error, (OSError, ImportError)) or "connect" in repr(error).lower()
    return "failed" if is_in_body and not is_about_service else "broken"


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
