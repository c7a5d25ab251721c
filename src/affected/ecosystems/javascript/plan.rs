//! Reads one runner's configuration, to learn which files are its tests and what sets them up.

use globset::GlobSet;
use regex::Regex;

use super::Sources;
use super::invocation::Invocation;
use super::packages::{self, Package};
use super::settings::{self, Setting};
use crate::affected::model::path;
use crate::affected::model::patterns::globs;
use crate::affected::model::tree::{FileId, Tree};
use crate::paths::file_name;
use crate::rules::test_settings::RunnerName;
use crate::text::is_known;

/// What is known of one runner's configuration.
struct Conventions {
    runner: RunnerName,
    /// How the names of its configuration files start.
    files: &'static [&'static str],
    /// The globs for its tests, unless the configuration has its own.
    tests: &'static [&'static str],
}

const CONVENTIONS: &[Conventions] = &[
    Conventions {
        runner: RunnerName::Vitest,
        files: &["vitest.config.", "vitest.workspace.", "vitest.projects.", "vite.config."],
        tests: &["**/*.{test,spec}.*"],
    },
    Conventions {
        runner: RunnerName::Jest,
        files: &["jest.config."],
        tests: &["**/__tests__/**", "**/{*.,}{test,spec}.*"],
    },
    Conventions {
        runner: RunnerName::Node,
        files: &[],
        tests: &["**/test/**", "**/*[._-]test.*", "**/test-*", "**/test.*"],
    },
    Conventions {
        runner: RunnerName::Mocha,
        files: &[".mocharc."],
        tests: &["**/{test,tests,spec,__tests__}/**", "**/*[._-]{test,spec}.*", "**/test.*"],
    },
    Conventions { runner: RunnerName::Bun, files: &["bunfig.toml"], tests: &["**/*[._]{test,spec}.*"] },
    Conventions {
        runner: RunnerName::Script,
        files: &["ava.config.", "playwright.config.", "cypress.config."],
        tests: &["**/{test,tests,spec,__tests__}/**", "**/*[._-]{test,spec,cy}.*", "**/test.*"],
    },
];

/// Keys whose globs are about something other than which files are tests.
const OTHER_CONCERNS: &[&str] = &[
    "coverage",
    "typecheck",
    "deps",
    "optimizeDeps",
    "benchmark",
    "build",
    "plugins",
    "css",
    "server",
    "esbuild",
];

/// Parts of the options by which a runner chooses its tests anew for each run.
const VARYING: &[&str] = &["changed", "commit", "failures", "related", "shard"];

/// Modules that make code available with no import.
const AUTO_IMPORTERS: &[&str] = &["unplugin-auto-import", "unplugin-vue-components", "@nuxt/test-utils"];

/// How far configuration files are followed into those that they import.
const IMPORT_DEPTH: usize = 2;

/// One start of a runner, with what is known of its tests.
#[derive(Debug)]
pub struct Plan {
    /// Its package's place.
    pub package: usize,
    pub invocation: Invocation,
    /// The configuration files, with those that they import.
    pub files: Vec<FileId>,
    pub settings: Vec<Setting>,
    pub tests: Vec<FileId>,
    /// The configuration may get ts-jest from an import or a preset.
    may_use_ts_jest: bool,
}

impl Plan {
    pub fn new(package: usize, invocation: Invocation) -> Self {
        let mut settings = Vec::new();
        for (option, key) in [("--testRegex", "testRegex"), ("--testMatch", "testMatch")] {
            settings.extend(invocation.values(&[option]).map(|value| Setting::new("", key, value)));
        }
        Self { package, invocation, files: Vec::new(), settings, tests: Vec::new(), may_use_ts_jest: false }
    }

    /// Whether a file is compiled with what TypeScript knows of the others, such as their `const enum`s.
    pub fn compiles_across_files(&self) -> bool {
        let names_ts_jest = self.settings.iter().any(|it| it.value.starts_with("ts-jest"));
        (names_ts_jest || self.may_use_ts_jest) && !self.has("isolatedModules", "true")
    }

