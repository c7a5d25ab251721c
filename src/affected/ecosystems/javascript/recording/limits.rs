//! What a recording can't see, as the project's script and imports tell it.

use std::collections::BTreeSet;

use crate::affected::ecosystems::javascript::plan::Plan;
use crate::affected::ecosystems::javascript::resolve::Resolved;
use crate::affected::ecosystems::javascript::script::Step;
use crate::affected::ecosystems::javascript::suites::TestCommand;
use crate::affected::ecosystems::javascript::{ECOSYSTEM, Sources};
use crate::affected::model::path;
use crate::affected::model::tree::{FileId, Tree};
use crate::paths::{self, file_name};
use crate::rules::test_settings::RunnerName;

/// Packages that read the project's files from native code.
const NATIVE_READERS: &[&str] = &[
    "vite",
    "rolldown",
    "tsdown",
    "@swc/core",
    "@rspack/core",
    "lightningcss",
    "sharp",
    "better-sqlite3",
    "sqlite3",
    "node:sqlite",
];

/// The kinds of data that code reads as it is. Others, such as a schema, may be generated into installed code.
const PLAIN_DATA: &[&str] = &[
    "avif", "css", "csv", "gif", "html", "ico", "jpeg", "jpg", "json", "less", "md", "mp3", "mp4", "pdf",
    "png", "po", "sass", "scss", "snap", "svg", "ttf", "txt", "webp", "woff", "woff2", "xml", "yaml", "yml",
];

/// Whether only the processes that are recorded may read `file`. Any tool may look for a hidden one.
pub fn is_plain_data(file: &str) -> bool {
    let name = file_name(file);
    PLAIN_DATA.contains(&path::extension(file)) && !name.starts_with('.') && !name.contains("config")
}

#[derive(Debug)]
pub struct Limits {
    /// The code that runs outside any test, or is inlined by the compiler. Every test file uses all of it.
    pub shared: BTreeSet<FileId>,
    /// `shared`, and the files that run unseen, as a global set-up does. `None` if those can be any file.
    pub unseen: Option<BTreeSet<FileId>>,
    /// A test file that loads one of these can use any file unseen.
    pub native_readers: BTreeSet<FileId>,
    /// The script has a step that may write built files.
    pub may_build: bool,
    /// Code can use another file's names without importing them.
    pub has_auto_imports: bool,
    /// How many runners the script starts, if each is recorded and always collects the same files.
    pub fixed_runners: Option<usize>,
}

impl Limits {
    /// Gives `None` if nothing is to be recorded: for other runners, and after a step that may generate code.
    pub fn new(
        tree: &Tree,
        command: &TestCommand,
        plans: &[Plan],
        sources: &Sources,
        resolved: &Resolved,
    ) -> Option<Self> {
        let own = &plans[command.plans.clone()];
        let records = |plan: &Plan| matches!(plan.invocation.runner, RunnerName::Jest | RunnerName::Vitest);
        let steps = command.script.iter().flat_map(|script| &script.steps).rev();
        let mut earlier = steps.skip_while(|step| step.invocation.is_none());
        if !own.iter().any(records) || earlier.any(|step| step.invocation.is_none() && step.may_generate()) {
            return None;
        }

        let is_configuration = |file: &FileId| {
            let path = tree.path(*file);
            ECOSYSTEM.is_configuration(path) || file_name(path).starts_with("postcss.config.")
        };
        // Node may load a file before the runner starts, as `--import` tells it to.
        let steps = command.script.iter().flat_map(|script| &script.steps);
        let preloaded: Vec<&str> = steps.flat_map(Step::words_before_runner).map(file_name).collect();
        let preloaded = sources.keys().filter(|file| preloaded.contains(&file_name(tree.path(**file))));
        let configuration = own.iter().flat_map(|plan| &plan.files).chain(preloaded).copied();
        let mut shared =
            resolved.with_imports(configuration.chain(sources.keys().copied().filter(is_configuration)));
        if own.iter().any(Plan::compiles_across_files) {
            shared.extend(sources.iter().filter(|(_, facts)| facts.has_const_enum).map(|(file, _)| file));
        }
        let named =
            resolved.with_imports(resolved.runner_setup[command.plans.clone()].iter().flatten().copied());
        let may_run_anything = (named.iter().filter_map(|file| sources.get(file)))
            .any(|it| it.starts_process || it.loads_anything || !it.dynamic_import_directories.is_empty());
        let is_native =
            |specifier: &str| NATIVE_READERS.iter().any(|name| paths::below(specifier, name).is_some());
        let native_readers = sources.iter().filter(|(_, facts)| {
            facts.imports.iter().any(|it| !it.is_types_only && is_native(&it.specifier))
        });
        Some(Self {
            unseen: (!may_run_anything).then(|| &shared | &named),
            shared,
            native_readers: native_readers.map(|(file, _)| *file).collect(),
            may_build: command.may_build,
            has_auto_imports: own.iter().any(|plan| plan.has_auto_imports(sources)),
            fixed_runners: own
                .iter()
                .all(|plan| records(plan) && plan.has_fixed_tests())
                .then_some(own.len()),
        })
    }
}
