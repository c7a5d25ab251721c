//! The project or user configuration that a command installs into.

use std::fs;
use std::path::PathBuf;

use miette::miette;

use super::plan::{FileChange, FileEffect, FilePlan};
use crate::config::{self, LayerPaths, current};
use crate::host::{self, Host};
use crate::host_config::{self, InstallLevel, Requirements, detect, layout};
use crate::paths::AbsPath;
use crate::rules::{self, DIRECTORY, FILES, Layer, Scope};
use crate::{git, store};

/// The file beside the rules that their `#:schema` line points to.
pub const SCHEMA_FILE: &str = "rules.schema.json";
/// The file that keeps local rules and the schema out of git.
pub const IGNORE_FILE: &str = ".gitignore";

/// The project, or the user's own configuration, that a command works on.
pub struct InstallTarget {
    /// The root of the project around the current directory.
    pub project: PathBuf,
    pub user: bool,
}

impl InstallTarget {
    pub fn new(user: bool) -> miette::Result<Self> {
        Ok(Self { project: host_config::settings_root(&current::current_directory()?), user })
    }

    /// Fails if the project would be the home directory. Many rules make an exception for their own project, which
    /// would then cover all of the user's files.
    pub fn refuse_home(&self, command: &str) -> miette::Result<()> {
        if self.user
            || AbsPath::from_native(&self.project).is_none_or(|project| !config::contains_home(&project))
        {
            return Ok(());
        }
        Err(miette!(
            help = format!(
                "run it in a project, or run `rulehook {command} --user` for rules that apply in every project"
            ),
            "this would make your whole home directory one project"
        ))
    }

    pub fn level(&self) -> InstallLevel<'_> {
        if self.user { InstallLevel::User } else { InstallLevel::Project(&self.project) }
    }

    pub fn rules_directory(&self) -> miette::Result<PathBuf> {
        match self.level() {
            InstallLevel::Project(project) => Ok(project.join(DIRECTORY)),
            InstallLevel::User => store::dirs::config().ok_or_else(|| miette!("there is no home directory")),
        }
    }

    /// The hosts that have entries here.
    pub fn installed_hosts(&self) -> Vec<&'static Host> {
        host::all().filter(|host| layout(host).host == *host && self.level().has_entries(host)).collect()
    }

    /// The hosts that seem to be in use, or else the default one.
    pub fn found_hosts(&self) -> Vec<&'static Host> {
        let project = (!self.user).then_some(self.project.as_path());
        let installed = self.installed_hosts();
        let found: Vec<_> =
            host::all().filter(|host| installed.contains(host) || detect::is_used(host, project)).collect();
        if found.is_empty() { host::all().take(1).collect() } else { found }
    }

    /// The layers of rules that the hook entries here serve. Fails if they have mistakes, since entries made from
    /// broken rules could lack an event.
    pub fn layers(&self) -> miette::Result<Vec<Layer>> {
        let mut layers = current::layers()?;
        layers.retain(|layer| !self.user || layer.scope != Scope::Project);
        current::require_valid(layers)
    }

    /// What the rules require of the hook entries, including the events that a monorepo's nested rules use.
    pub fn requirements(&self) -> miette::Result<Requirements> {
        let mut requirements = Requirements::of(&self.layers()?);
        let files = if self.user { Vec::new() } else { self.files() };
        let shared_rules = format!("/{DIRECTORY}/{}", FILES[0]);
        for directory in files.iter().filter_map(|file| file.strip_suffix(&shared_rules)) {
            let nested = config::load(&LayerPaths::for_directory(&self.project.join(directory)));
            requirements.events.extend(Requirements::of(&nested).events);
        }
        Ok(requirements)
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

    /// The hosts that `sync` works on when none is named.
    pub fn default_hosts(&self) -> Vec<&'static Host> {
        let installed = self.installed_hosts();
        if installed.is_empty() { self.found_hosts() } else { installed }
    }

    /// The default hosts, except those that user-level entries already serve. Some hosts would run both sets.
    pub fn hosts_to_sync(&self) -> miette::Result<Vec<&'static Host>> {
        // With no entries and no rules, the user is probably in the wrong directory, or meant to run `init`.
        if self.installed_hosts().is_empty() && self.layers()?.is_empty() {
            return Err(current::no_rules());
        }
        let (mut hosts, requirements) = (self.default_hosts(), self.requirements()?);
        hosts.retain(|host| !host_config::is_served_by_user_entries(host, self.level(), &requirements));
        Ok(hosts)
    }

    /// Brings the hosts' entries, and the schema beside the rules, up to date.
    pub fn sync(&self, hosts: &[&Host], strict: Option<bool>) -> miette::Result<Vec<FileChange>> {
        let requirements = self.requirements()?;
        let mut plan = FilePlan::default();
        let directory = self.rules_directory()?;
        plan.refresh(directory.join(SCHEMA_FILE), &rules::schema())?;
        // The schema is not committed, so a fresh clone lacks it.
        if fs::read_to_string(directory.join(FILES[0])).is_ok_and(|text| text.contains(SCHEMA_FILE)) {
            plan.create(directory.join(SCHEMA_FILE), &rules::schema());
        }
        for host in hosts {
            plan.sync(host, self.level(), &requirements, strict)?;
        }
        let mut changes = plan.apply()?;
        if !self.user && directory.join(FILES[0]).exists() {
            // Also exclude the personal rules in `.git`, since a branch from before `init` lacks their ignore file.
            let mut plan = FilePlan::default();
            plan.hide_from_git(&self.project, &directory.join(FILES[1]), "rules", true)?;
            let hidden = plan.apply()?.pop();
            changes.extend(hidden.filter(|hidden| changes.iter().all(|change| change.path != hidden.path)));
        }
        Ok(changes)
    }

    /// Removes the entries of the `chosen` hosts, or of all, and then the starter files that were never edited.
    pub fn uninstall(&self, chosen: &[&Host]) -> miette::Result<Vec<FileChange>> {
        let mut plan = FilePlan::default();
        for host in host::all().filter(|host| chosen.is_empty() || chosen.contains(host)) {
            plan.uninstall(host, self.level())?;
        }
        let mut changes = plan.apply()?;

        let directory = self.rules_directory()?;
        let [rules, local_rules] = FILES.map(|name| directory.join(name));
        if self.installed_hosts().is_empty() {
            config::LastGood::forget(&rules);
            let inside =
                current::layers()?.into_iter().filter(|layer| layer.files[0].starts_with(&self.project));
            inside.filter(|_| !self.user).for_each(|layer| config::LastGood::forget(&layer.files[0]));
        }
        let mut plan = FilePlan::default();
        if self.installed_hosts().is_empty() && !local_rules.exists() {
            let removes_rules = plan.remove_if_unedited(rules.clone());
            if removes_rules || !fs::read_to_string(&rules).is_ok_and(|text| text.contains(SCHEMA_FILE)) {
                plan.remove_if_unedited(directory.join(SCHEMA_FILE));
            }
            plan.remove_if_unedited(directory.join(IGNORE_FILE));
            plan.hide_from_git(&self.project, &local_rules, "rules", false)?;
        }
        changes.extend(plan.apply()?);
        changes.retain(|change| change.effect != FileEffect::Unchanged);

        Ok(changes)
    }
}
