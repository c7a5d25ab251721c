//! Suggests `[[tests.map]]` entries for the build tools in `build_tools.toml`, and for `make test`.

use std::path::Path;

use serde::Deserialize;

use super::reports::REPORTS_PLACEHOLDER;
use super::task_runner::Recipe;
use crate::affected::model::discovery::Discovery;
use crate::affected::model::tree::Tree;
use crate::affected::model::{path, patterns};
use crate::git::Repo;
use crate::paths::{RepoPath, file_name};
use crate::process;
use crate::rules::test_settings::{Mapping, TestSettings};

/// What `make test` is taken to depend on: everything but prose and the settings of other tools.
const RECIPE_PATHS: &[&str] = &["**", "!**/*.{md,rst,adoc}", "!docs/**", "!.*/**"];

#[derive(Deserialize, Default)]
struct Table {
    tool: Vec<Tool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tool {
    signs: Vec<String>,
    /// Directories that the project must have.
    #[serde(default)]
    needs: Vec<String>,
    /// Names of directories that hold no project of their own.
    #[serde(default)]
    except: Vec<String>,
    paths: Vec<String>,
    report: String,
    command: Vec<ToolCommand>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolCommand {
    file: Option<String>,
    contains: Option<String>,
    run: String,
}

/// Entries for the projects at or below `root` that no built-in runner covers. Their paths start at `root`.
pub fn suggested_mappings(root: &Path) -> Vec<Mapping> {
    let Some(tree) = tree_below(root) else { return Vec::new() };
    let mut mappings = Vec::new();
    let mut covered: Vec<String> = Vec::new();
    for tool in tools() {
        for (directory, mapping) in tool.projects(&tree) {
            // A project that has two build files still has one set of tests.
            let is_repeat = |earlier: &Mapping| earlier.paths.first() == mapping.paths.first();
            if !mappings.iter().any(is_repeat) {
                covered.push(directory.to_owned());
                mappings.push(mapping);
            }
        }
    }

    let homes = tree.directories_with(&["GNUmakefile", "makefile", "Makefile", "justfile", "Justfile"]);
    let recipes =
        homes.into_iter().filter(|home| is_own_code(home)).filter_map(|home| Recipe::find(&tree, home));
    let recipes: Vec<Recipe> = recipes.filter(|recipe| recipe.install_command().is_none()).collect();
    if !recipes.is_empty() {
        let settings = TestSettings::default();
        let mut discovery = Discovery::new(&tree, &settings, tree.root());
        super::ALL.iter().for_each(|ecosystem| (ecosystem.discover)(&mut discovery));
        covered.extend(discovery.suites.into_iter().map(|suite| suite.directory.into()));
    }
    for recipe in recipes {
        let home = recipe.directory.as_str();
        let overlaps =
            |other: &String| path::within(home, other).is_some() || path::within(other, home).is_some();
        if !covered.iter().any(overlaps) {
            mappings.push(mapping(home, RECIPE_PATHS, &recipe.command(home), None));
            covered.push(recipe.directory.into());
        }
    }
    mappings
}

fn tools() -> Vec<Tool> {
    toml::from_str::<Table>(include_str!("build_tools.toml")).unwrap_or_default().tool
}

fn tree_below(root: &Path) -> Option<Tree> {
    let repo = Repo::discover(root).ok()??;
    let top = Tree::new(&repo.root().canonicalize().ok()?, Vec::new(), Vec::new());
    let start = top.relative(&root.canonicalize().ok()?)?;
    let files = repo.files().ok()?;
    let files = files.iter().filter_map(|file| path::within(file, &start)).map(RepoPath::new);
    Some(Tree::new(root, files.collect(), Vec::new()))
}

fn is_own_code(directory: &str) -> bool {
    !path::is_fixture(directory)
        && !super::left_out::is_example(directory)
        && !path::passes_through(directory, &["vendor", "third_party", "third-party", "deps", "docs", "doc"])
}

impl Tool {
    /// The directory and the `[[tests.map]]` entry of each project that uses this tool.
    fn projects<'a>(&self, tree: &'a Tree) -> Vec<(&'a str, Mapping)> {
        let signs = patterns::globs(&self.signs);
        let files = tree.below("").map(|file| tree.path(file));
        let mut found: Vec<&RepoPath> = files.filter(|file| signs.is_match(file_name(file))).collect();
        found.sort_by_key(|file| (path::parent(file), signs.matches(file_name(file)).first().copied()));

        let mut projects: Vec<(&str, Mapping)> = Vec::new();
        for sign in &found {
            let directory = path::parent(sign);
            let is_project = is_own_code(directory)
                && !self.except.iter().any(|name| path::passes_through(directory, &[name]))
                && self.needs.iter().all(|name| !tree.below(&path::child(directory, name)).is_empty())
                && projects.iter().all(|(outer, _)| path::within(directory, outer).is_none());
            let contains = |words: &String| {
                let own = found.iter().filter(|file| path::parent(file) == directory);
                own.filter_map(|file| tree.read(file)).any(|text| text.contains(words))
            };
            let applies = |command: &&ToolCommand| {
                command.file.as_ref().is_none_or(|file| tree.has(directory, file))
                    && command.contains.as_ref().is_none_or(contains)
            };
            if is_project && let Some(command) = self.command.iter().find(applies) {
                let run = command.run.replace("{sign}", &process::quote(file_name(sign)));
                let is_written =
                    !self.report.contains(REPORTS_PLACEHOLDER) || run.contains(REPORTS_PLACEHOLDER);
                let report = is_written.then_some(self.report.as_str());
                projects.push((directory, mapping(directory, &self.paths, &run, report)));
            }
        }
        projects
    }
}

/// An entry for a project in `directory`, from the patterns and command that would serve at the root.
fn mapping(directory: &str, paths: &[impl AsRef<str>], run: &str, report: Option<&str>) -> Mapping {
    let start = globset::escape(directory);
    let inside = |pattern: &str| match pattern.strip_prefix('!') {
        Some(exception) => format!("!{}", path::child(&start, exception)),
        None if pattern.starts_with(REPORTS_PLACEHOLDER) => pattern.to_owned(),
        None => path::child(&start, pattern),
    };
    // `cmd.exe` reads a slash in a program's name as the start of an option.
    let run = match run.split_once(' ') {
        Some((program, arguments)) if cfg!(windows) => format!("{} {arguments}", program.replace('/', "\\")),
        _ => run.to_owned(),
    };
    Mapping {
        paths: paths.iter().map(|pattern| inside(pattern.as_ref())).collect(),
        tests: Vec::new(),
        run: Some(if directory.is_empty() {
            run
        } else {
            format!("cd {} && {run}", process::quote(directory))
        }),
        report: report.map(inside),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::affected::model::patterns::Patterns;

    fn suggested(files: &[(&str, &str)]) -> Vec<Mapping> {
        let root = tempfile::tempdir().unwrap();
        git2::Repository::init(root.path()).unwrap();
        for (file, text) in files {
            fs::create_dir_all(root.path().join(path::parent(file))).unwrap();
            fs::write(root.path().join(file), text).unwrap();
        }
        suggested_mappings(root.path())
    }

    fn selects(mapping: &Mapping, file: &str) -> bool {
        let tree = Tree::new(Path::new("/project"), Vec::new(), Vec::new());
        Patterns::new(&mapping.paths, tree.root()).unwrap().matches(&tree, file)
    }

    #[test]
    fn every_tool_has_valid_patterns() {
        assert_eq!(tools().len(), 5);
        for tool in tools() {
            Patterns::new(&mapping("a b", &tool.paths, "", None).paths, Path::new("/")).unwrap();
        }
    }

    #[test]
    #[cfg(unix)]
    fn a_project_in_a_subdirectory_gets_one_entry_and_examples_get_none() {
        let files = [
            "my api/pom.xml",
            "my api/mvnw",
            "my api/core/pom.xml",
            "my api/build.gradle",
            "examples/pom.xml",
        ];
        let [maven] = &suggested(&files.map(|file| (file, "")))[..] else { panic!() };
        assert!(maven.run.as_ref().unwrap().starts_with("cd 'my api' && ./mvnw "));
        assert_eq!(maven.report.as_deref(), Some("my api/**/target/surefire-reports/TEST-*.xml"));
        assert!(selects(maven, "my api/core/src/main/resources/a.yml") && selects(maven, "my api/pom.xml"));
        assert!(!selects(maven, "examples/A.java") && !selects(maven, "my api/README.md"));
    }

    #[test]
    fn rspec_gets_a_report_only_with_its_formatter() {
        let report = |gems| suggested(&[("Gemfile", gems), ("spec/a_spec.rb", "")]).remove(0).report;
        assert_eq!(report("gem 'rspec'"), None);
        assert_eq!(report("gem 'rspec_junit_formatter'").as_deref(), Some("{reports}/*.xml"));
    }

    #[test]
    fn make_is_offered_only_where_nothing_else_runs_the_tests() {
        let makefile = ("Makefile", "test:\n\t./check");
        let [make] = &suggested(&[makefile, ("lib/Makefile", makefile.1)])[..] else { panic!() };
        assert_eq!(make.run.as_deref(), Some("make test"));
        assert!(
            selects(make, "lib/a.c")
                && !selects(make, "README.md")
                && !selects(make, ".claude/settings.json")
        );
        assert_eq!(suggested(&[makefile, ("go.mod", "module m"), ("a_test.go", "package m")]), []);
        assert_eq!(suggested(&[("Makefile", "all:\n\tcc a.c")]), []);
    }
}