    /// Whether each file is checked as it loads, so that a type error anywhere in it fails its importers.
    pub fn checks_types_on_load(&self) -> bool {
        self.compiles_across_files() && !self.has("diagnostics", "false")
    }

    fn has(&self, key: &str, value: &str) -> bool {
        self.settings.iter().any(|it| it.key() == key && it.value == value)
    }

    /// The globs for the tests that Vitest gives to the type checker.
    pub fn type_tests(&self) -> GlobSet {
        let settings = || self.settings.iter().filter(|it| it.is_under(&["typecheck"]));
        let is_on = self.invocation.arguments.iter().any(|it| it.starts_with("--typecheck"))
            || settings().any(|it| it.key() == "enabled" && it.value != "false");
        let own = settings().filter(|it| it.key() == "include").map(|it| it.value.clone());
        anywhere(own.chain(["*.{test,spec}-d.*".to_owned()]).filter(|_| is_on))
    }

    /// Whether the runner collects the same files each time, whatever git or its last run says.
    pub fn has_fixed_tests(&self) -> bool {
        let varies = |word: &String| {
            ["-o", "-f"].contains(&word.as_str())
                || word.contains('$')
                || VARYING.iter().any(|it| word.to_lowercase().contains(it))
        };
        !self.invocation.program.is_empty()
            && !self.invocation.arguments.iter().any(varies)
            && !self.settings.iter().any(|it| VARYING.iter().any(|key| it.key().to_lowercase().contains(key)))
    }

    pub fn has_auto_imports(&self, sources: &Sources) -> bool {
        let mut imports = self.files.iter().filter_map(|file| sources.get(file)).flat_map(|it| &it.imports);
        imports.any(|import| AUTO_IMPORTERS.iter().any(|name| import.specifier.starts_with(name)))
    }

    /// The directory of the only tests that the set-up `file` is for, if it belongs to one of several projects.
    pub fn home_of_setup<'p>(&self, tree: &Tree, packages: &'p [Package], file: FileId) -> Option<&'p str> {
        let path = tree.path(file);
        let owner = packages::owner(packages, path);
        let Package { directory, name, .. } = &packages[owner];
        let (own, others): (Vec<_>, Vec<_>) = self.settings.iter().partition(|it| it.directory == *directory);
        let looks_outside = |it: &&Setting| {
            it.is_under(&["root", "dir", "include", "testMatch", "testRegex"]) && it.value.contains("..")
        };
        let names_file = |it: &&Setting| it.value.contains(path::stem(path));
        let names_package =
            |it: &&Setting| it.value.contains(file_name(directory)) || it.value.contains(name.as_str());
        let is_local = owner != self.package
            && own.iter().any(names_file)
            && !own.iter().any(looks_outside)
            && !others.iter().any(|it| names_file(it) && names_package(it))
            && !others.iter().any(|it| names_package(it) && it.is_under(&["setup", "preset"]))
            && !self.settings.iter().any(|it| names_file(&it) && it.is_under(&["global"]));
        is_local.then_some(directory.as_str())
    }

    pub fn has_projects(&self, tree: &Tree) -> bool {
        self.settings.iter().any(|it| it.is_under(&["projects", "workspace"]))
            || self.files.iter().any(|file| {
                ["vitest.workspace.", "vitest.projects."].iter().any(|it| tree.path(*file).contains(it))
            })
    }
}

fn conventions(runner: RunnerName) -> impl Iterator<Item = &'static Conventions> {
    CONVENTIONS.iter().filter(move |it| it.runner == runner)
}

/// The files directly in `directory` whose names start with one of `starts`.
pub fn files_named(tree: &Tree, directory: &str, starts: &[&str]) -> Vec<FileId> {
    let is_named = |path: &str| {
        path::parent(path) == directory && starts.iter().any(|start| file_name(path).starts_with(start))
    };
    tree.below(directory).filter(|file| is_named(tree.path(*file)) && !tree.is_deleted(*file)).collect()
}

