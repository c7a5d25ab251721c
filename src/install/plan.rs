//! Plans all the changes to files before making any, so that one bad file stops the whole command.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::receipt::Receipt;
use super::{edit, files};
use crate::host::Host;
use crate::host_config::entries::{self, Requirements};
use crate::host_config::file::{self, Error};
use crate::host_config::read::SettingsScope;
use crate::host_config::{InstallLevel, layout, read};
use crate::{git, paths, store};

/// Changes that have not been made yet.
#[derive(Debug, Default)]
#[must_use]
pub struct FilePlan {
    steps: Vec<PlannedWrite>,
}

/// What happened to one file.
#[derive(Debug, Clone, Serialize)]
pub struct FileChange {
    pub path: PathBuf,
    pub effect: FileEffect,
    /// The host whose settings are in the file.
    pub host: Option<&'static str>,
    /// Why the host will refuse to load the file, if it will.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FileEffect {
    Created,
    Updated,
    Removed,
    Unchanged,
}

#[derive(Debug)]
struct PlannedWrite {
    change: FileChange,
    text: Option<String>,
    receipt: ReceiptUpdate,
}

#[derive(Debug)]
enum ReceiptUpdate {
    /// Save the receipt, since the file still holds something of rulehook's after the write.
    Keep(Receipt),
    Discard(Receipt),
}

impl FilePlan {
    /// Makes the host's files hold the entries that the rules need. Without `strict`, each file keeps its strictness.
    pub fn sync(
        &mut self,
        host: &Host,
        level: InstallLevel,
        requirements: &Requirements,
        strict: Option<bool>,
    ) -> Result<(), Error> {
        for (scope, path) in level.files(layout(host))? {
            let strict = strict.unwrap_or_else(|| level.is_strict(host, &path));
            if let Some(script) = layout(host).script {
                self.write_script(host, path, Some(script(strict || scope != SettingsScope::Project)))?;
            } else {
                self.edit(host, level, scope, path, &entries::expected(host, scope, requirements, strict))?;
            }
        }
        Ok(())
    }

    /// Takes rulehook's entries out of the host's files. Files that do not mention rulehook are not parsed.
    pub fn uninstall(&mut self, host: &Host, level: InstallLevel) -> Result<(), Error> {
        for (scope, path) in level.files(layout(host))? {
            let text = file::read(&path)?.unwrap_or_default();
            if read::is_own_script(&text) {
                self.write_script(host, path, None)?;
            } else if layout(host).script.is_none() && text.contains("rulehook") {
                self.edit(host, level, scope, path, &[])?;
            }
        }
        Ok(())
    }

    /// Creates a file that belongs wholly to rulehook, unless the file exists already.
    pub fn create(&mut self, path: PathBuf, text: &str) {
        if path.symlink_metadata().is_err() {
            let receipt = Receipt { content: Some(store::key(text)), ..Receipt::begin(&path) };
            self.push(None, path, None, Some(text.to_owned()), ReceiptUpdate::Keep(receipt));
        }
    }

    /// Brings a generated file up to date, if there is one.
    pub fn refresh(&mut self, path: PathBuf, text: &str) -> Result<(), Error> {
        // Never write through a link, since a clone could point it at any of the user's files.
        if path.is_symlink() {
            return Ok(());
        }
        if let Some(before) = file::read(&path)?.filter(|before| before.lines().ne(text.lines())) {
            let mut receipt = Receipt::of(&path);
            receipt.content = receipt.content.map(|_| store::key(text));
            self.push(None, path, Some(&before), Some(text.to_owned()), ReceiptUpdate::Keep(receipt));
        }
        Ok(())
    }

    /// Plans to remove a file that [`create`](Self::create) wrote. Returns false if it is missing or was edited.
    pub fn remove_if_unedited(&mut self, path: PathBuf) -> bool {
        let receipt = Receipt::of(&path);
        let before =
            file::read(&path).ok().flatten().filter(|text| receipt.content == Some(store::key(text)));
        let Some(before) = before else { return false };
        self.push(None, path, Some(&before), None, ReceiptUpdate::Discard(receipt));
        true
    }

    pub fn apply(self) -> Result<Vec<FileChange>, Error> {
        for PlannedWrite { change, text, receipt } in &self.steps {
            let path = &change.path;
            if change.effect == FileEffect::Unchanged {
                continue;
            }
            let old_directory = match receipt {
                ReceiptUpdate::Keep(receipt) => {
                    receipt.save(path);
                    None
                }
                ReceiptUpdate::Discard(receipt) => receipt.old_directory.as_deref(),
            };
            match text {
                Some(text) => files::replace(path, text),
                None => files::remove(path, old_directory),
            }
            .map_err(|error| Error::io(path, &error))?;
            if let ReceiptUpdate::Discard(_) = receipt {
                Receipt::discard(path);
            }
        }
        Ok(self.steps.into_iter().map(|step| step.change).collect())
    }

