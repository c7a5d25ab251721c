//! Which projects may do more than deny and ask.
//!
//! None may, until a person does one of three things:
//!
//! - runs `rulehook trust`, or has `rulehook init` write the rules. That leaves a [`record`].
//! - opens the project in a host that can only have found rulehook in the project's own [`entries`].
//!   The host runs those only in a folder that the person trusts, and they could run anything.
//! - lists its directory in [`TRUSTED_VARIABLE`].

mod entries;
mod record;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use self::entries::is_hook_installed;
pub use self::record::{grant, grant_directory, is_granted, revoke};
use super::project_root;
use crate::git::{self, Repo};
use crate::host::{self, Host};
use crate::process::consent;
use crate::rules::{DIRECTORY, FILES, Layer, Scope};
use crate::store::dirs;

pub const UNTRUSTED_NOTE: &str =
    "These rules can only deny and ask until you read them and run `rulehook trust`.";
pub const NOT_INSTALLED_NOTE: &str =
    "No agent calls rulehook here yet. `rulehook init` adds the hook entries.";

/// This environment variable lists directories in which every project is trusted, for containers and CI.
const TRUSTED_VARIABLE: &str = "RULEHOOK_TRUSTED";

/// The projects that the user trusts, for one hook event or one command.
#[derive(Debug, Default, Clone)]
pub struct Trust {
    hosts: Vec<&'static Host>,
    /// The directories that the host was started on.
    starts: Vec<PathBuf>,
    is_in_session: bool,
    /// The projects whose own entries start the hook.
    opened: OnceLock<Vec<PathBuf>>,
}

impl Trust {
    pub fn in_session(host: &str, starts: Vec<PathBuf>) -> Self {
        Self { starts, is_in_session: true, ..Self::of_hosts(Some(host)) }
    }

    /// What a session of `host`, or of any host, would trust if it were started in the current directory.
    pub fn at_terminal(host: Option<&str>) -> Self {
        Self { starts: Vec::from_iter(std::env::current_dir()), ..Self::of_hosts(host) }
    }

    fn of_hosts(name: Option<&str>) -> Self {
        let hosts = name.and_then(host::named).map_or_else(|| host::all().collect(), |host| vec![host]);
        Self { hosts, ..Self::default() }
    }

    /// Whether `layer` may run commands, allow calls and weaken other rules.
    pub fn covers(&self, layer: &Layer) -> bool {
        let anchor = Path::new(&layer.anchor);
        if layer.scope != Scope::Project || is_listed(anchor) {
            return true;
        }
        match record::read(&layer.files[0]) {
            Some(record) if record.revoked => return false,
            Some(record) if record.is_for(layer) => return true,
            _ => {}
        }
        let is_opened = self.is_opened(anchor);
        // Save the trust. Git may later remove the hook entries along with the rules, as by a stash, and the session
        // must keep working.
        if is_opened
            && self.is_in_session
            && let Err(error) = grant(layer)
        {
            debug_log!("can't keep the trust record: {error}");
        }
        is_opened || self.is_own_project_without_hook(anchor)
    }

    /// Allows rulehook to run the programs that trusted repositories configure, such as git filters and toolchains.
    pub fn give_consent(self) {
        consent::give(move |directory| {
            let root = git::worktree_root(directory).unwrap_or_else(|| directory.to_owned());
            let record = record::read(&root.join(DIRECTORY).join(FILES[0]));
            is_listed(directory) || record.map_or_else(|| self.is_opened(directory), |record| !record.revoked)
        });
    }

    fn is_opened(&self, directory: &Path) -> bool {
        let opened = self.opened.get_or_init(|| {
            let of_host =
                |host| self.starts.iter().filter_map(move |start| entries::sole_project(host, start));
            self.hosts.iter().copied().flat_map(of_host).collect()
        });
        opened.iter().any(|project| belongs_to(directory, project))
    }

    /// Whether `anchor` is the project that a person runs a command in, on a machine with no user-level hook, as in CI.
    /// Its rules then count as trusted, as they would after `init`.
    fn is_own_project_without_hook(&self, anchor: &Path) -> bool {
        let is_own = |start: &PathBuf| belongs_to(anchor, start);
        !self.is_in_session
            && self.starts.iter().any(is_own)
            && !self.hosts.iter().any(|host| entries::exist_outside_projects(host))
    }
}

fn is_listed(directory: &Path) -> bool {
    let listed = dirs::paths_from_env(TRUSTED_VARIABLE);
    listed.iter().any(|trusted| resolve(directory).starts_with(resolve(trusted)))
}

/// Whether `directory` belongs to the same people as `project`. This is false for a clone inside the project, a
/// directory above it, and an ignored directory such as a downloaded package.
fn belongs_to(directory: &Path, project: &Path) -> bool {
    let (directory, project) = (resolve(directory), resolve(project));
    match [&directory, &project].map(|path| project_root(path).map(|root| resolve(root.as_ref()))) {
        [None, None] => directory.starts_with(&project),
        [Some(root), Some(project_root)] if git::is_same_repository(&root, &project_root) => {
            let Ok(inside) = directory.strip_prefix(&root) else { return false };
            directory == root || project.starts_with(&directory) || !is_ignored(&root, inside)
        }
        _ => false,
    }
}

fn is_ignored(root: &Path, inside: &Path) -> bool {
    let repo = Repo::discover(root).ok().flatten();
    repo.and_then(|repo| repo.is_ignored(inside).ok()).unwrap_or(true)
}

fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
