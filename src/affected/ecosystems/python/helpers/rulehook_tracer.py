"""Reports the first call of each function of interest, until it is restarted.

With `sys.monitoring` (Python 3.12), later calls cost nothing, and the lines that run are noted too.
Before that, a trace function sees every call.
"""

from __future__ import annotations

import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable

MONITORING: Any = getattr(sys, "monitoring", None)
# The ids that Python reserves for no kind of tool.
FINDER, WATCHER = 3, 4

IS_FUNCTION = 1

# Says whether a function is of interest.
Filter = Callable[[CodeType], bool]
# Takes a call, and says whether to report the function's next call too.
Listener = Callable[[CodeType, FrameType], bool]


class Monitor:
    """One tool finds the code of interest, and another watches it.

    A restart then touches only that code. `restart_events` would slow all code, the runner's too.
    """

    has_lines = True

    def __init__(self, is_of_interest: Filter, listener: Listener) -> None:
        self.silenced: list[CodeType] = []
        self.lines: list[tuple[CodeType, int]] = []
        self.calls = MONITORING.events.PY_START | MONITORING.events.PY_RESUME
        disable, note_line = MONITORING.DISABLE, self.lines.append

        def on_first_call(code: CodeType, _offset: int) -> object:
            if is_of_interest(code):
                listener(code, sys._getframe(1))
                self.watch(code)
            return disable

        def on_call(code: CodeType, _offset: int) -> object:
            if listener(code, sys._getframe(1)):
                return None
            self.silenced.append(code)
            return disable

        def on_line(code: CodeType, line: int) -> object:
            note_line((code, line))
            return disable

        for tool, callback in ((FINDER, on_first_call), (WATCHER, on_call)):
            MONITORING.use_tool_id(tool, "rulehook")
            MONITORING.register_callback(tool, MONITORING.events.PY_START, callback)
            MONITORING.register_callback(tool, MONITORING.events.PY_RESUME, callback)
        MONITORING.register_callback(WATCHER, MONITORING.events.LINE, on_line)
        MONITORING.set_events(FINDER, self.calls)

    def watch(self, code: CodeType) -> None:
        MONITORING.set_local_events(WATCHER, code, self.calls | self.line_events(code))

    def line_events(self, code: CodeType) -> int:
        return int(MONITORING.events.LINE) if code.co_flags & IS_FUNCTION else 0

    def restart(self) -> None:
        """Reports each function's next call again."""
        while self.silenced:
            code = self.silenced.pop()
            MONITORING.set_local_events(WATCHER, code, self.line_events(code))
            self.watch(code)

    def take_lines(self) -> dict[str, list[int]]:
        """Gives the lines of each file that have run since it was last called. Restarts lines and calls."""
        # Other threads may add to the lists meanwhile.
        hits, silenced = self.lines[:], self.silenced[:]
        del self.lines[: len(hits)], self.silenced[: len(silenced)]
        # Hashing a code object would read all of it.
        functions = {id(code): code for code in silenced}
        files: dict[str, list[int]] = {}
        previous = None
        for code, line in hits:
            if code is not previous:
                previous = functions[id(code)] = code
                lines = files.setdefault(code.co_filename, [])
            lines.append(line)
        for code in functions.values():
            MONITORING.set_local_events(WATCHER, code, 0)
            self.watch(code)
        return files

    def is_installed(self) -> bool:
        return True


class Tracer:
    """Knows a function by its module and line, since reading `f_code` is an audited event and slow."""

    has_lines = False

    def __init__(self, is_of_interest: Filter, listener: Listener) -> None:
        seen: dict[str, set[int]] = {}
        self.silenced: list[tuple[set[int], int]] = []

        def on_call(frame: FrameType, _event: str, _argument: object) -> None:
            try:
                if frame.f_lineno in seen[frame.f_globals["__file__"]]:
                    return
            except (KeyError, TypeError):
                pass
            code = frame.f_code
            is_watched = is_of_interest(code)
            if is_watched and listener(code, frame):
                return
            # Generated code shares the globals of a module, but not its lines.
            if code.co_filename == frame.f_globals.get("__file__") and code.co_name != "<module>":
                lines = seen.setdefault(code.co_filename, set())
                lines.add(frame.f_lineno)
                if is_watched:
                    self.silenced.append((lines, frame.f_lineno))

        self.function = on_call
        # A debugger or a coverage tool keeps its place.
        if sys.gettrace() is None:
            threading.settrace(on_call)
            sys.settrace(on_call)

    def restart(self) -> None:
        while self.silenced:
            lines, line = self.silenced.pop()
            lines.discard(line)

    def take_lines(self) -> dict[str, list[int]]:
        self.restart()
        return {}

    def is_installed(self) -> bool:
        return sys.gettrace() is self.function


def start(is_of_interest: Filter, listener: Listener) -> Monitor | Tracer:
    can_monitor = MONITORING and not any(map(MONITORING.get_tool, (FINDER, WATCHER)))
    return (Monitor if can_monitor else Tracer)(is_of_interest, listener)
