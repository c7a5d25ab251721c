//! Changes to files, all worked out before the first is made, so that one bad file stops them all.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::document::Document;
use super::entries::{self, Wanted};
use super::files::{self, Error};
use super::layout::Layout;
use super::read::Scope;
use super::receipt::Receipt;
use super::{edit, read};
use crate::host::adapter::Host;
use crate::{git, paths, store};

/// Where entries are kept.
#[derive(Debug, Clone, Copy)]
pub enum Level<'a> {
    /// In the project with this root.
    Project(&'a Path),
    /// In the user's own settings, for every project.
    User,
}

/// Changes that have not been made yet.
#[derive(Debug, Default)]
#[must_use]
pub struct Plan {
    steps: Vec<Step>,
}

/// What happened to one file.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    /// The file.
    pub path: PathBuf,
    /// What happened to it.
    pub effect: Effect,
    /// The host whose settings it holds.
    pub host: Option<&'static str>,
    /// Why that host will not load it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<&'static str>,
}

/// What can happen to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    Created,
    Updated,
    Removed,
    Unchanged,
}

#[derive(Debug)]
struct Step {
    change: Change,
    text: Option<String>,
    receipt: Receipt,
    /// The file is still rulehook's concern afterwards.
    stays: bool,
}

impl Plan {
    /// Makes the host's files hold the entries that the rules need. `strict` stays as it is unless given.
    pub fn sync(
        &mut self,
        host: &Host,
        level: Level,
        wanted: &Wanted,
        strict: Option<bool>,
    ) -> Result<(), Error> {
        for (scope, path) in level.files(&host.layout)? {
            let strict = strict
                .unwrap_or_else(|| read::lenient(&path).is_some_and(|it| entries::is_strict(host, &it)));
            self.edit(host, level, scope, path, &entries::expected(host, scope, wanted, strict))?;
        }
        Ok(())
    }

    /// Takes rulehook's entries out of the host's files. Files that do not mention it are not looked into.
    pub fn uninstall(&mut self, host: &Host, level: Level) -> Result<(), Error> {
        for (scope, path) in level.files(&host.layout)? {
            if files::read(&path)?.is_some_and(|text| text.contains("rulehook")) {
                self.edit(host, level, scope, path, &[])?;
            }
        }
        Ok(())
    }

    /// Writes a file that is all rulehook's, unless there is one already.
    pub fn create(&mut self, path: PathBuf, text: &str) {
        if path.symlink_metadata().is_err() {
            let receipt = Receipt { content: Some(store::key(text)), ..Receipt::begin(&path) };
            self.push(None, path, None, Some(text.to_owned()), receipt, true);
        }
    }

    /// Brings a generated file up to date, if there is one.
    pub fn refresh(&mut self, path: PathBuf, text: &str) -> Result<(), Error> {
        if let Some(before) = files::read(&path)?.filter(|before| before.lines().ne(text.lines())) {
            let mut receipt = Receipt::of(&path);
            receipt.content = receipt.content.map(|_| store::key(text));
            self.push(None, path, Some(&before), Some(text.to_owned()), receipt, true);
        }
        Ok(())
    }

    /// Removes a file that [`create`](Self::create) wrote, unless it has changed since. Tells whether it will.
    pub fn take_back(&mut self, path: PathBuf) -> bool {
        let receipt = Receipt::of(&path);
        let before =
            files::read(&path).ok().flatten().filter(|text| receipt.content == Some(store::key(text)));
        before.map(|before| self.push(None, path, Some(&before), None, receipt, false)).is_some()
    }

    /// Makes the changes.
    pub fn apply(self) -> Result<Vec<Change>, Error> {
        for Step { change, text, receipt, stays } in &self.steps {
            let path = &change.path;
            if change.effect == Effect::Unchanged {
                continue;
            }
            if *stays {
                receipt.keep(path);
            }
            match text {
                Some(text) => files::replace(path, text),
                None => files::remove(path, receipt.old_directory.as_deref()),
            }
            .map_err(|error| Error::io(path, &error))?;
            if !stays {
                Receipt::discard(path);
            }
        }
        Ok(self.steps.into_iter().map(|step| step.change).collect())
    }

