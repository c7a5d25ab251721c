"""Seeded faults, each a new content for one source file. Many look like edits that can't break a test."""

from __future__ import annotations

import ast
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

TEST_FILE = re.compile(r"(^|/)(tests?|__tests__|migrations)/|[._]test\.|\.d\.ts$")

# The start of a function's body, and of a branch, in JavaScript, TypeScript, Go or Rust.
FUNCTION = re.compile(
    r"^(?:[^\n/*]*\bfunction\b|export const \w+ = \(|func | *(?:pub\S* )?fn )[^\n]*\)[^\n]* \{$"
    r"|^ +(?:const \w+ = (?:async )?\([^\n]*=>|(?!constructor)#?\w+\([^\n]*\)(?:: [\w<>]+)?) \{$",
    re.MULTILINE,
)
BRANCH = re.compile(r"^[ \t]+(?:(?:\} else )?(?:if|for) [^\n]*|\} else) \{$", re.MULTILINE)

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
BRANCHES = (ast.If, ast.For, ast.While, ast.ExceptHandler)

# Statements that compilers accept at the start of any body.
RAISING = {
    ".py": "raise RuntimeError('injected')",
    ".go": 'if len("x") > 0 { panic("injected") }',
    ".rs": 'assert!("x".is_empty(), "injected")',
    ".js": "if (Date.now()) throw new Error('injected')",
}
HARMLESS = {".py": "pass", ".go": "_ = 0", ".rs": "let _ = 0", ".js": "void 0"}
SHADOWING = {".py": "isinstance = len = None"}

# For each kind of fault: the language, a regex, and what a match is replaced by.
REPLACEMENTS = [
    ("comparison", "", r"^([ \t]+(?:if|return) [^\n]*? )=(==? )", r"\1!\2"),
    ("constant", "", r"^((?:export )?(?:const |var )?\w+(?:: [^=\n]+)? = [^\n\d=]*?)\b\d+\b", r"\g<1>97"),
    ("text constant", "", r"""^((?:export )?(?:const |var )?\w+(?:: [^=\n]+)? = r?["'])(\w)""", r"\1x\2"),
    ("table", "", r"""^((?:  |    |\t)["']\w+)(["'][:,])""", r"\1x\2"),
    ("default", ".py", r"^( +\w+: [\w| \[\]]+ = |.*def .*\w ?= ?)False\b", r"\1True"),
    ("default", ".js", r"^(.*(?:function|\() ?[^\n]*\w(?:: \w+)? = )false\b(?=[,)])", r"\1true"),
    ("shadowed builtin", ".py", r"\Z", "\n\ndef isinstance(value, kind):\n    return False\n"),
    ("shadowed global", ".js", r"\Z", "\nfunction Error(..._) {}\n"),
    (
        "new dunder",
        ".py",
        r"^(class \w+.*:\n)(?=    def )",
        r"\1    def __bool__(self):\n        return False\n\n",
    ),
    (
        "new override",
        ".py",
        r"^(class \w+\(\w+\):\n)(?=    def )",
        r"\1    def __repr__(self):\n        return ''\n\n",
    ),
    ("failing import", ".py", r"\Z", "\nimport injected_and_absent\n"),
    ("lost decorator", ".py", r"^ *@(?!.*overload).*\)?\n(?= *(?:async )?(?:def|class) )", ""),
    ("class field", ".py", r"^(    \w+(?:: [\w| \[\]]+)? = )(?:True|False|\d+|\"[^\"\n]*\")$", r"\1None"),
]


@dataclass(frozen=True)
class Fault:
    kind: str
    file: str
    content: str


Maker = Callable[[str, str], Iterator[Fault]]


def language(file: str) -> str:
    return Path(file).suffix if Path(file).suffix in RAISING else ".js"


def python_places(text: str, owners: tuple[type[ast.AST], ...]) -> Iterator[tuple[int, str]]:
    """The offset of the first statement in each of `owners`, with a template for a new one before it."""
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for node in ast.walk(ast.parse(text)):
        body = getattr(node, "body", []) if isinstance(node, owners) else []
        if isinstance(node, FUNCTIONS) and ast.get_docstring(node):
            body = body[1:]
        if body and not hasattr(body[0], "decorator_list"):
            start = starts[body[0].lineno - 1]
            indent = text[start : start + body[0].col_offset]
            if indent.isspace() and not text.startswith("...", start + len(indent)):
                yield start, indent + "{}\n"


def in_bodies(
    kind: str, owners: tuple[type[ast.AST], ...], start: re.Pattern[str], statements: dict[str, str]
) -> Maker:
    """Adds a statement at the start of a body: that of one of `owners` in Python, or else after `start`."""

    def make(file: str, text: str) -> Iterator[Fault]:
        bodies = (
            python_places(text, owners)
            if file.endswith(".py")
            else ((it.end(), " {};") for it in start.finditer(text))
        )
        for offset, template in bodies if language(file) in statements else ():
            added = template.format(statements[language(file)])
            yield Fault(kind, file, text[:offset] + added + text[offset:])

    return make


def replacing(kind: str, wanted: str, pattern: str, template: str) -> Maker:
    def make(file: str, text: str) -> Iterator[Fault]:
        for found in re.finditer(pattern, text, re.MULTILINE) if wanted in ("", language(file)) else ():
            yield Fault(kind, file, text[: found.start()] + found.expand(template) + text[found.end() :])

    return make


def choose(root: Path, sources: str, count: int, seed: int) -> list[Fault]:
    """`count` faults in the files that match `sources`, taking the kinds in turn."""
    files = [path.relative_to(root).as_posix() for path in sorted(root.glob(sources))]
    texts = {file: (root / file).read_text() for file in files if not TEST_FILE.search(file)}
    makers = [
        in_bodies("raising", FUNCTIONS, FUNCTION, RAISING),
        in_bodies("harmless", FUNCTIONS, FUNCTION, HARMLESS),
        in_bodies("raising in a branch", BRANCHES, BRANCH, RAISING),
        in_bodies("local that shadows", BRANCHES, BRANCH, SHADOWING),
        *(replacing(*it) for it in REPLACEMENTS),
    ]
    pools = [[fault for file, text in texts.items() if text for fault in make(file, text)] for make in makers]
    for pool in pools:
        random.Random(seed).shuffle(pool)
    return [fault for fault in chain.from_iterable(zip_longest(*pools)) if fault][:count]