/// Adds the configuration that `package` holds to `plan`.
pub fn configure(plan: &mut Plan, tree: &Tree, package: &Package, sources: &Sources) {
    let mut directory = package.directory.as_str();
    let embedded = package.configuration(plan.invocation.runner);
    let named =
        plan.invocation.values(&["-c", "--config"]).filter_map(|it| tree.find(&path::follow(directory, it)?));
    let mut files: Vec<FileId> = named.collect();
    // Runners look upward for their configuration.
    for home in path::upward(directory) {
        if !files.is_empty() || embedded.is_some() {
            break;
        }
        files.extend(conventions(plan.invocation.runner).flat_map(|it| files_named(tree, home, it.files)));
        directory = home;
    }
    if files.first().is_some_and(|file| plan.files.contains(file)) {
        return;
    }
    for _ in 0..IMPORT_DEPTH {
        let imports = files.iter().filter_map(|file| Some((tree.path(*file), sources.get(file)?)));
        let specifiers =
            imports.flat_map(|(file, facts)| facts.imports.iter().map(move |it| (file, &it.specifier)));
        let relative = specifiers.filter(|(_, specifier)| specifier.starts_with('.'));
        let imported = relative
            .filter_map(|(file, it)| super::resolve::source_at(tree, &path::follow(path::parent(file), it)?));
        let imported: Vec<_> =
            imported.filter(|file| !files.contains(file) && !tree.path(*file).contains("src/")).collect();
        files.extend(imported);
    }
    for path in files.iter().map(|file| tree.path(*file)) {
        plan.settings.extend(settings::read(path, &tree.read(path).unwrap_or_default(), directory));
    }
    plan.settings.extend(embedded.iter().flat_map(|json| settings::read("package.json", json, directory)));
    let mentions_ts_jest =
        |file: &FileId| tree.read(tree.path(*file)).is_some_and(|text| text.contains("ts-jest"));
    let has_preset = plan.settings.iter().any(|it| it.key() == "preset");
    let presets =
        path::upward(directory).flat_map(|it| files_named(tree, it, &["jest.preset.", "package.json"]));
    plan.may_use_ts_jest |= plan.invocation.runner == RunnerName::Jest
        && files.iter().copied().chain(presets.filter(|_| has_preset)).any(|file| mentions_ts_jest(&file));
    let reads_version = |file: &FileId| {
        tree.read(tree.path(*file))
            .is_some_and(|text| text.contains("package.json") && text.contains("version"))
    };
    if files.iter().any(reads_version) {
        files.extend(
            path::upward(&package.directory).filter_map(|it| tree.find(&path::child(it, "package.json"))),
        );
    }
    plan.files.extend(files);
}

