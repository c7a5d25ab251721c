//! Hashes of what test results depend on besides the repository's own files.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::ignored::{self, IgnoredKind};
use crate::affected::model::discovery::Discovery;
use crate::affected::model::index::{hash_of, stamp_of};
use crate::affected::model::installed::{self, children};
use crate::affected::model::runner::Suite;
use crate::affected::model::tree::Tree;

/// Prefixes of the variables that describe the terminal, the shell or the agent. They are not hashed, since they differ
/// between a hook and a command. The programs that `PATH` finds are hashed in place of `PATH` itself.
const UNRELATED_VARIABLES: &[&str] = &[
    "_",
    "AI_AGENT",
    "CLAUDE",
    "CODEX_",
    "COLOR",
    "COLUMNS",
    "COPILOT_",
    "COREPACK_ENABLE_AUTO_PIN",
    "CURSOR_",
    "GEMINI_CLI",
    "GIT_EDITOR",
    "GIT_PAGER",
    "LINES",
    "NoDefaultCurrentDirectoryInExePath",
    "OLDPWD",
    "OTEL_",
    "PAGER",
    "PATH",
    "PWD",
    "RULEHOOK_",
    "SHELL",
    "SHLVL",
    "SSH_",
    "TERM",
    "TMUX",
    "VSCODE_",
];

const TOOLCHAIN_PROGRAMS: &[&str] =
    &["bun", "cargo", "dotnet", "go", "java", "node", "php", "python3", "ruby"];

/// Past this many entries in one ignored directory, the rest are not looked at.
const MAX_STAMPED_ENTRIES: usize = 10_000;

/// A hash of the environment variables. The variables in `named` are included even if they look unrelated.
pub fn variables(named: &[String]) -> u64 {
    let counts = |name: &str| {
        named.iter().any(|named| named == name) || !UNRELATED_VARIABLES.iter().any(|it| name.starts_with(it))
    };
    hash_of(env::vars_os().filter(|(name, _)| counts(&name.to_string_lossy())).collect::<BTreeMap<_, _>>())
}

/// A hash of the variables that `suite` runs with, and of the installation of its runner.
pub fn environment_key(discovery: &Discovery<'_>, suite: &Suite) -> u64 {
    let program = discovery.launcher(suite).unwrap_or_default().program;
    hash_of((program.as_deref().map(installation), variables(&discovery.settings.env)))
}

/// A hash of how `suite` is started: its command, its runner's installation and the variables.
pub fn command_key(discovery: &Discovery<'_>, suite: &Suite) -> u64 {
    let launcher = discovery.launcher(suite).unwrap_or_default();
    hash_of((launcher.text, environment_key(discovery, suite), format!("{:?}", discovery.settings)))
}

/// A hash of everything that the results of `suite` depend on, besides the repository's own files.
pub fn conditions_key(discovery: &Discovery<'_>, suite: &Suite) -> u64 {
    hash_of((command_key(discovery, suite), files(discovery.tree)))
}

/// A hash of the packages that `suite` runs with. Returns `None` if the packages can't be found, or if the suite has a
/// configured command, which may install others.
pub fn packages_key(discovery: &Discovery<'_>, suite: &Suite) -> Option<u64> {
    match discovery.configured_command(suite) {
        Some(_) => None,
        None => suite.runner.installed_packages(&discovery.tree.locate(&suite.directory)),
    }
}

/// A hash that identifies the program that starts a runner, and the Python packages installed beside it.
pub fn installation(program: &Path) -> u64 {
    hash_of((stamp_of(program), installed::python_prefix(program).and_then(installed::python_environment)))
}

/// A hash that identifies the toolchains, the installed packages and the ignored files of `tree`.
pub fn files(tree: &Tree) -> u64 {
    let programs = TOOLCHAIN_PROGRAMS.iter().filter_map(|name| which::which(name).ok());
    let mut stamps: Vec<_> = programs.chain(rust_compilers()).map(|program| stamp_of(&program)).collect();
    let mut inputs = Vec::new();
    for entry in ignored::entries(tree) {
        let place = tree.locate(&entry.path);
        match entry.kind {
            IgnoredKind::NodeModules => stamps.push(installed::node_modules(&place)),
            IgnoredKind::VirtualEnvironment => stamps.push(installed::python_environment(&place)),
            IgnoredKind::Input => {
                let walk = WalkDir::new(place).sort_by_file_name().into_iter();
                let walk = walk.filter_entry(|entry| !ignored::is_disposable(entry.path())).flatten();
                let files = walk.take(MAX_STAMPED_ENTRIES).filter(|entry| !entry.file_type().is_dir());
                inputs.extend(files.map(|file| (stamp_of(file.path()), file.into_path())));
            }
        }
    }
    hash_of((stamps, inputs))
}

/// The paths that change when rustup updates a toolchain. The `cargo` on the `PATH` is a proxy, and does not change.
fn rust_compilers() -> Vec<PathBuf> {
    let home = env::var_os("RUSTUP_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(crate::store::dirs::home()?.join(".rustup")));
    let Some(home) = home else { return Vec::new() };
    let toolchains = children(&home.join("toolchains")).into_iter().map(|toolchain| toolchain.join("bin"));
    toolchains.chain([home.join("settings.toml")]).collect()
}
