//! Looks up `[tests.project]` and `[tests.command]` by a project's directory in the repository.

use super::path;
use crate::paths::RepoPath;
use crate::rules::test_settings::{Project, RunnerName, TestSettings};

#[derive(Debug)]
pub struct ProjectSettings<'a> {
    settings: &'a TestSettings,
    /// The directory of the rules, where the keys of `[tests.project]` start.
    anchor: RepoPath,
}

impl<'a> ProjectSettings<'a> {
    pub fn new(settings: &'a TestSettings, anchor: RepoPath) -> Self {
        Self { settings, anchor }
    }

    /// Whether the user turned the project in `directory` on or off.
    pub fn enabled(&self, directory: &str) -> Option<bool> {
        self.tables(directory).find_map(|own| own.enabled)
    }

    /// Whether the user asked for the tests in `directory`, as naming a command for them does too.
    pub fn is_turned_on(&self, directory: &str) -> bool {
        self.enabled(directory).unwrap_or_else(|| self.tables(directory).any(|own| !own.command.is_empty()))
    }

    /// The commands that the user set for `directory`, its own before those for all projects.
    pub fn commands(&self, directory: &str) -> impl Iterator<Item = (RunnerName, &'a str)> {
        let tables = self.tables(directory).map(|own| &own.command).chain([&self.settings.command]);
        tables.flatten().map(|(runner, command)| (*runner, command.as_str()))
    }

    /// The header of the table for the project in `directory`, as the user would write it.
    pub fn header(&self, directory: &str) -> String {
        format!(
            "[tests.project.{}]",
            toml::Value::from(path::shown(&path::relative(directory, &self.anchor)))
        )
    }

    fn tables(&self, directory: &str) -> impl Iterator<Item = &'a Project> {
        let is_own = move |key: &str| path::follow(&self.anchor, key).is_some_and(|own| own == directory);
        self.settings.project.iter().filter(move |(key, _)| is_own(key)).map(|(_, own)| own)
    }
}
