//! Reads and replaces files that belong to the user.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::text::printable;

/// A file that could not be brought up to date. It is as it was.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{} is left as it was: {cause}", printable(&path.to_string_lossy()))]
pub struct Error {
    path: PathBuf,
    pub(super) cause: String,
    #[help]
    help: Option<&'static str>,
}

impl Error {
    pub(super) fn malformed(path: &Path, cause: String) -> Self {
        let help = Some("The agent can't load it either. Correct it, then run this command again.");
        Self { path: path.to_owned(), cause: printable(&cause).into_owned(), help }
    }

    pub(super) fn io(path: &Path, error: &io::Error) -> Self {
        Self { path: path.to_owned(), cause: error.to_string(), help: None }
    }
}

/// The file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io(path, &error)),
        Err(_) if path.is_symlink() => Err(Error::io(path, &io::Error::other("it links to a missing file"))),
        Err(_) => Ok(None),
    }
}

/// The file that a write to `path` would change.
pub fn target(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Replaces the file atomically, since hosts reload settings as they change. A link stays a link.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let target = target(path);
    let directory = target.parent().unwrap_or(&target);
    let old = fs::metadata(&target).ok();
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    fs::create_dir_all(directory)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if old.is_none() {
        // As for any new file, the umask decides.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut temporary = builder.prefix(".rulehook-").tempfile_in(directory)?;
    temporary.write_all(text.as_bytes())?;
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // This matters under `sudo`, where it succeeds.
            let _ = fchown(temporary.as_file(), Some(old.uid()), Some(old.gid()));
        }
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(&target)?;
    Ok(())
}

/// Removes the file, and the directories below `old_directory` that this leaves empty.
pub fn remove(path: &Path, old_directory: Option<&Path>) -> io::Result<()> {
    fs::remove_file(path)?;
    let made = path.ancestors().skip(1).take_while(|directory| Some(*directory) != old_directory);
    for directory in made.take(if old_directory.is_some() { usize::MAX } else { 1 }) {
        if fs::remove_dir(directory).is_err() {
            break;
        }
    }
    Ok(())
}
