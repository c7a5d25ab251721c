"""Records which of a project's functions and files each test file uses.

With `sys.monitoring` (Python 3.12), a function costs one callback per test file. Before that, a
trace function sees every call. Whatever can't be followed marks the test file as opaque, and
rulehook then selects it by its imports.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, Iterable, Iterator, Tuple

from rulehook_environment import project_path

# A path from the project's root, and a line in a function. Line 0 is the file read as data.
Place = Tuple[str, int]

# Stands among the places for something that can't be followed.
OPAQUE: Place = ("", 0)

PROCESS_EVENTS = frozenset(
    ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.exec", "os.posix_spawn", "os.spawn")
)
WATCHED_EVENTS = PROCESS_EVENTS | {"open"}
MULTIPROCESSING = os.path.join("multiprocessing", "process.py")
# Files that open a module's source in order to import it.
IMPORTERS = ("<frozen importlib", "<frozen zipimport")
REWRITER = os.path.join("assertion", "rewrite.py")

MONITORING: Any = getattr(sys, "monitoring", None)
# The ids that Python reserves for no kind of tool.
TOOL_IDS = (4, 3)


class Recorder:
    """Starts recording when it is made."""

    def __init__(self, root: str, loaded: Iterable[str]) -> None:
        self.root = root
        self.paths: dict[str, str | None] = {}
        self.early = [path for path in map(self.path_of, loaded) if path]

        self.units: defaultdict[str, set[Place]] = defaultdict(set)
        self.fixtures: defaultdict[str, set[Place]] = defaultdict(set)
        self.imports: defaultdict[str, set[Place]] = defaultdict(set)
        self.callers: defaultdict[Place, set[Place]] = defaultdict(set)
        self.requested: defaultdict[str, set[str]] = defaultdict(set)

        self.unit: str | None = None
        # The sets that what runs now is added to: the unit's, and those of fixtures being set up.
        self.open_sets: list[set[Place]] = []
        # For the trace function, the code that it has seen since the last restart.
        self.seen: dict[int, CodeType] = {}
        self.is_busy = False
        # Some function of interest has reported, and will not again before a restart.
        self.has_silenced = False
        self.tracer = None if self.monitor() else self.trace()
        self.audit()

    def monitor(self) -> bool:
        free = [tool for tool in TOOL_IDS if MONITORING and MONITORING.get_tool(tool) is None]
        if not free:
            return False

        def on_start(code: CodeType, _offset: int) -> object:
            if self.is_of_interest(code):
                self.note_call(code, sys._getframe(1))
            return MONITORING.DISABLE

        events = MONITORING.events
        MONITORING.use_tool_id(free[0], "rulehook")
        MONITORING.register_callback(free[0], events.PY_START, on_start)
        MONITORING.register_callback(free[0], events.PY_RESUME, on_start)
        MONITORING.set_events(free[0], events.PY_START | events.PY_RESUME)
        return True

    def trace(self) -> object:
        seen = self.seen
        # `id` is an audited event, which makes it far slower than this.
        identity = object.__hash__

        def on_call(frame: FrameType, _event: str, _argument: object) -> None:
            code = frame.f_code
            if identity(code) not in seen:
                if self.is_of_interest(code):
                    self.note_call(code, frame)
                seen[identity(code)] = code

        # A debugger or a coverage tool keeps its place, and every unit is then opaque.
        if sys.gettrace() is None:
            threading.settrace(on_call)
            sys.settrace(on_call)
        return on_call

    def audit(self) -> None:
        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in WATCHED_EVENTS or self.is_busy:
                return
            if event in PROCESS_EVENTS:
                self.credit(OPAQUE)
            elif isinstance(arguments[0], (str, os.PathLike)):
                self.note_open(str(arguments[0]), sys._getframe(1))

        sys.addaudithook(on_event)

    def restart(self) -> None:
        """Makes every function report its next call again."""
        if self.tracer is not None and sys.gettrace() is not self.tracer:
            self.credit(OPAQUE)
        # A restart slows all code for a while, pytest's own included.
        if self.has_silenced:
            self.has_silenced = False
            self.seen.clear()
            if self.tracer is None:
                MONITORING.restart_events()

    def path_of(self, file: str) -> str | None:
        try:
            return self.paths[file]
        except KeyError:
            pass
        try:
            path = project_path(file, self.root)
        except Exception:  # A test may have replaced what `realpath` calls.
            self.has_silenced = True
            self.credit(OPAQUE)
            return None
        if path is None or os.path.isabs(file):
            self.paths[file] = path
        return path

    def is_of_interest(self, code: CodeType) -> bool:
        if self.path_of(code.co_filename) is not None:
            return True
        return code.co_name == "start" and code.co_filename.endswith(MULTIPROCESSING)

    def note_call(self, code: CodeType, frame: FrameType) -> None:
        if code.co_name == "<module>":
            return self.restart()
        self.has_silenced = True
        path = self.path_of(code.co_filename)
        if path is None:
            return self.credit(OPAQUE)
        return self.note_use((path, code.co_firstlineno), frame.f_back)

    def note_open(self, file: str, frame: FrameType) -> None:
        if file.endswith(".pyc") or frame.f_code.co_filename.startswith(IMPORTERS):
            return
        try:
            path = self.path_of(os.path.abspath(file))
        except Exception:  # The working directory is gone, or a test has replaced `os.getcwd`.
            self.credit(OPAQUE)
            return
        if path and not any(it.f_code.co_filename.endswith(REWRITER) for it in stack(frame, 4)):
            self.note_use((path, 0), frame)

    def note_use(self, place: Place, caller: FrameType | None) -> None:
        callers = self.callers[place]
        for frame in stack(caller, 1000):
            code = frame.f_code
            path = self.path_of(code.co_filename)
            if path and code.co_name == "<module>":
                self.imports[path].add(place)
                break
            if path:
                callers.add((path, frame.f_lineno or code.co_firstlineno))
        else:
            if self.unit is None:
                self.imports[place[0]].add(place)
        self.credit(place)

    def credit(self, place: Place) -> None:
        for places in self.open_sets:
            places.add(place)

    def enter_unit(self, unit: str | None) -> None:
        """Credits what runs from now on to a test file, or with `None` to the whole run."""
        if unit != self.unit:
            self.restart()
            self.unit = unit
            self.open_sets = [] if unit is None else [self.units[unit]]

    def note_test(self, fixtures: Iterable[str], is_opaque: bool) -> None:
        self.requested[self.unit or ""].update(fixtures)
        if is_opaque or (self.tracer is not None and sys.gettrace() is not self.tracer):
            self.credit(OPAQUE)

    @contextmanager
    def shared_fixture(self, name: str) -> Iterator[None]:
        """A fixture that is set up once serves every test file that asks for it."""
        self.restart()
        self.open_sets.append(self.fixtures[name])
        try:
            yield
        finally:
            self.open_sets.pop()

    def note_fixture_uses(self, name: str, others: Iterable[str]) -> None:
        """Whoever gets the shared fixture `name` also depends on the `others`."""
        for other in self.fixtures.keys() & set(others):
            self.fixtures[name] |= self.fixtures[other]

    def write(self, file: str) -> None:
        self.is_busy = True
        for unit, fixtures in self.requested.items():
            for name in fixtures & self.fixtures.keys():
                self.units[unit] |= self.fixtures[name]
        numbers: dict[Place, int] = {}

        def numbered(places: Iterable[Place]) -> list[int]:
            return [numbers.setdefault(place, len(numbers)) for place in list(places)]

        trace = {
            "units": {unit: numbered(places) for unit, places in self.units.items()},
            "opaque": [unit for unit, places in self.units.items() if OPAQUE in places],
            "imports": {path: numbered(places) for path, places in list(self.imports.items())},
            "early": self.early,
            "callers": [(numbered([it])[0], numbered(above)) for it, above in list(self.callers.items())],
            "places": list(numbers),
        }
        with open(file, "w", encoding="utf-8") as out:
            json.dump(trace, out)


def stack(frame: FrameType | None, most: int) -> Iterator[FrameType]:
    while frame is not None and most > 0:
        yield frame
        frame, most = frame.f_back, most - 1
