//! Turns selected targets into `cargo test` or `cargo nextest run` commands.

use std::io;
use std::path::Path;

use super::NO_TOOLCHAIN_INSTALL;
use super::command::{self, CargoCommand};
use super::libtest::Libtest;
use super::nextest::Nextest;
use super::workspace::{CargoTarget, Kind, Package, Workspace};
use crate::affected::ecosystems::left_out;
use crate::affected::ecosystems::task_runner::{Invocation, Recipe};
use crate::affected::ecosystems::whole::{self, WholeRun};
use crate::affected::model::discovery::Discovery;
use crate::affected::model::runner::{
    Extent, Launcher, OutputReader, Runner, RunnerCall, RunnerCommand, Unit, command_line,
};
use crate::affected::model::tree;
use crate::paths;
use crate::rules::test_settings::RunnerName;

type Chosen<'a> = (&'a Package, &'a CargoTarget);

#[derive(Debug)]
pub struct Cargo {
    workspace: Workspace,
    recipe: Option<Recipe>,
    command: CargoCommand,
    /// How to start the project's own command, if it can't be narrowed.
    whole: Option<Result<Launcher, String>>,
}

impl Cargo {
    pub fn new(discovery: &Discovery<'_>, workspace: Workspace) -> Self {
        let (tree, directory) = (discovery.tree, workspace.directory.as_str());
        let is_named = |runner| left_out::has_command(discovery, directory, runner);
        let is_replaced = is_named(RunnerName::Cargo) || is_named(RunnerName::Nextest);
        let recipe = if is_replaced { None } else { Recipe::for_project(tree, directory, "cargo") };
        // Cargo lets no alias replace `test`, so projects redefine its short form.
        let alias = command::alias(tree, directory, "t").filter(|_| !is_replaced);

        let (command, whole) = if let Some(recipe) = &recipe {
            (CargoCommand::of_recipe(tree, recipe, &workspace), whole::recipe_launcher(recipe, directory))
        } else if let Some(alias) = alias {
            let words = ["cargo".to_owned()].into_iter().chain(alias).collect();
            (
                CargoCommand::parse(Invocation { words, ..Invocation::default() }, &workspace),
                Launcher::on_path("cargo", "t"),
            )
        } else {
            let is_set_up = !is_replaced
                && tree.has(directory, ".config/nextest.toml")
                && which::which("cargo-nextest").is_ok();
            let command = CargoCommand::plain(&workspace, is_set_up || is_named(RunnerName::Nextest));
            (Some(command), Launcher::on_path("cargo", "test"))
        };
        let can_narrow = command.as_ref().is_some_and(|command| command.can_narrow(&workspace));
        let uses_nextest = recipe.as_ref().is_some_and(|recipe| recipe.names("nextest"));
        let command = command.unwrap_or_else(|| CargoCommand::plain(&workspace, uses_nextest));
        Self { workspace, recipe, command, whole: (!can_narrow).then_some(whole) }
    }

    /// Whether the project's command may build `unit`.
    pub fn includes(&self, unit: &Unit) -> bool {
        self.targets().any(|(_, target)| target.unit_name() == unit.name)
    }

