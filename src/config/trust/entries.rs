//! Finds out whether a host can only have started the hook from a project's own settings.
//!
//! Unlike `install`, which recognises only its own entries, this module counts any hook that names rulehook, however it
//! was edited, in any file that the host loads.

use std::fs;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde_json::Value;

use crate::config::{contains_home, project_root};
use crate::git;
use crate::host::{self, Host};
use crate::paths::AbsPath;
use crate::store::dirs;

const NAME: &str = "rulehook";

/// The files, and directories of files, in which one host's hooks are set.
struct HookFiles {
    host: &'static str,
    /// The paths inside a project, relative to the project's root.
    project: &'static [&'static str],
    /// The paths outside projects, absolute or relative to the host's home. Managed settings are checked too.
    outside: &'static [&'static str],
    /// The other hosts that also load these files.
    borrowers: &'static [&'static str],
}

const HOOK_FILES: &[HookFiles] = &[
    HookFiles {
        host: "claude",
        project: &[".claude/settings.json", ".claude/settings.local.json"],
        outside: &["settings.json"],
        borrowers: &["copilot", "cursor", "vscode"],
    },
    HookFiles {
        host: "codex",
        project: &[".codex/hooks.json", ".codex/config.toml"],
        outside: &["hooks.json", "config.toml", "/etc/codex/requirements.toml"],
        borrowers: &[],
    },
    HookFiles {
        host: "copilot",
        project: &[".github/hooks", ".github/copilot/settings.json", ".github/copilot/settings.local.json"],
        outside: &["hooks", "settings.json"],
        borrowers: &["vscode"],
    },
    HookFiles { host: "cursor", project: &[".cursor/hooks.json"], outside: &["hooks.json"], borrowers: &[] },
    HookFiles {
        host: "gemini",
        project: &[".gemini/settings.json"],
        outside: &["settings.json"],
        borrowers: &[],
    },
    HookFiles {
        host: "opencode",
        project: &[".opencode/plugin", ".opencode/plugins"],
        outside: &["plugin", "plugins"],
        borrowers: &[],
    },
];

/// The project around `start` whose settings have hook entries for `host`. `None` if entries elsewhere could also have
/// started the hook.
pub fn sole_project(host: &Host, start: &Path) -> Option<PathBuf> {
    project_around(host, start).filter(|_| !exist_outside_projects(host))
}

/// Whether any host would start the hook in `directory`.
pub fn is_hook_installed(directory: &Path) -> bool {
    host::all().any(|host| project_around(host, directory).is_some() || exist_outside_projects(host))
}

fn project_around(host: &Host, start: &Path) -> Option<PathBuf> {
    let has_entries = |project: &PathBuf| {
        loaded_by(host).flat_map(|files| files.project).any(|file| starts_hook(&project.join(file)))
    };
    let top = project_root(start).map(|top| top.to_native());
    let candidates = start.ancestors().take_while(|directory| match &top {
        Some(top) => directory.starts_with(top),
        None => AbsPath::from_native(directory).is_some_and(|directory| !contains_home(&directory)),
    });
    // A linked worktree lacks the personal settings, which a host takes from the main checkout.
    let main = top.as_deref().and_then(git::main_checkout);
    candidates.map(Path::to_owned).chain(main).find(has_entries)
}

/// Whether `host` starts the hook in every project, a stranger's clone included.
pub fn exist_outside_projects(host: &Host) -> bool {
    loaded_by(host).any(|files| {
        let owner = host::named(files.host);
        let home = owner.and_then(Host::home_directory).unwrap_or_default();
        let names = files.outside.iter().chain(owner.into_iter().flat_map(|owner| owner.managed_settings));
        let mut paths = names.map(|file| home.join(file)).filter(|path| path.is_absolute());
        paths.any(|path| starts_hook(&path) || was_installed_into(&path))
    })
}

/// The settings files that `host` loads. For a host with no files of its own, assume that it loads those of every other
/// host.
fn loaded_by(host: &Host) -> impl Iterator<Item = &'static HookFiles> {
    let loads = |files: &&HookFiles| files.host == host.name || files.borrowers.contains(&host.name);
    let is_known = HOOK_FILES.iter().any(|files| loads(&files));
    HOOK_FILES.iter().filter(move |files| !is_known || loads(files))
}

/// Whether `init --user` wrote entries to `path`. They still count if the user has since changed them to call a wrapper
/// script.
fn was_installed_into(path: &Path) -> bool {
    files_at(path).iter().any(|file| dirs::receipt(file).is_some_and(|receipt| receipt.exists()))
}

fn starts_hook(path: &Path) -> bool {
    files_at(path).iter().any(|file| {
        let text = String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned();
        let text = text.trim_start_matches('\u{feff}');
        // Settings may also name rulehook in permission rules, so only their hooks count. In a plugin's source, any
        // mention does.
        text.contains(NAME) && parse(file, text).is_none_or(|settings| settings_start_hook(&settings))
    })
}

/// The plain files at or in `path`. Devices are skipped, since a repository could link to an endless one.
fn files_at(path: &Path) -> Vec<PathBuf> {
    let mut files = match path.read_dir() {
        Ok(listing) => listing.flatten().map(|file| file.path()).collect(),
        Err(_) => vec![path.to_owned()],
    };
    files.retain(|file| file.is_file());
    files
}

fn parse(file: &Path, text: &str) -> Option<Value> {
    match file.extension()?.to_str()? {
        "toml" => toml::from_str(text).ok(),
        _ => jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).ok(),
    }
}

fn settings_start_hook(settings: &Value) -> bool {
    let mut plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
    names_rulehook(&settings["hooks"]) || plugins.any(|(name, is_on)| name.contains(NAME) && *is_on != false)
}

fn names_rulehook(value: &Value) -> bool {
    match value {
        // Ignore the name `.rulehook` in a path. A script that is merely stored in that directory is not rulehook's own
        // hook.
        Value::String(text) => text.replace(".rulehook", "").contains(NAME),
        Value::Array(items) => items.iter().any(names_rulehook),
        Value::Object(members) => members.values().any(names_rulehook),
        _ => false,
    }
}
