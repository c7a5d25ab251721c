//! The settings that a host loads in one project, and the checks on them that hosts have in common.

use std::path::Path;

use super::read::{self, SettingsFile, SettingsScope};
use super::{CheckResult, plugin};
use crate::store::display_path;

/// A project and the settings in force there.
#[derive(Debug, Clone)]
pub struct HostSettings<'a> {
    pub project: &'a Path,
    /// The files that exist and can be read.
    pub files: Vec<SettingsFile>,
}

impl HostSettings<'_> {
    /// The files with entries of ours.
    pub fn installed(&self) -> impl Iterator<Item = &SettingsFile> {
        self.files.iter().filter(|file| read::is_installed(&file.json))
    }

    /// The name of rulehook's Claude Code plugin, if these settings load it.
    pub fn plugin(&self) -> Option<String> {
        plugin::enabled(&self.files, self.project)
    }

    /// Whether the host would call rulehook.
    pub fn calls_rulehook(&self) -> bool {
        self.installed().next().is_some() || self.plugin().is_some()
    }

    /// Whether the only entries are the project's, which a host runs only in a folder that it trusts.
    pub fn relies_on_project(&self) -> bool {
        self.installed().all(SettingsFile::is_in_project)
    }

    /// Whether the project is in `folder`, or is that folder.
    pub fn is_within(&self, folder: impl AsRef<Path>) -> bool {
        let resolved = [self.project, folder.as_ref()].map(|path| path.canonicalize().ok());
        matches!(resolved, [Some(project), Some(folder)] if project.starts_with(&folder))
    }

    /// A problem if the setting at `pointer` is `off` in the file that takes precedence.
    pub fn switched_off(&self, pointer: &str, off: bool) -> Option<CheckResult> {
        let settings =
            self.files.iter().filter_map(|file| Some((file, file.json.pointer(pointer)?.as_bool()?)));
        let (file, value) = settings.max_by_key(|(file, _)| file.scope)?;
        let message =
            format!("`{}` in {} switches every hook off", dotted(pointer), display_path(&file.path));
        (value == off).then(|| CheckResult::problem(message, "Remove that setting."))
    }

    /// A warning if both the user and the project have entries. Use it for a host that runs both, even when they are
    /// equal.
    pub fn fires_twice(&self) -> Option<CheckResult> {
        let at = |scope| self.installed().any(|file| file.scope == scope);
        (at(SettingsScope::User) && at(SettingsScope::Project)).then(|| {
            CheckResult::warning(
                "there are entries both in the project and at user level, so each rule takes effect twice",
                "Remove one set, with `rulehook uninstall --host NAME`, with or without `--user`.",
            )
        })
    }
}

/// A JSON pointer such as `/permissions/deny`, written as `permissions.deny`.
pub fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}
