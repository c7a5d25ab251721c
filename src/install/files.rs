//! Reads and replaces files that belong to the user.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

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
        // Give a new file the usual permissions, which the umask then narrows.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut temporary = builder.prefix(".rulehook-").tempfile_in(directory)?;
    temporary.write_all(text.as_bytes())?;
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Under `sudo`, this keeps the file from becoming root's. For other users it may fail, which is harmless.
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
