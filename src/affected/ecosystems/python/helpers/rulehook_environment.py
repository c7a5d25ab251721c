"""Prepares a Python process for a run: its variables, its bytecode, and where its imports lead."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import sys
from os.path import realpath
from types import SimpleNamespace
from typing import Any, Iterable

with open(os.environ["RULEHOOK_ORDERS"], encoding="utf-8") as orders:
    ORDERS = json.load(orders)
ROOT: str = realpath(ORDERS["root"])
# The user's tree, when the run is in a copy of it.
ORIGINAL: str | None = ORDERS["original"] and realpath(ORDERS["original"])
STANDARD_LIBRARY = os.path.dirname(realpath(os.__file__)) + os.sep

# Set while a process that runs unittest's suites is to report them.
UNITTEST_SWITCH = "RULEHOOK_UNITTEST"

ASSIGNMENT = r"""(?m)^[ \t]*(?:export +)?(\w+) *= *(?:'([^']*)'|"((?:\\.|[^"\\])*)"|(.*?)(?: +#.*)?$)"""


def private_paths() -> Any:
    """A copy of `os.path` that no test can patch. A mock must not count the recorder's calls."""
    spec: Any = importlib.util.find_spec(os.path.__name__)
    module: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.os = SimpleNamespace(**vars(os))
    return module


PATHS = private_paths()


def project_path(file: str, root: str) -> str | None:
    """The path of `file` from `root`, if it is the project's own."""
    if file.startswith("<") or "site-packages" in file:
        return None
    file = PATHS.realpath(file)
    if not file.startswith(root + os.sep) or file.startswith(STANDARD_LIBRARY):
        return None
    return file[len(root) + 1 :].replace(os.sep, "/")


def load_env_files() -> None:
    """Loads the files that the project's task runner would have. Variables that are set stay."""
    inherited = set(os.environ)
    for file in filter(os.path.isfile, os.environ.pop("RULEHOOK_ENV_FILES", "").split(os.pathsep)):
        with open(file, encoding="utf-8-sig") as lines:
            for name, literal, quoted, bare in re.findall(ASSIGNMENT, lines.read()):
                value = quoted.replace("\\n", "\n").replace('\\"', '"') or bare.strip()
                if name not in inherited:
                    os.environ[name] = literal or os.path.expandvars(value)
                if name == "PYTHONPATH":
                    sys.path[1:1] = map(os.path.abspath, (literal or value).split(os.pathsep))


def prepare_bytecode() -> None:
    """Lets Python write bytecode where rulehook says, and drops what may be stale.

    Python checks bytecode by size and whole seconds, so it misses a quick edit of equal length.
    """
    if ORDERS["bytecode"]:
        sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = ORDERS["bytecode"]
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for directory in (os.path.join(ROOT, inner) for inner in ORDERS["source_directories"]):
        cache = os.path.dirname(importlib.util.cache_from_source(os.path.join(directory, "any.py")))
        for name in os.listdir(cache) if os.path.isdir(cache) else ():
            compiled, source = os.path.join(cache, name), os.path.join(directory, name.split(".")[0] + ".py")
            try:
                if name.endswith(".pyc") and os.stat(source).st_ctime_ns >= os.stat(compiled).st_mtime_ns:
                    os.remove(compiled)
            except OSError:
                continue


def in_copy(path: str) -> str:
    """The copy's counterpart of a path in the user's tree. Any other path stays as it is."""
    inside = ORIGINAL and project_path(os.path.join(path, "_"), ORIGINAL)
    if not inside or project_path(os.path.join(path, "_"), ROOT):
        return path
    return os.path.dirname(os.path.join(ROOT, inside))


class CopyFinder:
    """Leads into the copy what the import hook of an editable install finds in the user's tree."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        later: list[Any] = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None:
            return None
        if not spec.has_location:
            places = list(spec.submodule_search_locations or ())
            if any(in_copy(place) != place for place in places):
                spec.submodule_search_locations = [in_copy(place) for place in places]
            return spec
        twin = in_copy(spec.origin)
        if twin == spec.origin or not twin.endswith(".py"):
            return spec
        if not os.path.exists(twin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.util.spec_from_file_location(name, twin)


def redirect_imports() -> None:
    """Makes a run in a copy import the copy's code, however the project is installed."""
    if ORIGINAL:
        sys.path[:] = [in_copy(entry) if os.path.isdir(in_copy(entry)) else entry for entry in sys.path]
        sys.meta_path.insert(0, CopyFinder())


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
    if ORIGINAL:
        strays = (file for _, file in loaded if project_path(file, ORIGINAL) in ORDERS["edited"])
        return next((f"the copy imported {file}" for file in strays), None)
    own = {project_path(file, ROOT) for _, file in loaded}
    unloaded = {}
    for edited in set(ORDERS["edited"]) - own:
        for source_root in ("", "src", ORDERS["directory"], f"{ORDERS['directory']}/src"):
            module = os.path.relpath(edited[: -len(".py")], source_root.strip("/") or ".")
            unloaded[module.replace(os.sep, ".").replace(".__init__", "")] = edited
    for name, file in loaded:
        if name not in unloaded or name in ("sitecustomize", "__main__") or project_path(file, ROOT):
            continue
        if "site-packages" in file or not realpath(file).startswith(STANDARD_LIBRARY):
            return f"the tests import an installed copy of `{name}`, not {unloaded[name]}"
    return None