    fn targets(&self) -> impl Iterator<Item = Chosen<'_>> {
        let packages = self
            .workspace
            .packages
            .iter()
            .filter(|it| self.whole.is_some() || self.command.includes_package(it));
        let targets =
            packages.flat_map(|package| package.targets.iter().map(move |target| (package, target)));
        targets.filter(|(_, target)| self.command.includes_target(target))
    }

    fn whole_command<'a>(&'a self, call: &RunnerCall<'a>, root: &Path) -> RunnerCommand<'a> {
        let reader: Box<dyn OutputReader> = match self.command.uses_nextest && self.recipe.is_some() {
            true => Box::new(Nextest::new(&self.targets().collect::<Vec<_>>())),
            false => Box::new(Libtest::new(&self.workspace, root)),
        };
        RunnerCommand::new(Vec::new(), WholeRun::new(call.units, Some(reader)))
    }

    fn narrowed_commands<'a>(&'a self, call: &RunnerCall<'a>, root: &Path) -> Vec<RunnerCommand<'a>> {
        let is_asked = |target: &CargoTarget| call.units.iter().any(|unit| unit.name == target.unit_name());
        let is_enabled = |target: &CargoTarget| target.is_enabled || self.command.has_all_features();
        let chosen = self.targets().filter(|(_, target)| is_enabled(target) && is_asked(target));
        let chosen: Vec<_> = chosen.collect();
        let (run, only_built): (Vec<_>, Vec<_>) = chosen.iter().partition(|(_, target)| target.is_run);
        let (documented, compiled): (Vec<_>, Vec<_>) =
            run.iter().partition(|(_, target)| target.kind == Kind::Doc);
        let uses_nextest = self.command.uses_nextest;
        let with_options = |mut arguments: Vec<String>, options: &[&str]| {
            arguments.extend((!call.stops_at_failure).then(|| "--no-fail-fast".to_owned()));
            arguments.extend(options.iter().map(ToString::to_string));
            if !self.command.test_arguments.is_empty() {
                arguments.push("--".to_owned());
                arguments.extend(self.command.test_arguments.iter().cloned());
            }
            arguments
        };
        let arguments =
            |chosen: &[Chosen<'_>], options: &[&str]| with_options(self.choose(chosen, call), options);
        let libtest = || Libtest::new(&self.workspace, root);

        let mut commands = Vec::new();
        let left_out = self.targets().filter(|(_, target)| is_enabled(target) && !is_asked(target));
        if let Some(packages) = self.whole_packages(&chosen, &left_out.collect::<Vec<_>>(), call) {
            commands.push(RunnerCommand::new(with_options(packages, Libtest::OPTIONS), libtest()));
        } else {
            if !compiled.is_empty() {
                commands.push(match uses_nextest {
                    true => {
                        RunnerCommand::new(arguments(&compiled, Nextest::OPTIONS), Nextest::new(&compiled))
                    }
                    false => RunnerCommand::new(arguments(&compiled, Libtest::OPTIONS), libtest()),
                });
            }
            if !documented.is_empty() {
                // nextest runs no doctests.
                let launcher = Launcher::on_path("cargo", "test").ok().filter(|_| uses_nextest);
                commands.push(RunnerCommand {
                    launcher,
                    ..RunnerCommand::new(arguments(&documented, Libtest::OPTIONS), libtest())
                });
            }
            if !only_built.is_empty() {
                let arguments = [self.choose(&only_built, call), vec!["--no-run".to_owned()]].concat();
                commands.push(RunnerCommand::new(arguments, libtest()));
            }
        }
        let is_run = |unit: &Unit| run.iter().any(|(_, target)| target.unit_name() == unit.name);
        commands
            .extend(whole::nothing_to_run(call.units.iter().copied().filter(|unit| !is_run(unit)).collect()));
        commands
    }

    /// The options that choose `chosen`, and as little else as Cargo allows.
    fn choose(&self, chosen: &[Chosen<'_>], call: &RunnerCall<'_>) -> Vec<String> {
        let mut filters: Vec<Vec<String>> = chosen.iter().map(|(_, target)| target.filter()).collect();
        filters.sort();
        filters.dedup();
        // `--workspace` builds with the features that the user's own runs have already built.
        let is_chosen = |target: &CargoTarget| chosen.iter().any(|(_, other)| std::ptr::eq(*other, target));
        let is_exact =
            self.targets().all(|(_, target)| is_chosen(target) || !filters.contains(&target.filter()));
        let packages = self.only_packages_of(chosen, call).filter(|_| !is_exact);
        [packages.unwrap_or_else(|| self.command.selection.clone()), filters.concat()].concat()
    }

    /// The options that choose the packages of `chosen`, if no target of theirs is `left_out`.
    ///
    /// Cargo can't be told to run doctests together with other targets, except by naming no target.
    fn whole_packages(
        &self,
        chosen: &[Chosen<'_>],
        left_out: &[Chosen<'_>],
        call: &RunnerCall<'_>,
    ) -> Option<Vec<String>> {
        let is_in_part = left_out.iter().any(|(package, _)| has_target_of(chosen, package));
        if chosen.is_empty() || is_in_part || self.command.uses_nextest || self.command.limits_kinds() {
            None
        } else if left_out.is_empty() {
            Some(self.command.selection.clone())
        } else {
            self.only_packages_of(chosen, call)
        }
    }

    /// The options that leave out all packages but those of `chosen`, if their features can be kept as they are.
    fn only_packages_of(&self, chosen: &[Chosen<'_>], call: &RunnerCall<'_>) -> Option<Vec<String>> {
        if call.extent != Extent::Units || !self.command.has_usual_features(&self.workspace) {
            return None;
        }
        let mut arguments = Vec::new();
        for package in self.workspace.packages.iter().filter(|package| has_target_of(chosen, package)) {
            arguments
                .extend(["-p".to_owned(), specification(package, call.copy.unwrap_or(call.tree.root()))]);
            arguments.extend(
                package.features.iter().map(|feature| format!("--features={}/{feature}", package.name)),
            );
        }
        Some(arguments)
    }
}

fn has_target_of(chosen: &[Chosen<'_>], package: &Package) -> bool {
    chosen.iter().any(|(other, _)| std::ptr::eq(*other, package))
}

/// A name alone is ambiguous when the lockfile also holds a published copy of the package.
fn specification(package: &Package, root: &Path) -> String {
    let place = paths::from_native(&tree::locate(root, &package.directory));
    let place = place.replace('%', "%25").replace('#', "%23").replace('?', "%3F");
    format!("path+file:///{}#{}", place.trim_start_matches('/'), package.name)
}

impl Runner for Cargo {
    fn name(&self) -> String {
        if self.command.uses_nextest { RunnerName::Nextest } else { RunnerName::Cargo }.to_string()
    }

    fn unit_noun(&self) -> &'static str {
        "target"
    }

    fn launcher(&self, _directory: &Path) -> Result<Launcher, String> {
        let narrowed = |launcher| Launcher { text: self.command.line(self.command.uses_nextest), ..launcher };
        self.whole.clone().unwrap_or_else(|| Launcher::on_path("cargo", "").map(narrowed))
    }

    fn script_text(&self) -> String {
        self.recipe.as_ref().map(|recipe| recipe.text.clone()).unwrap_or_default()
    }

    fn version_argument(&self) -> Option<&'static str> {
        self.runs_parts().then_some("--help")
    }

    fn runs_parts(&self) -> bool {
        self.whole.is_none()
    }

    fn commands<'a>(&'a self, call: &RunnerCall<'a>) -> io::Result<Vec<RunnerCommand<'a>>> {
        let root = call.copy.unwrap_or(call.tree.root());
        let mut commands = if self.runs_parts() {
            self.narrowed_commands(call, root)
        } else {
            vec![self.whole_command(call, root)]
        };
        for command in &mut commands {
            command.env = vec![
                ("CARGO_TERM_QUIET".into(), "false".into()),
                ("CARGO_TERM_VERBOSE".into(), "false".into()),
                ("RUST_BACKTRACE".into(), "0".into()),
                ("INSTA_UPDATE".into(), "no".into()),
                (NO_TOOLCHAIN_INSTALL.0.into(), NO_TOOLCHAIN_INSTALL.1.into()),
            ];
            if call.copy.is_some() || call.tree.original.is_some() {
                // In the user's own target directory, the baseline's build would pass for theirs.
                let name = if call.copy.is_some() { "cargo-target" } else { "cargo-target-of-commit" };
                let target = call.tree.cache().ok_or(io::ErrorKind::NotFound)?.join(name);
                command.env.extend(
                    ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"]
                        .map(|name| (name.into(), target.clone().into())),
                );
            }
        }
        Ok(commands)
    }

    fn rerun(&self, launcher: &str, unit: &Unit) -> String {
        let Some((package, target)) =
            self.targets().find(|(_, target)| self.runs_parts() && target.unit_name() == unit.name)
        else {
            return launcher.to_owned();
        };
        let choice =
            ["-p".to_owned(), package.name.clone()].into_iter().filter(|_| self.workspace.packages.len() > 1);
        let launcher =
            if self.command.uses_nextest && target.kind == Kind::Doc { "cargo test" } else { launcher };
        command_line(launcher, choice.chain(target.filter()))
    }
}
