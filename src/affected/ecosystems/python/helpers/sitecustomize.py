"""Python runs this at its start, in every process of a test command that rulehook runs."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys


def prepare() -> None:
    import rulehook_environment as environment

    environment.load_env_files()
    environment.redirect_imports()
    if environment.UNITTEST_SWITCH in os.environ:
        environment.prepare_bytecode()
        import rulehook_unittest

        rulehook_unittest.install()


def run_hidden_module() -> None:
    """Runs the `sitecustomize` that Python would have found without this one."""
    here = os.path.dirname(os.path.realpath(__file__))
    others = [entry for entry in sys.path if os.path.realpath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        module = sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


# A test may start Python with only a part of its environment.
if "RULEHOOK_ORDERS" in os.environ:
    prepare()
run_hidden_module()
