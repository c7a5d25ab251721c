//! Opens a repository as the `git` program would, where libgit2 alone would refuse it or read other settings.

use std::env;
use std::fmt::Write;
use std::path::Path;
use std::sync::Once;

use bstr::ByteSlice;
use git2::{Config, ErrorCode, Repository, RepositoryOpenFlags};

use super::{Result, if_found};
use crate::process::Job;

/// Repository extensions that libgit2 does not know, and that change nothing for a reader.
const HARMLESS_EXTENSIONS: &[&str] = &["partialclone", "noop-v1", "compatobjectformat"];

/// Variables that change git's configuration, and that libgit2 does not read.
const CONFIG_VARIABLES: &[&str] = &[
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_PARAMETERS",
];

/// The repository around `directory`.
pub fn around(directory: &Path) -> Result<Option<Repository>> {
    // `Repository::discover` would forget the `.git` file that leads to a separate git directory.
    open(directory, RepositoryOpenFlags::CROSS_FS)
}

/// The repository whose working tree has its top at `root`.
pub fn at(root: &Path) -> Result<Option<Repository>> {
    open(root, RepositoryOpenFlags::NO_SEARCH)
}

fn open(directory: &Path, flags: RepositoryOpenFlags) -> Result<Option<Repository>> {
    allow_harmless_extensions();
    let no_ceiling: [&Path; 0] = [];
    let opened = match Repository::open_ext(directory, flags, no_ceiling) {
        Err(error) if error.code() == ErrorCode::Owner => open_if_git_trusts(directory).ok_or(error),
        other => other,
    };
    let Some(repository) = if_found(opened)? else { return Ok(None) };
    // Without the `git` program, libgit2's reading of the configuration is the best there is.
    if needs_git_for_config(&repository)?
        && let Some(config) = config_from_git(&repository)
    {
        repository.set_config(&config)?;
    }
    Ok(Some(repository))
}

#[expect(unsafe_code, reason = "libgit2 keeps its list of extensions in a global")]
fn allow_harmless_extensions() {
    static ONCE: Once = Once::new();
    // SAFETY: Only opening a repository reads the list, and every opening waits for this call.
    // If it fails, a repository with one of these extensions is refused by name.
    ONCE.call_once(|| _ = unsafe { git2::opts::set_extensions(HARMLESS_EXTENSIONS) });
}

/// Opens another user's repository if git accepts it. Git may see a `safe.directory` setting that libgit2 does not.
fn open_if_git_trusts(directory: &Path) -> Option<Repository> {
    let job = Job::program("git").cwd(directory).args(["rev-parse", "--absolute-git-dir", "--show-toplevel"]);
    let answer = job.read().ok()?;
    let mut lines = answer.lines().map(ByteSlice::to_path_lossy);
    let (git_directory, root) = (lines.next()?, lines.next()?);
    // If `GIT_DIR` is inherited, git's answer is about that repository and not this one.
    if env::var_os("GIT_DIR").is_some() {
        return None;
    }
    let mut repository = Repository::open_bare(git_directory).ok()?;
    repository.set_workdir(&root, false).ok()?;
    Some(repository)
}

fn needs_git_for_config(repository: &Repository) -> Result<bool> {
    if CONFIG_VARIABLES.iter().any(|name| env::var_os(name).is_some()) {
        return Ok(true);
    }
    let mut has_unknown_condition = false;
    repository.config()?.entries(None)?.for_each(|entry| {
        has_unknown_condition |= entry.name_bytes().starts_with(b"includeif.hasconfig:");
    })?;
    Ok(has_unknown_condition)
}

/// All of git's settings for `repository`, with includes followed.
fn config_from_git(repository: &Repository) -> Option<Config> {
    let job = Job::program("git").env("GIT_DIR", repository.path()).args(["config", "--list", "--null"]);
    let listing = job.read().ok()?;
    let mut text = String::new();
    for entry in listing.to_str_lossy().split_terminator('\0') {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        let (group, name) = key.rsplit_once('.')?;
        let header = match group.split_once('.') {
            Some((section, subsection)) => format!("{section} {}", quote(subsection)),
            None => group.to_owned(),
        };
        writeln!(text, "[{header}]\n{name} = {}", quote(value)).ok()?;
    }
    Config::create_from_str(&text).ok()
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
