//! Turns selected targets into `cargo test` or `cargo nextest run` commands.

use std::io;
use std::path::Path;

use super::output::{Libtest, Nextest};
use super::workspace::{Kind, Package, Target, Workspace};
use crate::affected::model::runner::{Call, Command, Extent, Launcher, Runner, Unit, command_line};
use crate::affected::model::survey::Survey;
use crate::affected::model::tree;
use crate::affected::settings::RunnerName;
use crate::paths;

type Chosen<'a> = (&'a Package, &'a Target);

#[derive(Debug)]
pub struct Cargo {
    workspace: Workspace,
    uses_nextest: bool,
}

impl Cargo {
    pub fn new(survey: &Survey<'_>, workspace: Workspace) -> Self {
        let commands = &survey.settings.command;
        let is_set_up = survey.tree.has(&workspace.directory, ".config/nextest.toml")
            && !commands.contains_key(&RunnerName::Cargo)
            && which::which("cargo-nextest").is_ok();
        Self { uses_nextest: is_set_up || commands.contains_key(&RunnerName::Nextest), workspace }
    }

    fn targets(&self) -> impl Iterator<Item = Chosen<'_>> {
        self.workspace
            .packages
            .iter()
            .flat_map(|package| package.targets.iter().map(move |target| (package, target)))
    }

    /// The options that choose `chosen`, and as little else as Cargo allows.
    fn choose(&self, chosen: &[Chosen<'_>], call: &Call<'_>) -> Vec<String> {
        let mut filters: Vec<Vec<String>> = chosen.iter().map(|(_, target)| target.filter()).collect();
        filters.sort();
        filters.dedup();
        // `--workspace` builds with the features that the user's own runs have already built.
        let is_chosen = |target: &Target| chosen.iter().any(|(_, other)| std::ptr::eq(*other, target));
        let is_exact =
            self.targets().all(|(_, target)| is_chosen(target) || !filters.contains(&target.filter()));
        let mut arguments = Vec::new();
        if is_exact || call.extent != Extent::Units {
            arguments.push("--workspace".to_owned());
        } else {
            let is_wanted =
                |package: &&Package| chosen.iter().any(|(other, _)| std::ptr::eq(*other, *package));
            for package in self.workspace.packages.iter().filter(is_wanted) {
                arguments
                    .extend(["-p".to_owned(), specification(package, call.copy.unwrap_or(call.tree.root()))]);
                arguments.extend(
                    package.features.iter().map(|feature| format!("--features={}/{feature}", package.name)),
                );
            }
        }
        arguments.extend(filters.concat());
        arguments.extend((!call.stops_at_failure).then(|| "--no-fail-fast".to_owned()));
        arguments
    }
}

/// A name alone is ambiguous when the lockfile also holds a published copy of the package.
fn specification(package: &Package, root: &Path) -> String {
    let place = paths::from_native(&tree::locate(root, &package.directory));
    let place = place.replace('%', "%25").replace('#', "%23").replace('?', "%3F");
    format!("path+file:///{}#{}", place.trim_start_matches('/'), package.name)
}

impl Runner for Cargo {
    fn name(&self) -> String {
        if self.uses_nextest { RunnerName::Nextest } else { RunnerName::Cargo }.to_string()
    }

    fn unit_noun(&self) -> &'static str {
        "target"
    }

    fn launcher(&self, _directory: &Path) -> Result<Launcher, String> {
        Launcher::on_path("cargo", if self.uses_nextest { "nextest run" } else { "test" })
    }

    fn version_argument(&self) -> Option<&'static str> {
        Some("--help")
    }

    fn commands<'a>(&'a self, call: &Call<'a>) -> io::Result<Vec<Command<'a>>> {
        let is_asked = |target: &Target| call.units.iter().any(|unit| unit.name == target.unit_name());
        let chosen = self.targets().filter(|(_, target)| target.is_enabled && is_asked(target));
        let (documented, compiled): (Vec<_>, Vec<_>) =
            chosen.partition(|(_, target)| target.kind == Kind::Doc);
        let root = call.copy.unwrap_or(call.tree.root());

        let mut commands = Vec::new();
        for (chosen, by_nextest) in [(compiled, self.uses_nextest), (documented, false)] {
            if chosen.is_empty() {
                continue;
            }
            let with = |options: &[&str]| {
                self.choose(&chosen, call)
                    .into_iter()
                    .chain(options.iter().map(ToString::to_string))
                    .collect()
            };
            let mut command = match by_nextest {
                true => Command::new(with(Nextest::OPTIONS), Nextest::new(&chosen)),
                false => Command::new(with(Libtest::OPTIONS), Libtest::new(&self.workspace, root)),
            };
            // nextest runs no doctests.
            command.launcher =
                Launcher::on_path("cargo", "test").ok().filter(|_| self.uses_nextest && !by_nextest);
            command.env = vec![
                ("CARGO_TERM_QUIET".into(), "false".into()),
                ("CARGO_TERM_VERBOSE".into(), "false".into()),
                ("RUST_BACKTRACE".into(), "0".into()),
                ("INSTA_UPDATE".into(), "no".into()),
            ];
            if call.copy.is_some() {
                // In the user's own target directory, the baseline's build would pass for theirs.
                let target = call.tree.cache().ok_or(io::ErrorKind::NotFound)?.join("cargo-target");
                command.env.extend(
                    ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"]
                        .map(|name| (name.into(), target.clone().into())),
                );
            }
            commands.push(command);
        }
        Ok(commands)
    }

    fn rerun(&self, launcher: &str, unit: &Unit) -> String {
        let Some((package, target)) = self.targets().find(|(_, target)| target.unit_name() == unit.name)
        else {
            return launcher.to_owned();
        };
        let choice =
            ["-p".to_owned(), package.name.clone()].into_iter().filter(|_| self.workspace.packages.len() > 1);
        let launcher = if self.uses_nextest && target.kind == Kind::Doc { "cargo test" } else { launcher };
        command_line(launcher, choice.chain(target.filter()))
    }
}
