//! Where rulehook's own files live.
//!
//! The XDG variables are honoured on every platform, and macOS uses their defaults, as most
//! command-line tools there do.

use std::env;
use std::path::{Path, PathBuf};

pub fn home() -> Option<PathBuf> {
    let home = match env::var_os("HOME") {
        Some(home) if cfg!(unix) && !home.is_empty() => Some(home.into()),
        _ => home_of_account(),
    };
    home.filter(|home| home.is_absolute())
}

/// Reads the user's home from `/etc/passwd`. [`env::home_dir`] calls `getpwuid`, which can crash a static glibc.
#[cfg(target_os = "linux")]
fn home_of_account() -> Option<PathBuf> {
    let accounts = std::fs::read("/etc/passwd").ok()?;
    home_in_passwd(&String::from_utf8_lossy(&accounts), rustix::process::getuid().as_raw())
}

#[cfg(not(target_os = "linux"))]
#[expect(clippy::disallowed_methods, reason = "only Linux links glibc statically")]
fn home_of_account() -> Option<PathBuf> {
    env::home_dir()
}

#[cfg(target_os = "linux")]
fn home_in_passwd(accounts: &str, user_id: u32) -> Option<PathBuf> {
    accounts.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
        [_name, _password, id, _group, _comment, home, ..] if id.parse() == Ok(user_id) => Some(home.into()),
        _ => None,
    })
}

/// The directory of the user's own `rules.toml`.
pub fn config() -> Option<PathBuf> {
    locate("XDG_CONFIG_HOME", ".config/rulehook", "APPDATA", "rulehook")
}

/// The directories of an administrator's rules, strongest first.
///
/// The first is fixed, so the environment can add managed rules but never take any away.
pub fn system_config() -> Vec<PathBuf> {
    // Don't use `C:\ProgramData`. Any user can create a directory there, and so could pose as the administrator.
    let mut directories =
        vec![PathBuf::from(if cfg!(windows) { r"C:\Program Files\rulehook" } else { "/etc/rulehook" })];
    for base in paths_from_env("XDG_CONFIG_DIRS") {
        let directory = base.join("rulehook");
        if !directories.contains(&directory) && Some(&directory) != config().as_ref() {
            directories.push(directory);
        }
    }
    directories
}

/// The directory of what can't be rebuilt, such as the audit log.
pub fn state() -> Option<PathBuf> {
    locate("XDG_STATE_HOME", ".local/state/rulehook", "LOCALAPPDATA", r"rulehook\state")
}

/// The error for work that needs [`state`] where there is none.
pub fn no_state() -> std::io::Error {
    std::io::Error::other("there is no state directory")
}

/// The part of [`state`] whose files expire: see [`sweep`](super::sweep).
pub fn sessions() -> Option<PathBuf> {
    Some(state()?.join("sessions"))
}

/// The path of the receipt that records how to uninstall from the settings file `file`.
pub fn receipt(file: &Path) -> Option<PathBuf> {
    Some(state()?.join("installed").join(super::key(&file.to_string_lossy())))
}

/// The directory of what can be deleted at any time.
pub fn cache() -> Option<PathBuf> {
    locate("XDG_CACHE_HOME", ".cache/rulehook", "LOCALAPPDATA", r"rulehook\cache")
}

fn locate(xdg: &str, below_home: &str, windows: &str, below_windows: &str) -> Option<PathBuf> {
    match path_from_env(xdg) {
        Some(base) => Some(base.join("rulehook")),
        None if cfg!(windows) => Some(path_from_env(windows)?.join(below_windows)),
        None => Some(home()?.join(below_home)),
    }
}

/// The absolute path in `variable`. A relative one is ignored, as it would put state inside the current project.
fn path_from_env(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// The absolute paths in a list that is written like `PATH`.
pub fn paths_from_env(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn an_account_is_found_by_its_user_id_alone() {
        let accounts = "root:x:0:7:root:/root:/bin/sh\n\n+\ndev:x:7:0:A. Dev,,:/home/dev:/bin/sh\n";
        assert_eq!(home_in_passwd(accounts, 7), Some("/home/dev".into()));
        assert_eq!(home_in_passwd(accounts, 8), None);
    }
}