    fn edit(
        &mut self,
        host: &Host,
        level: Level,
        scope: Scope,
        path: PathBuf,
        expected: &[(&str, Value)],
    ) -> Result<(), Error> {
        if self.steps.iter().any(|step| files::target(&step.change.path) == files::target(&path)) {
            return Ok(());
        }
        let before = files::read(&path)?;
        let installed = read::lenient(&path).is_some_and(|settings| read::is_installed(&settings));
        let mut receipt = if installed { Receipt::of(&path) } else { Receipt::begin(&path) };
        let after = edit::reconcile(&host.layout, before.as_deref(), expected, &mut receipt)
            .map_err(|cause| Error::malformed(&path, cause))?
            .or_else(|| path.is_symlink().then(|| "{}\n".to_owned()));
        if let (Level::Project(project), Scope::Personal) = (level, scope)
            && before.is_some() != after.is_some()
        {
            self.hide_from_git(project, &path, after.is_some())?;
        }
        self.push(Some(host), path, before.as_deref(), after, receipt, !expected.is_empty());
        Ok(())
    }

    /// Committed by accident, personal entries would refuse every call of a teammate without rulehook.
    fn hide_from_git(&mut self, project: &Path, file: &Path, hidden: bool) -> Result<(), Error> {
        let git_directory =
            git::main_checkout(project).map(|main| main.join(".git")).filter(|path| path.is_dir());
        let relative = git::worktree_root(project).and_then(|top| file.strip_prefix(top).ok());
        let (Some(git_directory), Some(relative)) = (git_directory, relative) else { return Ok(()) };
        let lines = format!(
            "# rulehook's personal hook entries\n/{}\n",
            paths::from_native(relative).replace('\\', "/")
        );
        let path = git_directory.join("info/exclude");
        let before = files::read(&path)?;
        let others = before.as_deref().unwrap_or_default().replacen(&lines, "", 1);
        let after = if hidden { lines + &others } else { others };
        if before.as_deref().unwrap_or_default() != after {
            let after = Some(after).filter(|text| !text.is_empty());
            self.push(None, path, before.as_deref(), after, Receipt::default(), false);
        }
        Ok(())
    }

    fn push(
        &mut self,
        host: Option<&Host>,
        path: PathBuf,
        before: Option<&str>,
        text: Option<String>,
        receipt: Receipt,
        stays: bool,
    ) {
        let effect = match (before, text.as_deref()) {
            (before, after) if before == after => Effect::Unchanged,
            (None, _) => Effect::Created,
            (_, None) => Effect::Removed,
            _ => Effect::Updated,
        };
        let warning =
            host.zip(text.as_deref()).filter(|_| stays).and_then(|(host, text)| obstacle(&host.layout, text));
        self.steps.push(Step {
            change: Change { path, effect, host: host.map(|host| host.name), warning },
            text,
            receipt,
            stays,
        });
    }
}

impl Level<'_> {
    /// Whether the host's files at this level hold entries of rulehook's.
    pub fn has_entries(self, host: &Host) -> bool {
        read::load(self.files(&host.layout).unwrap_or_default())
            .iter()
            .any(|file| read::is_installed(&file.json))
    }

    fn files(self, layout: &Layout) -> Result<Vec<(Scope, PathBuf)>, Error> {
        match self {
            Self::Project(project) => Ok(layout.project_files(project)),
            Self::User => layout.user_file().map(|file| vec![(Scope::User, file)]).ok_or_else(|| {
                Error::io(
                    &Path::new("~").join(layout.home),
                    &std::io::Error::other("there is no home directory"),
                )
            }),
        }
    }
}

/// A whole settings file with nothing but rulehook's entries, for an administrator to hand out.
pub fn printed(host: &Host, wanted: &Wanted, strict: bool) -> String {
    let expected = entries::expected(host, Scope::Project, wanted, strict);
    edit::reconcile(&host.layout, None, &expected, &mut Receipt::default()).ok().flatten().unwrap_or_default()
}

/// Fails if the file exists and its host could not load it.
pub fn check_syntax(layout: &Layout, path: &Path) -> Result<(), Error> {
    let text = files::read(path)?.unwrap_or_default();
    let parsed = Document::parse(&text, layout.comments).err();
    let cause = parsed.or_else(|| obstacle(layout, &text).map(str::to_owned));
    cause.map_or(Ok(()), |cause| Err(Error::malformed(path, cause)))
}

/// What keeps a host from loading a file that parses.
fn obstacle(layout: &Layout, text: &str) -> Option<&'static str> {
    let refused = !layout.byte_order_mark && text.starts_with('\u{feff}');
    refused.then_some("it starts with a byte order mark; save it as UTF-8 without one")
}
