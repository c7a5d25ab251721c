//! Which Python tests an edit to a template, an asset or a list of requirements selects.

use super::single_tests::{assert_chooses, learned};
use super::support::finish;
use super::{Files, NEW_PYTHON, Project};

const TEMPLATES: Files<'_> = &[
    ("pages/base.html", "<{% block body %}{% endblock %}>"),
    ("pages/one.html", "{% extends 'base.html' %}{% block body %}one{% endblock %}"),
    ("pages/two.html", "two"),
    ("pages/unused.html", ""),
    (
        "test_pages.py",
        "from engine import render\ndef test_one(): assert render('one.html')\n\
         def test_again(): assert render('one.html') == '<one>'\ndef test_two(): assert render('two.html')",
    ),
];

const ENGINES: &[&str] = &[
    "import jinja2\nengine = jinja2.Environment(loader=jinja2.FileSystemLoader(['theme', 'pages']))\n\
     def render(name): return engine.get_template(name).render()",
    "from django.template import Context, Engine\nengine = Engine(dirs=['theme', 'pages'])\n\
     def render(name): return engine.get_template(name).render(Context())",
];

#[test]
#[ignore = "needs pytest, Jinja and Django"]
fn a_template_selects_the_tests_that_rendered_it_though_a_library_keeps_it() {
    for engine in ENGINES {
        let project = learned(NEW_PYTHON, &[TEMPLATES, &[("engine.py", engine)]].concat());
        project.sandbox.write("pages/unused.html", "new");
        assert_eq!(project.selected(), "", "{engine}");
        project.replace("pages/base.html", "<", "[");
        assert_chooses(&project, "again one");

        project.sandbox.git(&["checkout", "."]);
        project.sandbox.write("theme/base.html", "");
        project.expect("failed");
    }
}

/// The C library opens the file, which Python does not report.
const NATIVE: &str = "import ctypes\nlibc = ctypes.CDLL(None)\nlibc.fopen.restype = ctypes.c_void_p\n\
    def first(path): return libc.fgetc(ctypes.c_void_p(libc.fopen(path.encode(), b'r')))";

#[test]
#[ignore = "needs pytest and make"]
fn a_file_that_no_test_read_selects_only_the_tests_that_could_name_it() {
    let tests = "import os\nfrom native import first\ndef test_named(): assert first('a/named.one')\n\
        def test_typed(): assert first(os.path.join('b', f'{1}.two'))\n\
        def test_listed(): assert all(first(os.path.join('c', it)) for it in os.listdir('c'))\ndef test_none(): pass";
    let data = ["a/named.one", "b/1.two", "c/listed.three", "Dockerfile", "logo.svg", "speedup.c"];
    let files =
        [&data.map(|path| (path, "old"))[..], &[("native.py", NATIVE), ("test_it.py", tests)]].concat();
    let project = learned(NEW_PYTHON, &files);
    for (path, expected) in data.iter().zip(["named", "typed", "listed"]) {
        project.sandbox.write(path, "new");
        assert_chooses(&project, expected);
        project.sandbox.git(&["checkout", "."]);
    }
    project.sandbox.write("Dockerfile", "new");
    project.sandbox.write("logo.svg", "new");
    assert_eq!(project.selected(), "");
    project.sandbox.write("speedup.c", "new");
    assert_eq!(project.selected(), "test_it.py");

    let makefile = ("Makefile", "test:\n\tcp logo.svg built.svg\n\tpytest");
    let project = learned(NEW_PYTHON, &[&files[..], &[makefile, (".gitignore", "built.svg")]].concat());
    project.sandbox.write("logo.svg", "new");
    assert_eq!(project.selected(), "test_it.py");
}

#[test]
#[ignore = "needs pytest"]
fn a_new_requirement_runs_tests_once_it_is_installed() {
    let files =
        [("requirements.txt", "pytest==8.0"), ("test_it.py", "def test_it(): pass"), (".gitignore", ".venv")];
    let project = Project::new(&files);
    let create = ["-m", "venv", "--system-site-packages", "--without-pip", ".venv"];
    finish(project.command_for("python").args(create), b"").success();
    project.sandbox.write(".venv/bin/pytest", "");
    project.affected(&["--all", "--run"]);

    project.sandbox.write("requirements.txt", "pytest==8.1");
    assert_eq!(project.selected(), "test_it.py");
    assert_eq!(project.affected(&["--run"])["ran"], serde_json::json!([]));
    project.sandbox.write(".venv/lib/python3.12/site-packages/installed.py", "");
    assert_eq!(project.expect("passed")["ran"], serde_json::json!(["test_it.py"]));
}
