//! What `init`, `sync`, `uninstall` and `doctor` share: where entries go, for which hosts, and how it is told.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use miette::miette;

use super::output::{self, FAINT, GOOD, WARN, paint};
use super::project;
use crate::config::{self, LayerPaths};
use crate::host::settings::{Change, Effect, Level};
use crate::host::{self, Host, Wanted};
use crate::rules::{DIRECTORY, FILES, Layer, Scope};
use crate::{git, hook, store};

/// The file beside the rules that their `#:schema` line points to.
pub const SCHEMA_FILE: &str = "rules.schema.json";
/// The file that keeps local rules out of git.
pub const IGNORE_FILE: &str = ".gitignore";

#[derive(Debug, clap::Args)]
pub struct Selection {
    /// Only this agent; may be repeated
    #[arg(long = "host", value_name = "HOST", value_delimiter = ',', value_parser = host_parser())]
    pub hosts: Vec<&'static Host>,
    /// In your own settings, which hold in every project
    #[arg(long)]
    pub user: bool,
}

#[derive(Debug, clap::Args)]
pub struct Strictness {
    /// Make the committed entries fail closed too: without a working rulehook, every tool call is refused
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub strict: Option<bool>,
}

/// The project, or the user's own configuration, that a command works on.
pub struct InstallTarget {
    /// The root of the project around the current directory.
    pub project: PathBuf,
    user: bool,
}

pub fn host_parser() -> impl TypedValueParser<Value = &'static Host> {
    PossibleValuesParser::new(host::names()).try_map(|name| host::named(&name).ok_or("no such host"))
}

impl InstallTarget {
    pub fn new(user: bool) -> miette::Result<Self> {
        Ok(Self { project: host::project_root(&project::current_directory()?), user })
    }

    pub fn level(&self) -> Level<'_> {
        if self.user { Level::User } else { Level::Project(&self.project) }
    }

    pub fn rules_directory(&self) -> miette::Result<PathBuf> {
        match self.level() {
            Level::Project(project) => Ok(project.join(DIRECTORY)),
            Level::User => store::dirs::config().ok_or_else(|| miette!("there is no home directory")),
        }
    }

    /// The hosts that have entries here.
    pub fn installed_hosts(&self) -> Vec<&'static Host> {
        host::all().rev().filter(|host| self.level().has_entries(host)).collect()
    }

    /// The hosts that seem to be in use, or else the default one.
    pub fn found_hosts(&self) -> Vec<&'static Host> {
        let found = host::found((!self.user).then_some(&self.project));
        if found.is_empty() { host::all().rev().take(1).collect() } else { found }
    }

    /// The layers that entries here serve. Entries made from broken rules could drop what they need.
    pub fn layers(&self) -> miette::Result<Vec<Layer>> {
        let mut layers = project::layers()?;
        layers.retain(|layer| !self.user || layer.scope == Scope::User);
        project::if_sound(layers)
    }

    /// What the rules need of the entries here, counting the events of a monorepo's nested rules.
    pub fn wanted(&self) -> miette::Result<Wanted> {
        let mut wanted = hook::wanted(&self.layers()?);
        let files = if self.user { Vec::new() } else { self.files() };
        let shared_rules = format!("/{DIRECTORY}/{}", FILES[0]);
        for directory in files.iter().filter_map(|file| file.strip_suffix(&shared_rules)) {
            let nested = config::load(&LayerPaths::for_directory(&self.project.join(directory)));
            wanted.events.extend(hook::wanted(&nested).events);
        }
        Ok(wanted)
    }

    /// The project's files, as far as git can list them.
    pub fn files(&self) -> Vec<String> {
        let repository = git::Repo::discover(&self.project).ok().flatten();
        repository
            .and_then(|repository| repository.files().ok())
            .into_iter()
            .flatten()
            .map(String::from)
            .collect()
    }

    /// A path as the user would write it here.
    pub fn show(&self, path: &Path) -> String {
        let in_home = || Some(Path::new("~").join(path.strip_prefix(store::dirs::home()?).ok()?));
        let in_project = path.strip_prefix(&self.project).ok().filter(|_| !self.user).map(Path::to_owned);
        in_project.or_else(in_home).as_deref().unwrap_or(path).display().to_string()
    }

    pub fn print_changes(&self, changes: &[Change]) -> miette::Result<()> {
        changes.iter().try_for_each(|change| {
            let style = if change.effect == Effect::Unchanged { FAINT } else { GOOD };
            let owner =
                change.host.and_then(host::named).map(|host| paint(FAINT, format_args!("  {}", host.title)));
            output::line(format_args!(
                "{} {}{}",
                paint(style, format_args!("{:>9}", change.effect)),
                crate::text::printable(&self.show(&change.path)),
                owner.unwrap_or_default(),
            ))?;
            change.warning.map_or(Ok(()), |warning| {
                output::line(paint(
                    WARN,
                    format_args!("{:>9} the agent will not load this file: {warning}", "!"),
                ))
            })
        })
    }
}

/// The `rulehook` that an entry would start.
pub fn binary_on_path() -> Option<PathBuf> {
    which::which("rulehook").ok()
}

/// How to get rulehook onto `PATH`.
pub fn path_advice() -> String {
    match std::env::current_exe().ok().as_deref().and_then(Path::parent) {
        Some(directory) => format!("Add {} to PATH, then restart the agent.", directory.display()),
        None => "Add its directory to PATH, then restart the agent.".to_owned(),
    }
}
