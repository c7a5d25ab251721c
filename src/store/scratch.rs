//! Directories that last for one piece of work, and are removed later if their process is killed.

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io};

use super::dirs;
use super::lock::{LOCK_EXTENSION, Lock};

/// The file in a scratch directory that names its counterpart in the system's temporary directory.
const POINTER: &str = "moved-to";

/// An empty private directory in the cache. It is removed when dropped.
#[derive(Debug)]
pub struct ScratchDirectory {
    path: PathBuf,
    /// Tells [`remove_abandoned`] that the directory is in use.
    _lock: Lock,
}

impl ScratchDirectory {
    /// Creates the directory called `name`. The same name gives the same path, so compilers can reuse their work.
    pub fn create(name: &str, deadline: Instant) -> io::Result<Self> {
        let path = parent().ok_or_else(|| io::Error::other("there is no cache directory"))?.join(name);
        let lock = Lock::acquire(&path.with_added_extension(LOCK_EXTENSION), deadline)?
            .ok_or_else(|| io::Error::other(format!("another process is using {}", path.display())))?;
        if path.exists() {
            remove_with_counterpart(&path)?;
        }
        fs::create_dir(&path)?;
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates a private directory outside the cache, which is removed along with this one.
    pub fn counterpart(&self) -> io::Result<PathBuf> {
        let counterpart = tempfile::Builder::new().prefix("rulehook-").tempdir()?;
        #[cfg(unix)]
        fs::set_permissions(counterpart.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        fs::write(
            self.path.join(POINTER),
            counterpart.path().to_str().ok_or(io::ErrorKind::InvalidFilename)?,
        )?;
        Ok(counterpart.keep())
    }
}

impl Drop for ScratchDirectory {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// Removes the directories whose process was killed. They may hold copies of a project's secrets.
pub fn remove_abandoned() {
    let Some(Ok(entries)) = parent().map(fs::read_dir) else { return };
    for path in entries.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()) {
        if let Ok(Some(_lock)) = Lock::acquire(&path.with_added_extension(LOCK_EXTENSION), Instant::now()) {
            remove(&path);
        }
    }
}

/// Removes `directory`. A failure is only logged, since the next session's sweep tries again.
fn remove(directory: &Path) {
    if let Err(error) = remove_with_counterpart(directory) {
        debug_log!("can't remove {}: {error}", directory.display());
    }
}

fn remove_with_counterpart(directory: &Path) -> io::Result<()> {
    if let Some(counterpart) =
        fs::read_to_string(directory.join(POINTER)).ok().filter(|it| Path::new(it).exists())
    {
        fs::remove_dir_all(counterpart)?;
    }
    fs::remove_dir_all(directory)
}

fn parent() -> Option<PathBuf> {
    Some(dirs::cache()?.join("scratch"))
}
