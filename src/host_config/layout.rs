//! Where a host keeps its hook entries, and what they look like.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::CheckResult;
use super::command::COMMAND;
use super::host_settings::HostSettings;
use super::read::{STATUS_KEY, SettingsScope};
use crate::event::EventName;
use crate::host::Host;

/// A host's settings files.
#[derive(Debug)]
pub struct Layout {
    /// The host that the files belong to. Other hosts may load the same files too.
    pub host: &'static Host,
    /// The committed file, from the project's root.
    pub project: &'static str,
    /// The project's file for one person, which stays out of git.
    pub personal: Option<&'static str>,
    /// The file for all of a user's projects, from the host's home directory.
    pub user: &'static str,
    /// Paths whose presence shows that a project is worked on with this host.
    pub signs: &'static [&'static str],
    /// The directories in which the host keeps a user's sessions, from its own directory or from `~`.
    pub history: &'static [&'static str],
    /// The host starts hooks in a login shell, whose profile may replace `PATH`.
    pub login_shell: bool,
    /// Set for a host that loads a script in place of entries. It gives the script's text, and takes whether to fail
    /// closed.
    pub script: Option<fn(bool) -> String>,
    /// An event lists groups, each with `hooks` of its own, and not the entries themselves.
    pub grouped: bool,
    /// The file needs `"version": 1`.
    pub versioned: bool,
    /// The file may hold comments.
    pub comments: bool,
    /// The file may start with a byte order mark.
    pub byte_order_mark: bool,
    /// The host asks the user to approve each entry by its exact text. A needless change to an entry would cancel that
    /// approval.
    pub approves_text: bool,
    pub entry: fn(&EntrySpec) -> Value,
    /// The entry that tells a teammate without rulehook, at the start of a session.
    pub hint: Option<fn() -> Value>,
    /// What the user has to do or know once a project's entries are written.
    pub advice: &'static [&'static str],
    /// What the user has to do or know once entries are written to their own settings.
    pub user_advice: Option<&'static str>,
    /// The files that list a project's MCP servers, if the host's tool names are ambiguous without them.
    pub mcp_files: fn(&Path) -> Vec<PathBuf>,
    /// Looks for what keeps the host from running entries that are present.
    pub examine: fn(&HostSettings) -> Vec<CheckResult>,
}

/// One entry's contents, before a host's layout turns them into JSON.
#[derive(Debug)]
pub struct EntrySpec {
    pub wire: &'static str,
    pub event: EventName,
    pub timeout: Duration,
    /// The host is to refuse the call if the hook fails.
    pub fail_closed: bool,
    /// The entry is committed, and must not get in the way of a teammate without rulehook.
    pub lenient: bool,
    /// The entry is in the file that the whole team shares.
    pub committed: bool,
    /// What to show while the hook runs, on a host that can.
    pub status: Option<&'static str>,
}

impl EntrySpec {
    /// The entry in the form that Claude Code and Codex share.
    pub fn command_entry(&self) -> Value {
        let mut entry = json!({"type": "command", "command": COMMAND, "timeout": self.timeout.as_secs()});
        if let Some(status) = self.status {
            entry[STATUS_KEY] = status.into();
        }
        entry
    }
}

impl Layout {
    /// The two files that every host has, in strict JSON, and nothing else. Each host's layout says how it differs.
    pub const fn plain(host: &'static Host, project: &'static str, user: &'static str) -> Self {
        Self {
            host,
            project,
            user,
            signs: &[],
            history: &[],
            personal: None,
            login_shell: false,
            script: None,
            grouped: false,
            versioned: false,
            comments: false,
            byte_order_mark: false,
            approves_text: false,
            entry: EntrySpec::command_entry,
            hint: None,
            advice: &[],
            user_advice: None,
            mcp_files: |_| Vec::new(),
            examine: |_| Vec::new(),
        }
    }

    pub fn user_file(&self) -> Option<PathBuf> {
        Some(self.host.home_directory()?.join(self.user))
    }

    /// The files of one project.
    pub fn project_files(&self, project: &Path) -> Vec<(SettingsScope, PathBuf)> {
        let files = [(SettingsScope::Project, Some(self.project)), (SettingsScope::Personal, self.personal)];
        files.into_iter().filter_map(|(scope, file)| Some((scope, project.join(file?)))).collect()
    }

    /// The files that `host` loads in every project.
    pub fn global_files(&self, host: &Host) -> Vec<(SettingsScope, PathBuf)> {
        let mut files = Vec::from_iter(self.user_file().map(|file| (SettingsScope::User, file)));
        // Skip the paths of other platforms. They are relative paths here, so a repository could supply those files.
        for path in host.managed_settings.iter().map(Path::new).filter(|path| path.is_absolute()) {
            match path.read_dir() {
                Ok(listing) => {
                    files.extend(listing.flatten().map(|file| (SettingsScope::Machine, file.path())))
                }
                Err(_) => files.push((SettingsScope::Machine, path.to_owned())),
            }
        }
        files
    }
}
