//! Decides which packages have a test command of their own, and which runners each command starts.

use std::ops::Range;

use super::invocation::Invocation;
use super::packages::{self, Package};
use super::plan::{self, Plan};
use super::script::Script;
use super::{Sources, checks};
use crate::affected::ecosystems::left_out;
use crate::affected::model::discovery::Discovery;
use crate::affected::model::path;
use crate::affected::model::tree::{FileId, Tree};
use crate::rules::test_settings::RunnerName;

/// Directories whose packages are samples, unless a workspace lists them.
const SAMPLE_DIRECTORIES: &[&str] = &[
    "example",
    "examples",
    "demo",
    "demos",
    "sample",
    "samples",
    "template",
    "templates",
    "playground",
    "fixtures",
    "__fixtures__",
    "test",
    "tests",
    "vendor",
    "third_party",
];

/// How the names of each program's configuration files start. The first that a package has is its runner.
const CONFIGURED: &[(&str, &[&str])] = &[
    ("vitest", &["vitest.config.", "vitest.workspace."]),
    ("jest", &["jest.config."]),
    ("mocha", &[".mocharc."]),
];

/// The same for browser runners, which count only where a package has no other tests.
const BROWSER_RUNNERS: &[(&str, &[&str])] =
    &[("playwright", &["playwright.config."]), ("cypress", &["cypress.config."])];

/// Modules that only one program's tests import.
const IMPORTED: &[(&str, &str)] = &[("bun", "bun:test"), ("node", "node:test")];

/// The command that runs a suite.
#[derive(Debug)]
pub struct TestCommand {
    /// The place of the package that it runs in.
    pub package: usize,
    /// With no script, the one runner is started plainly.
    pub script: Option<Script>,
    /// The places of its plans. There is at least one.
    pub plans: Range<usize>,
    /// The user's `[tests]` table names the command that starts its runner.
    pub is_configured: bool,
    /// A step of its script may write built files.
    pub may_build: bool,
    /// The words of the steps that can run beside the tests.
    pub checks: Vec<Vec<String>>,
}

impl TestCommand {
    /// Whether it does more than run tests, such as a build or a type check.
    pub fn has_other_steps(&self) -> bool {
        self.script.iter().flat_map(|script| &script.steps).any(|step| step.invocation.is_none())
    }
}

#[derive(Debug, Default)]
pub struct Found {
    pub plans: Vec<Plan>,
    pub commands: Vec<TestCommand>,
    /// The packages with a `test` script that the project's own command does not run.
    pub unreached: Vec<usize>,
}

struct Finder<'a> {
    tree: &'a Tree,
    discovery: &'a Discovery<'a>,
    packages: &'a [Package],
    sources: &'a Sources,
    /// Each package's source files.
    files: Vec<Vec<FileId>>,
    /// For each plan, the files that may be its tests.
    candidates: Vec<Vec<FileId>>,
    /// The members that their workspace's `test` script does not run.
    left_out: Vec<usize>,
    found: Found,
}

pub fn find(discovery: &Discovery<'_>, packages: &[Package], sources: &Sources) -> Found {
    let tree = discovery.tree;
    let mut files = vec![Vec::new(); packages.len()];
    for &file in sources.keys() {
        files[packages::owner(packages, tree.path(file))].push(file);
    }
    let (candidates, left_out, found) = Default::default();
    let mut finder = Finder { tree, discovery, packages, sources, files, candidates, left_out, found };
    for package in 0..packages.len() {
        finder.visit(package);
    }
    for (plan, candidates) in finder.found.plans.iter_mut().zip(&finder.candidates) {
        plan.tests = plan::tests(plan, tree, &packages[plan.package].directory, candidates);
    }
    finder.found
}