/// The runner's tests among `candidates`. One too many is harmless, since the runner passes over it.
pub fn tests(plan: &Plan, tree: &Tree, directory: &str, candidates: &[FileId]) -> Vec<FileId> {
    let runner = plan.invocation.runner;
    let settings = || plan.settings.iter().filter(|it| !it.is_under(OTHER_CONCERNS));
    let values = |keys: &'static [&str]| {
        settings().filter(move |it| keys.contains(&it.key()) && !it.value.starts_with('!'))
    };
    // Only what is surely about tests, and is spelled out in full, may rule a file out.
    let is_sure = |keys| values(keys).all(|it| it.is_about_tests() && is_known(&it.value));
    let takes_paths = matches!(runner, RunnerName::Node | RunnerName::Mocha | RunnerName::Script);
    let operands = plan.invocation.operands().filter(|_| takes_paths);
    let operands = operands.chain(values(&["spec"]).map(|it| it.value.as_str()));
    let operands = operands.map(|it| format!("{}{{,/**}}", it.trim_end_matches('/')));
    let own = values(&["include", "testMatch"]);
    let own = anywhere(own.map(|it| it.value.clone()).chain(operands));
    let own_regexes = regexes(values(&["testRegex"]));
    let usual = globs(conventions(runner).flat_map(|it| it.tests));
    let in_source = anywhere(values(&["includeSource"]).map(|it| it.value.clone()));
    let type_tests = plan.type_tests();

    // With several projects, what one leaves out may be another's.
    let is_single = !plan.has_projects(tree);
    let excluded = values(&["exclude"]).filter(|_| is_single && is_sure(&["exclude"]));
    let excluded = globs(excluded.filter_map(Setting::path).map(|it| format!("{}{{,/**}}", plain_glob(&it))));
    let excluded_regexes = regexes(
        values(&["testPathIgnorePatterns"]).filter(|_| is_single && is_sure(&["testPathIgnorePatterns"])),
    );

    let inside = |file: &FileId| path::within(tree.path(*file), directory).unwrap_or_default();
    let matches = |regexes: &[Regex], file: &FileId| {
        regexes.iter().any(|regex| regex.is_match(&format!("/{}", inside(file))))
    };
    let is_own = |file: &FileId| own.is_match(inside(file)) || matches(&own_regexes, file);
    let has_own = is_sure(&["include", "testMatch", "testRegex"]) && candidates.iter().any(is_own);
    // These runners' directories hold helpers and fixtures too.
    let has_helpers =
        runner == RunnerName::Mocha || ["playwright", "cypress"].contains(&plan.invocation.program);
    let is_test = |file: &&FileId| {
        let path = tree.path(**file);
        let is_usual = (!has_own || !is_single || runner == RunnerName::Script)
            && usual.is_match(inside(file))
            && (runner != RunnerName::Script || !path::is_fixture(path));
        let is_for_types = type_tests.is_match(path);
        let holds_tests = in_source.is_match(inside(file))
            && tree.read(path).is_some_and(|text| text.contains("import.meta.vitest"));
        let is_excluded =
            path.ends_with(".d.ts") || excluded.is_match(path) || matches(&excluded_regexes, file);
        let is_helper = || has_helpers && tree.read(path).is_some_and(|text| !defines_tests(&text));
        (is_own(file) || is_usual || is_for_types || holds_tests) && !is_excluded && !is_helper()
    };
    candidates.iter().filter(is_test).copied().collect()
}

fn defines_tests(text: &str) -> bool {
    let is_call = |(start, name): (usize, &str)| {
        let rest = &text[start + name.len()..];
        !text[..start].ends_with(|it: char| it.is_alphanumeric() || it == '.')
            && ["(", " (", ".only", ".skip", ".describe"].iter().any(|next| rest.starts_with(next))
    };
    ["describe", "context", "it", "suite", "test"].iter().any(|name| text.match_indices(name).any(is_call))
}

/// Globs that match at any depth, since options such as `root` and `dir` move where they start.
fn anywhere(written: impl Iterator<Item = String>) -> GlobSet {
    globs(written.map(|glob| {
        format!("**/{}", plain_glob(glob.trim_start_matches("<rootDir>").trim_start_matches(['.', '/'])))
    }))
}

fn regexes<'a>(settings: impl Iterator<Item = &'a Setting>) -> Vec<Regex> {
    settings.filter_map(|it| Regex::new(&it.value.replace("<rootDir>", "^")).ok()).collect()
}

/// Respells the extended forms `?(a|b)`, `+(a|b)`, `@(a|b)` and `(a|b)` with braces.
fn plain_glob(glob: &str) -> String {
    let Some((before, rest)) = glob.split_once('(') else { return glob.to_owned() };
    let Some((choices, after)) = rest.split_once(')') else { return glob.to_owned() };
    let (choices, after) = (choices.replace('|', ","), plain_glob(after));
    match before.strip_suffix(['?', '+', '@']) {
        Some(start) if before.ends_with('?') => format!("{start}{{{choices},}}{after}"),
        start => format!("{}{{{choices}}}{after}", start.unwrap_or(before)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extended_globs_match_as_in_the_runners() {
        let set = anywhere(["<rootDir>/src/**/?(*.)+(spec|test).[jt]s?(x)".to_owned()].into_iter());
        assert!(["src/a.test.ts", "src/b/spec.jsx"].iter().all(|path| set.is_match(path)));
        assert!(!set.is_match("src/latest.ts"));
    }
}
