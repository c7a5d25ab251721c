//! JavaScript and TypeScript, tested by a package's own `test` script, which is narrowed from inside its runner.

mod bun;
mod checks;
mod facts;
mod invocation;
mod launcher;
mod links;
mod packages;
mod parse;
mod plan;
mod preload;
mod reader;
mod recording;
mod resolve;
mod results;
mod runner;
mod script;
mod settings;
mod suites;
mod type_checks;
mod words;

use std::collections::BTreeMap;

use facts::Facts;
pub use recording::find_probes;

use crate::affected::model::discovery::{Discovery, Ecosystem};
use crate::affected::model::index;
use crate::affected::model::tree::FileId;

pub static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "JavaScript",
    extensions: &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte", "astro", "mdx"],
    configuration: &[
        "package.json",
        "package-lock.json",
        "npm-shrinkwrap.json",
        "pnpm-",
        "yarn.lock",
        ".yarnrc",
        "bun.lock",
        ".npmrc",
        ".nvmrc",
        ".node-version",
        "tsconfig",
        "jsconfig",
        "vite.config.",
        "vitest.config.",
        "vitest.workspace.",
        "jest.config.",
        "jest.preset.",
        "babel.config.",
        ".babelrc",
        ".swcrc",
        ".mocharc",
        "bunfig.toml",
    ],
    test: r#"(?m)^[ \t]*(?:it|test)(?:\.\w+)*\(\s*(?:'([^'\n]*)'|"([^"\n]*)"|`([^`\n]*)`)"#,
    skip: r"\b(?:it|test|describe|suite)\.(?:skip|skipIf|todo|only|fails|failing)\b|\bx(?:it|test|describe)\(|\bskip: true",
    with_old_tests: None,
    discover,
};

/// The facts of every source file.
type Sources = BTreeMap<FileId, Facts>;

fn discover(discovery: &mut Discovery<'_>) {
    let tree = discovery.tree;
    let files = tree.with_extension(ECOSYSTEM.extensions);
    let packages = packages::find(tree);
    // Loose scripts make a project only if some look like tests.
    if packages.iter().all(|package| package.is_implied)
        && !files.iter().any(|file| tree.path(*file).contains("test"))
    {
        return;
    }
    let facts = index::facts(tree, "javascript", &files, parse::facts);
    let unread = |file: FileId| Facts { loads_anything: !tree.is_deleted(file), ..Facts::default() };
    let sources: Sources = files
        .into_iter()
        .zip(facts)
        .map(|(file, facts)| (file, facts.unwrap_or_else(|| unread(file))))
        .collect();

    let suites::Found { plans, commands, unreached } = suites::find(discovery, &packages, &sources);
    for package in unreached {
        super::left_out::note_edits(discovery, &ECOSYSTEM, &packages[package].directory);
    }
    if plans.is_empty() && packages.iter().all(|package| package.is_implied) {
        return;
    }
    let resolved = resolve::all(tree, &packages, &plans, &sources);
    links::add(discovery, &packages, &plans, commands, &sources, &resolved);
}
