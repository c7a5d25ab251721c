"""Seeded faults. Each is a new content for one file, or its deletion."""

from __future__ import annotations

import ast
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from subjects import Subject

# The start of a function's body in JavaScript, TypeScript, Go or Rust, and a number that a module keeps.
FUNCTION = re.compile(
    r"^(?:[^\n/*]*\bfunction\b|export const \w+ = \(|func | *(?:pub\S* )?fn )[^\n]*\)[^\n]* \{$", re.MULTILINE
)
JS_CONSTANT = re.compile(r"^(?:export )?(?:const|var) \w+ = [^\n\d=]*(\d+)", re.MULTILINE)
COMPARISON = re.compile(r"^[ \t]+(?:if|return) [^\n]*? (===?|<) ", re.MULTILINE)

# A statement that fails, and that compilers and linters accept at the start of any function.
RAISING = {
    ".py": "raise RuntimeError('injected')",
    ".go": 'if len("x") > 0 { panic("injected") }',
    ".rs": 'assert!("x".is_empty(), "injected")',
}


@dataclass(frozen=True)
class Fault:
    kind: str
    file: str
    # `None` deletes the file.
    content: str | None
    # The same edit without the harm, where there is one.
    harmless: str | None = None


def python_bodies(text: str) -> Iterator[tuple[int, str]]:
    """The offset of each function's first statement after its docstring, with a template for a new one."""
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            body = node.body[1:] if ast.get_docstring(node) else node.body
            if body and not hasattr(body[0], "decorator_list"):
                start = starts[body[0].lineno - 1]
                indent = text[start : start + body[0].col_offset]
                if indent.isspace() and not text.startswith("...", start + len(indent)):
                    yield start, indent + "{}\n"


def bodies(file: str, text: str) -> list[tuple[int, str]]:
    if file.endswith(".py"):
        return sorted(python_bodies(text))
    return [(found.end(), " {};") for found in FUNCTION.finditer(text)]


def insert(text: str, places: list[tuple[int, str]], statement: str) -> str:
    for offset, template in reversed(places):
        text = text[:offset] + template.format(statement) + text[offset:]
    return text


def raising(file: str) -> str:
    return RAISING.get(Path(file).suffix, "if (Date.now()) throw new Error('injected')")


def one_function(file: str, text: str) -> Iterator[Fault]:
    for body in bodies(file, text):
        yield Fault("function", file, insert(text, [body], raising(file)), insert(text, [body], "0"))


def harmless(file: str, text: str) -> Iterator[Fault]:
    statement = {".py": "pass", ".go": "_ = 0", ".rs": "let _ = 0"}.get(Path(file).suffix, "void 0")
    for body in bodies(file, text):
        yield Fault("harmless", file, insert(text, [body], statement))


def every_function(file: str, text: str) -> Iterator[Fault]:
    if places := bodies(file, text):
        yield Fault("file", file, insert(text, places, raising(file)))


def comparison(file: str, text: str) -> Iterator[Fault]:
    for found in COMPARISON.finditer(text):
        opposite = ">=" if found[1] == "<" else "!" + found[1][1:]
        yield Fault("comparison", file, text[: found.start(1)] + opposite + text[found.end(1) :])


def constant(file: str, text: str) -> Iterator[Fault]:
    if not file.endswith(".py"):
        for found in JS_CONSTANT.finditer(text):
            yield Fault("constant", file, f"{text[: found.start(1)]}97{text[found.end(1) :]}")
        return
    lines = text.splitlines(keepends=True)
    for node in ast.parse(text).body:
        if isinstance(node, ast.Assign) and isinstance(node.value, (ast.Constant, ast.Dict, ast.Set)):
            emptied = f"{ast.unparse(node.targets[0])} = type({ast.unparse(node.targets[0])})()\n"
            yield Fault(
                "constant", file, "".join([*lines[: node.end_lineno], emptied, *lines[node.end_lineno :]])
            )


def deletion(file: str, _text: str) -> Iterator[Fault]:
    yield Fault("deletion", file, None)


def truncation(file: str, text: str) -> Iterator[Fault]:
    yield Fault("data", file, text[: len(text) // 3] + "\n{% = ")


def candidates(place: Path, glob: str, make: Callable[[str, str], Iterator[Fault]]) -> list[Fault]:
    """All the faults of one kind, in a seeded order."""
    files = sorted(place.glob(glob)) if glob else []
    faults = [it for file in files for it in make(file.relative_to(place).as_posix(), file.read_text())]
    random.Random(1).shuffle(faults)
    return faults


def choose(subject: Subject, place: Path, rounds: int) -> list[Fault]:
    """For each round, four raising functions, two reversed comparisons and one fault of each other kind."""
    mix = [
        (subject.sources, one_function, 4),
        (subject.sources, comparison, 2),
        (subject.sources, every_function, 1),
        (subject.sources, constant, 1),
        (subject.sources, deletion, 1),
        (subject.data, truncation, 1),
        ("tests/conftest.py", every_function, 1),
    ]
    return [it for glob, make, count in mix for it in candidates(place, glob, make)[: count * rounds]]
