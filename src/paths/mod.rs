//! Paths as text, spelled one way on every platform: forward slashes, and `c:/…` for a drive.
//!
//! Nothing here touches the disk, so Windows paths are handled, and tested, anywhere.

pub mod generated;
mod typed;
mod windows;

use std::path::Path;

pub use typed::{AbsPath, RepoPath};

use crate::text::UNKNOWN;

/// The prefixes that may come before a drive letter: those for long paths and devices, and the slash of a file URL.
const DRIVE_PREFIXES: [&str; 5] = [r"\\?\", r"\\.\", "//?/", "//./", "/"];

/// Whether `path` starts with a drive, as in `c:/`.
pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// Whether `path` starts at a root.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || has_drive(path)
}

/// Whether `path` is on a Windows network share, as in `//server/share`.
fn is_unc(path: &str) -> bool {
    cfg!(windows) && path.starts_with("//")
}

/// Converts a path from a host or the system to the standard spelling.
pub fn standard(path: &str) -> String {
    let bare = DRIVE_PREFIXES.iter().find_map(|prefix| path.strip_prefix(prefix));
    match [Some(path), bare].into_iter().flatten().find(|path| has_drive(path)) {
        Some(path) => {
            let mut path = path.replace('\\', "/");
            path[..1].make_ascii_lowercase();
            path
        }
        None if path.starts_with(r"\\") || is_unc(path) => {
            path.replacen(r"\\?\UNC", r"\", 1).replace('\\', "/")
        }
        None => path.to_owned(),
    }
}

/// The spelling of a standard `path` for other programs. On Windows, some need an upper-case drive or backslashes.
pub fn to_native(path: &str) -> String {
    let mut path = path.to_owned();
    if has_drive(&path) {
        path[..1].make_ascii_uppercase();
    }
    path.replace('/', std::path::MAIN_SEPARATOR_STR)
}

/// The standard spelling of one of this machine's paths.
pub fn from_native(path: &Path) -> String {
    standard(&path.to_string_lossy())
}

/// Resolves `path` against `directory`.
///
/// `..` is kept, since only the disk knows where it leads after a symlink. A path with an unknown
/// start may be absolute, and stays as it is.
pub fn join(directory: &str, path: &str) -> String {
    let mut path = standard(path);
    if has_drive(directory) || is_unc(directory) {
        path = windows::respell(directory, &path);
    }
    if is_absolute(&path) || path.starts_with(UNKNOWN) {
        return path;
    }
    format!("{}/{path}", directory.trim_end_matches('/'))
}

/// The components of `path`, with `.` and `..` resolved lexically. A drive is the first component.
pub fn components(path: &str) -> Vec<&str> {
    let floor = usize::from(has_drive(path));
    let mut names: Vec<&str> = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            // Unknown text may hold any number of components, so `..` can't remove it.
            ".." if names.last().is_some_and(|last| last.contains(UNKNOWN)) => {}
            ".." => names.truncate(names.len().saturating_sub(1).max(floor)),
            _ => names.push(name),
        }
    }
    names
}

/// An absolute `path` without `.`, `..`, doubled or trailing slashes.
pub fn tidy(path: &str) -> String {
    let names = components(path).join("/");
    if is_unc(path) {
        format!("//{names}")
    } else if path.starts_with('/') {
        format!("/{names}")
    } else if has_drive(path) && names.len() == 2 {
        names + "/"
    } else {
        names
    }
}

/// The part of a tidy `path` below `directory`; empty for the directory itself.
pub fn below<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    let directory = directory.trim_end_matches('/');
    let (start, rest) = path.split_at_checked(directory.len())?;
    let same = start == directory || (has_drive(directory) && start.eq_ignore_ascii_case(directory));
    match rest {
        _ if !same => None,
        "" => Some(""),
        _ => rest.strip_prefix('/'),
    }
}

/// Expands `~` and `~/…` to `home`. Any other path, such as `~backup`, stays as it is.
pub fn expand_tilde(path: &str, home: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => format!("{home}{rest}"),
        _ => path.to_owned(),
    }
}