impl Finder<'_> {
    fn visit(&mut self, place: usize) {
        let package = &self.packages[place];
        let is_reached = self.found.plans.iter().any(|plan| plan.package == place);
        let is_wanted = self.discovery.projects.is_turned_on(&package.directory);
        if !is_wanted && is_reached {
            return;
        }
        if !is_wanted && (self.left_out.contains(&place) || self.is_sample(package)) {
            let is_fixture = path::is_among_tests(&path::child(&package.directory, "package.json"));
            if !is_fixture && Script::read(self.packages, place).may_test() {
                self.found.unreached.push(place);
            }
            return;
        }
        let outer = self.outer_plans(package);
        let is_gathered =
            !is_wanted && outer.iter().any(|plan| self.gathers(&self.found.plans[*plan], package));
        if !is_gathered && self.add_command(place, outer.is_empty()) {
            return;
        }
        for plan in outer {
            if self.found.plans[plan].has_projects(self.tree) {
                plan::configure(&mut self.found.plans[plan], self.tree, package, self.sources);
            }
            self.candidates[plan].extend(&self.files[place]);
        }
    }

    /// Adds the package's own test command, and says whether it has one.
    fn add_command(&mut self, place: usize, is_outermost: bool) -> bool {
        let package = &self.packages[place];
        let script = Script::read(self.packages, place);
        let members = (0..self.packages.len()).filter(|it| package.has_member(&self.packages[*it]));
        let (reached, unreached): (Vec<_>, Vec<_>) =
            members.partition(|member| script.steps.iter().any(|step| step.package == *member));
        if !reached.is_empty() {
            self.left_out.extend(unreached);
        }
        if script.only_delegates {
            return true;
        }
        let start = self.found.plans.len();
        let script = Some(script).filter(Script::may_test);
        let invocations = match &script {
            Some(script) => self.scripted(script),
            None => self.unscripted(place, is_outermost).map(|it| (place, it)).into_iter().collect(),
        };
        for (home, invocation) in invocations {
            let mut plan = Plan::new(home, invocation);
            plan::configure(&mut plan, self.tree, &self.packages[home], self.sources);
            self.found.plans.push(plan);
            self.candidates.push(self.files[home].clone());
        }
        let Some(first) = self.found.plans.get(start) else { return false };
        let is_configured =
            left_out::has_command(self.discovery, &package.directory, first.invocation.runner);
        let plans = start..self.found.plans.len();
        let may_build = script.as_ref().is_some_and(|it| checks::may_build(self.tree, self.packages, it));
        let own = script.as_ref().filter(|_| !is_configured);
        let checks = own.map(|it| checks::before_tests(self.tree, self.packages, it)).unwrap_or_default();
        self.found.commands.push(TestCommand {
            package: place,
            script,
            plans,
            is_configured,
            may_build,
            checks,
        });
        true
    }

    /// The runners that `script` starts, each with its package's place.
    fn scripted(&self, script: &Script) -> Vec<(usize, Invocation)> {
        let mut found: Vec<_> =
            script.steps.iter().filter_map(|it| Some((it.package, it.invocation.clone()?))).collect();
        let known: Vec<usize> = found.iter().map(|(package, _)| *package).collect();
        for step in script.steps.iter().filter(|step| step.may_test() && !known.contains(&step.package)) {
            // In a workspace's root, such a step beside the members' tests is a build.
            let is_root = known.iter().any(|it| self.packages[step.package].has_member(&self.packages[*it]));
            if is_root {
                continue;
            }
            let runner = self.configured(step.package, CONFIGURED).map_or(RunnerName::Script, |it| it.runner);
            let files = step.words.iter().skip(1).filter(|word| super::ECOSYSTEM.is_source(word));
            let files = files.filter(|_| runner == RunnerName::Script).cloned();
            match found.iter_mut().find(|(package, _)| *package == step.package) {
                Some((_, invocation)) => invocation.arguments.extend(files),
                None => found.push((
                    step.package,
                    Invocation { arguments: files.collect(), ..Invocation::unread(runner) },
                )),
            }
        }
        found
    }

    /// The runner of a package that has no `test` script.
    fn unscripted(&self, place: usize, is_outermost: bool) -> Option<Invocation> {
        let configured = self.configured(place, CONFIGURED);
        if configured.is_some() || !is_outermost {
            return configured;
        }
        let imports = || self.files[place].iter().flat_map(|file| &self.sources[file].imports);
        let declared = CONFIGURED
            .iter()
            .map(|(name, _)| name)
            .find(|it| self.packages[place].dependencies.contains(**it));
        let imported = || {
            IMPORTED
                .iter()
                .find(|(_, module)| imports().any(|it| it.specifier == *module))
                .map(|(name, _)| name)
        };
        match declared.or_else(imported) {
            Some(program) => Invocation::plain(program),
            None => self.configured(place, BROWSER_RUNNERS),
        }
    }

    fn configured(&self, place: usize, programs: &[(&str, &[&str])]) -> Option<Invocation> {
        let package = &self.packages[place];
        let (program, _) = programs.iter().find(|(program, files)| {
            package.configurations.contains_key(*program)
                || !plan::files_named(self.tree, &package.directory, files).is_empty()
        })?;
        Invocation::plain(program)
    }

    /// The plans of the nearest package around `package` that has any.
    fn outer_plans(&self, package: &Package) -> Vec<usize> {
        let home = |plan: &usize| self.packages[self.found.plans[*plan].package].directory.as_str();
        let plans_in =
            |directory| (0..self.found.plans.len()).filter(|it| home(it) == directory).collect::<Vec<_>>();
        let around = path::ancestors(&package.directory).filter(|it| *it != package.directory);
        around.map(plans_in).find(|plans| !plans.is_empty()).unwrap_or_default()
    }

    /// Whether `plan` runs the tests of `package` too, so that the package's own script is not the project's.
    fn gathers(&self, plan: &Plan, package: &Package) -> bool {
        let searches =
            matches!(plan.invocation.runner, RunnerName::Vitest | RunnerName::Jest | RunnerName::Bun);
        let is_member = self.packages[plan.package].has_member(package);
        let is_scripted = self.packages[plan.package].scripts.contains_key("test");
        plan.has_projects(self.tree) || (searches && is_member && is_scripted)
    }

    /// Whether `package` lies inside the project without being a part of it.
    fn is_sample(&self, package: &Package) -> bool {
        if self.packages.iter().any(|workspace| workspace.has_member(package)) {
            return false;
        }
        let is_around = |outer: &Package| {
            path::within(&package.directory, &outer.directory).is_some_and(|it| !it.is_empty())
        };
        let is_gathered =
            || self.outer_plans(package).iter().any(|it| self.found.plans[*it].has_projects(self.tree));
        path::passes_through(&path::child(&package.directory, "package.json"), SAMPLE_DIRECTORIES)
            || (self.packages.iter().any(|outer| !outer.workspaces.is_empty() && is_around(outer))
                && !is_gathered())
    }
}
