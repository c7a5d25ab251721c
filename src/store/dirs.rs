//! Where rulehook's own files live. Nothing here touches the disk.
//!
//! The XDG variables are honoured on every platform, and macOS uses their defaults, as most
//! command-line tools there do.

use std::env;
use std::path::PathBuf;

/// The user's home directory.
pub fn home() -> Option<PathBuf> {
    env::home_dir().filter(|home| home.is_absolute())
}

/// The directory of the user's own `rules.toml`.
pub fn config() -> Option<PathBuf> {
    locate("XDG_CONFIG_HOME", ".config/rulehook", ("APPDATA", "rulehook"))
}

/// The directory of what can't be rebuilt, such as the audit log.
pub fn state() -> Option<PathBuf> {
    locate("XDG_STATE_HOME", ".local/state/rulehook", ("LOCALAPPDATA", r"rulehook\state"))
}

/// The part of [`state`] whose files expire: see [`sweep`](super::sweep).
pub fn sessions() -> Option<PathBuf> {
    Some(state()?.join("sessions"))
}

/// The directory of what can be deleted at any time.
pub fn cache() -> Option<PathBuf> {
    locate("XDG_CACHE_HOME", ".cache/rulehook", ("LOCALAPPDATA", r"rulehook\cache"))
}

fn locate(xdg: &str, below_home: &str, (windows, below_windows): (&str, &str)) -> Option<PathBuf> {
    match named_by(xdg) {
        Some(base) => Some(base.join("rulehook")),
        None if cfg!(windows) => Some(named_by(windows)?.join(below_windows)),
        None => Some(home()?.join(below_home)),
    }
}

/// A relative value is ignored: it would put state inside whatever project the hook runs in.
fn named_by(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
