//! Python, tested by pytest, Django's runner or unittest.

mod collection;
mod command;
mod environment;
mod facts;
mod framework;
mod links;
mod outline;
mod projects;
mod runner;
mod traces;

use super::left_out;
use crate::affected::model::discovery::{Discovery, Ecosystem};
use crate::affected::model::runner::{Suite, Unit};
use crate::affected::model::{index, path};

pub static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Python",
    extensions: &["py"],
    configuration: &[
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "tox.ini",
        "pytest.",
        ".pytest.",
        "requirements",
        "constraints",
        "uv.lock",
        "uv.toml",
        "poetry.lock",
        "pdm.lock",
        "pylock.",
        "Pipfile",
        ".python-version",
    ],
    test: r"(?m)^[ \t]*(?:async )?def (test\w*)",
    skip: r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail)\(|\bunittest\.(?:skip|expectedFailure)|@skip|\.skipTest\(",
    with_old_tests: None,
    discover,
};

fn discover(discovery: &mut Discovery<'_>) {
    let (tree, settings) = (discovery.tree, discovery.settings);
    let files = tree.with_extension(ECOSYSTEM.extensions);
    if files.is_empty() {
        return;
    }
    let (mut projects, facts) = rayon::join(
        || projects::find(tree, &discovery.projects, &files),
        || index::facts(tree, "python", &files, facts::read),
    );
    for project in projects.iter_mut().filter(|project| !project.tests.is_empty()) {
        let directory = &project.directory;
        if left_out::is_example(directory)
            && !discovery.projects.is_turned_on(directory)
            && !projects::is_member(tree, directory)
        {
            left_out::note_edits(discovery, &ECOSYSTEM, directory);
            project.tests.clear();
            project.doctests.clear();
        }
    }
    links::add(discovery, &projects, &files, facts);

    for project in projects.iter().filter(|project| !project.tests.is_empty()) {
        let unit = |&file: &usize| Unit {
            path: tree.path(file).to_string(),
            name: path::within(tree.path(file), &project.directory).unwrap_or_default().to_owned(),
            node: file,
            runs_last: false,
        };
        let runner = runner::PythonRunner::new(project, settings.learn);
        let units = project.tests.iter().map(unit).collect();
        let suite = Suite { directory: project.directory.clone(), runner: Box::new(runner), units };
        discovery.suites.push(suite);
    }
}