    /// Writes the script that stands in for a host's entries, or removes it.
    fn write_script(&mut self, host: &Host, path: PathBuf, text: Option<String>) -> Result<(), Error> {
        let before = file::read(&path)?;
        if before.as_deref().is_some_and(|text| !read::is_own_script(text)) {
            return Err(Error::io(&path, &std::io::Error::other("rulehook did not write it; rename it")));
        }
        let receipt = if before.is_some() { Receipt::of(&path) } else { Receipt::begin(&path) };
        let receipt =
            if text.is_some() { ReceiptUpdate::Keep(receipt) } else { ReceiptUpdate::Discard(receipt) };
        // Compare line by line, since a checkout may have changed the line endings.
        let is_current = before.iter().flat_map(|it| it.lines()).eq(text.iter().flat_map(|it| it.lines()));
        let after = if is_current { before.clone() } else { text };
        self.push(Some(host), path, before.as_deref(), after, receipt);
        Ok(())
    }

    fn edit(
        &mut self,
        host: &Host,
        level: InstallLevel,
        scope: SettingsScope,
        path: PathBuf,
        expected: &[(&str, Value)],
    ) -> Result<(), Error> {
        if self.steps.iter().any(|step| files::target(&step.change.path) == files::target(&path)) {
            return Ok(());
        }
        let before = file::read(&path)?;
        let installed = read::has_entries(&path);
        let mut receipt = if installed { Receipt::of(&path) } else { Receipt::begin(&path) };
        let after = edit::reconcile(layout(host), before.as_deref(), expected, &mut receipt)
            .map_err(|cause| Error::malformed(&path, cause))?
            .or_else(|| path.is_symlink().then(|| "{}\n".to_owned()));
        if let (InstallLevel::Project(project), SettingsScope::Personal) = (level, scope)
            && before.is_some() != after.is_some()
        {
            // Hide personal entries from git. If committed, they would block any teammate who lacks rulehook.
            self.hide_from_git(project, &path, "hook entries", after.is_some())?;
        }
        let receipt =
            if expected.is_empty() { ReceiptUpdate::Discard(receipt) } else { ReceiptUpdate::Keep(receipt) };
        self.push(Some(host), path, before.as_deref(), after, receipt);
        Ok(())
    }

    /// Adds `file` to `.git/info/exclude`, or takes it out. `what` describes the file in a comment there.
    pub fn hide_from_git(
        &mut self,
        project: &Path,
        file: &Path,
        what: &str,
        hidden: bool,
    ) -> Result<(), Error> {
        let git_directory =
            git::main_checkout(project).map(|main| main.join(".git")).filter(|path| path.is_dir());
        let relative = git::worktree_root(project).and_then(|top| file.strip_prefix(top).ok());
        let (Some(git_directory), Some(relative)) = (git_directory, relative) else { return Ok(()) };
        let lines =
            format!("# rulehook's personal {what}\n/{}\n", paths::from_native(relative).replace('\\', "/"));
        let path = git_directory.join("info/exclude");
        let before = file::read(&path)?;
        let text = before.as_deref().unwrap_or_default();
        if text.contains(&lines) != hidden {
            let after = if hidden { lines + text } else { text.replacen(&lines, "", 1) };
            let after = Some(after).filter(|text| !text.is_empty());
            self.push(None, path, before.as_deref(), after, ReceiptUpdate::Discard(Receipt::default()));
        }
        Ok(())
    }

    fn push(
        &mut self,
        host: Option<&Host>,
        path: PathBuf,
        before: Option<&str>,
        text: Option<String>,
        receipt: ReceiptUpdate,
    ) {
        let effect = match (before, text.as_deref()) {
            (before, after) if before == after => FileEffect::Unchanged,
            (None, _) => FileEffect::Created,
            (_, None) => FileEffect::Removed,
            _ => FileEffect::Updated,
        };
        let warning = match (host, &text, &receipt) {
            (Some(host), Some(text), ReceiptUpdate::Keep(_)) => file::load_error(layout(host), text),
            _ => None,
        };
        self.steps.push(PlannedWrite {
            change: FileChange { path, effect, host: host.map(|host| host.name), warning },
            text,
            receipt,
        });
    }
}

/// A whole settings file with nothing but rulehook's entries, for an administrator to hand out.
pub fn printed(host: &Host, requirements: &Requirements, strict: bool) -> String {
    if let Some(script) = layout(host).script {
        return script(strict);
    }
    let expected = entries::expected(host, SettingsScope::Project, requirements, strict);
    edit::reconcile(layout(host), None, &expected, &mut Receipt::default()).ok().flatten().unwrap_or_default()
}
