"""The projects that faults are injected into, and how each is fetched, installed and tested."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PYTHON_TOOLS = ["pytest==8.4.2", "pytest-testmon==2.1.3", "ruff==0.14.0"]
NODE_TOOLS = ["vite@7.1.9", "vitest@3.2.4"]
TIMEOUT = 300


def run(
    *command: str | Path, cwd: Path, check: bool = True, env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end. No run leaves bytecode, which a quick edit could get past."""
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **(env or {})}
    done = subprocess.run(
        command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=TIMEOUT, check=False
    )
    if check and done.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done


def fetch(registry: str, package: str, place: Path) -> None:
    """Unpacks a source package into `place`, with the registry's own client."""
    downloads = place.with_name(f"{place.name}.download")
    shutil.rmtree(downloads, ignore_errors=True)
    downloads.mkdir(parents=True)
    if registry == "pypi":
        name = package.partition("==")[0]
        run(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name, package, cwd=downloads)
    elif registry == "npm":
        run("npm", "pack", package, cwd=downloads)
    else:
        fetch_from_debian(package, downloads)
    archive = next(it for glob in ("*.orig.tar.gz", "*gz") for it in downloads.glob(glob))
    with tarfile.open(archive) as content:
        content.extractall(downloads / "content", filter="data")
    next((downloads / "content").iterdir()).rename(place)
    shutil.rmtree(downloads)


def fetch_from_debian(package: str, downloads: Path) -> None:
    """Uses a source list of its own, so that the system's needs no `deb-src` line."""
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    line = f"deb-src [signed-by={keyring}] $(REPO_URI) bookworm main"
    sources = run("apt-get", "indextargets", "--format", line, "Label: Debian", cwd=downloads).stdout
    (downloads / "sources.list").write_text(sources.partition("\n")[0])
    (downloads / "lists/partial").mkdir(parents=True)
    settings = {
        "Etc::SourceList": downloads / "sources.list",
        "Etc::SourceParts": "-",
        "State::Lists": downloads / "lists",
        "Cache": downloads,
    }
    options = [f"-oDir::{name}={value}" for name, value in settings.items()]
    run("apt-get", *options, "update", cwd=downloads)
    run("apt-get", *options, "source", "--download-only", package, cwd=downloads)


def commit(place: Path) -> None:
    run("git", "init", "--quiet", cwd=place)
    (place / ".git/info/exclude").write_text(".venv\nnode_modules\n.testmondata*\n.pytest_cache\n")
    run("git", "add", "--all", cwd=place)
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    run("git", *identity, "commit", "--quiet", "--message=source", cwd=place)


@dataclass(frozen=True)
class Subject:
    name: str
    registry: str
    package: str
    # Globs for the files that faults go into.
    sources: str
    data: str = ""
    needs: tuple[str, ...] = ()

    def install(self, place: Path) -> None:
        raise NotImplementedError

    def failing(self, place: Path) -> set[str] | None:
        """The test files that fail when the whole suite runs, or `None` if it can't even start."""
        raise NotImplementedError

    def prepare_peer(self, place: Path) -> None:
        """Lets the other selector learn what it needs from the unchanged project."""

    def peer_selection(self, place: Path) -> set[str] | None:
        """The test files that the other selector would run, or `None` if it reports an error itself."""
        raise NotImplementedError


class PythonSubject(Subject):
    """Tested by pytest in an editable install, and compared with pytest-testmon."""

    def install(self, place: Path) -> None:
        run(sys.executable, "-m", "venv", ".venv", cwd=place)
        run(place / ".venv/bin/pip", "install", "--editable", ".", *PYTHON_TOOLS[:2], *self.needs, cwd=place)

    def pytest(self, place: Path, *options: str) -> subprocess.CompletedProcess[str]:
        return run(place / ".venv/bin/python", "-m", "pytest", "-q", *options, cwd=place, check=False)

    def failing(self, place: Path) -> set[str] | None:
        report = place / ".git/report.xml"
        options = ["--tb=no", "--continue-on-collection-errors", "-ojunit_family=xunit1"]
        if self.pytest(place, *options, f"--junitxml={report}").returncode > 1:
            return None
        cases = ElementTree.parse(report).iter("testcase")
        return {it.attrib["file"] for it in cases if any(part.tag in ("failure", "error") for part in it)}

    def prepare_peer(self, place: Path) -> None:
        self.pytest(place, "--testmon")

    def peer_selection(self, place: Path) -> set[str] | None:
        learned = {file: file.read_bytes() for file in place.glob(".testmondata*")}
        done = self.pytest(place, "--testmon", "--testmon-nocollect", "--collect-only")
        for file in place.glob(".testmondata*"):
            file.unlink()
        for file, content in learned.items():
            file.write_bytes(content)
        if done.returncode not in (0, 5):
            return None
        return {line.partition("::")[0] for line in done.stdout.splitlines() if "::" in line}


class VitestSubject(Subject):
    """Tested by Vitest, and compared with `vitest --changed`."""

    def install(self, place: Path) -> None:
        manifest = json.loads((place / "package.json").read_text())
        manifest.update(scripts={"test": "vitest run"}, devDependencies={})
        (place / "package.json").write_text(json.dumps(manifest, indent=2))
        # Without isolation the suites take seconds, not minutes.
        settings = "globals: true, isolate: false, pool: 'threads', testTimeout: 60000"
        config = f"export default {{ test: {{ {settings}, include: ['**/*[.-]test.*'] }} }}\n"
        (place / "vitest.config.mjs").write_text(config)
        run("npm", "install", "--save-dev", "--ignore-scripts", *NODE_TOOLS, *self.needs, cwd=place)

    def vitest(self, place: Path, *options: str) -> subprocess.CompletedProcess[str]:
        return run(place / "node_modules/.bin/vitest", *options, cwd=place, check=False, env={"CI": "1"})

    def failing(self, place: Path) -> set[str] | None:
        report = place / ".git/report.json"
        self.vitest(place, "run", "--reporter=json", f"--outputFile={report}")
        files = json.loads(report.read_text())["testResults"]
        return {os.path.relpath(it["name"], place) for it in files if it["status"] == "failed"}

    def peer_selection(self, place: Path) -> set[str] | None:
        done = self.vitest(place, "list", "--changed", "--filesOnly")
        return set(done.stdout.split()) if done.returncode == 0 else None


SUBJECTS = [
    PythonSubject("click", "pypi", "click==8.1.8", "src/**/*.py"),
    PythonSubject("jinja", "pypi", "jinja2==3.1.6", "src/**/*.py", "tests/res/**/*.html", ("trio",)),
    PythonSubject("marshmallow", "pypi", "marshmallow==3.26.1", "src/**/*.py", "", ("simplejson", "tzdata")),
    PythonSubject("tomlkit", "pypi", "tomlkit==0.13.2", "tomlkit/*.py", "tests/examples/*.toml", ("pyyaml",)),
    VitestSubject(
        "d3-array", "debian", "node-d3-array", "src/**/*.js", "test/data/*", ("d3-dsv@3", "d3-random@3")
    ),
]