/// Like [`expand_tilde`], but also expands `~user`, as a shell does. Other users' homes are assumed to
/// lie beside `home`.
pub fn expand_user_tilde(path: &str, home: &str) -> String {
    let Some(rest) = path.strip_prefix('~') else { return path.to_owned() };
    let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let is_user_name = user.starts_with(|first: char| !first.is_ascii_digit())
        && user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if user == file_name(home) {
        format!("{home}{rest}")
    } else if user == "root" {
        format!("/root{rest}")
    } else if is_user_name {
        let homes = home.rsplit_once('/').map_or("", |(homes, _)| homes);
        format!("{}/{user}{rest}", if homes.is_empty() { "/home" } else { homes })
    } else {
        expand_tilde(path, home)
    }
}

/// Whether `path` is a device that can be read or written without touching a file.
pub fn is_stream_device(path: &str) -> bool {
    matches!(path, "/dev/null" | "/dev/stdin" | "/dev/stdout" | "/dev/stderr" | "/dev/tty")
}

/// The last name in `path`.
pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_paths_land_where_the_system_would_put_them() {
        for (directory, path, expected) in [
            ("/srv/app", "src/../lib", "/srv/app/lib"),
            ("/srv/app", "/etc", "/etc"),
            ("/", "../..", "/"),
            ("/srv", r"a\b", r"/srv/a\b"),
            ("c:/app", r"src\main.rs", "c:/app/src/main.rs"),
            ("c:/app", r"..\..", "c:/"),
            ("c:/app", r"D:\data", "d:/data"),
            ("c:/app", "/c/Users/dev", "c:/Users/dev"),
            ("c:/app", "/cygdrive/d/data", "d:/data"),
            ("c:/app", r"\data\a", "c:/data/a"),
            ("c:/app", r"C:gen\a", "c:/app/gen/a"),
            ("c:/app", r"D:gen\a", "d:/gen/a"),
            ("c:/app", r"gen.\a ", "c:/app/gen/a"),
            ("c:/app", ".env::$DATA", "c:/app/.env"),
            ("c:/app", "//?/C:/app/.env:copy", "c:/app/.env"),
            ("c:/app", "*.", "c:/app/*"),
            ("/srv", "a:b.", "/srv/a:b."),
            ("/srv", "\0/build", "\0/build"),
        ] {
            assert_eq!(tidy(&join(directory, path)), expected, "{path} in {directory}");
        }
    }

    #[test]
    fn only_a_shell_reads_a_name_after_a_tilde_as_a_user() {
        for (path, for_a_tool, for_a_shell) in [
            ("~", "/home/dev", "/home/dev"),
            ("~/x", "/home/dev/x", "/home/dev/x"),
            ("~dev/x", "~dev/x", "/home/dev/x"),
            ("~bob/x", "~bob/x", "/home/bob/x"),
            ("~root", "~root", "/root"),
            ("~$a.docx", "~$a.docx", "~$a.docx"),
            ("a/~", "a/~", "a/~"),
        ] {
            assert_eq!(expand_tilde(path, "/home/dev"), for_a_tool);
            assert_eq!(expand_user_tilde(path, "/home/dev"), for_a_shell);
        }
    }

    #[test]
    fn below_compares_whole_names_and_ignores_case_on_drives() {
        assert_eq!(below("/srv/app/a", "/srv/app"), Some("a"));
        assert_eq!(below("/srv/application", "/srv/app"), None);
        assert_eq!(below("/srv/App/a", "/srv/app"), None);
        assert_eq!(below("c:/App/a", "c:/app"), Some("a"));
        assert_eq!(below("/etc", "/"), Some("etc"));
    }

    #[test]
    fn only_windows_paths_are_respelled() {
        assert_eq!(standard(r"C:\Users\dev"), "c:/Users/dev");
        assert_eq!(standard("/c:/Users/dev"), "c:/Users/dev");
        assert_eq!(standard(r"/srv/a\b"), r"/srv/a\b");
    }

    #[test]
    fn tidying_removes_dots_and_spare_slashes() {
        assert_eq!(tidy("/srv//app/../logs/"), "/srv/logs");
    }
}
