//! Private files and directories, made on first use.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

/// A short name for `text` that is safe in any file system.
pub fn key(text: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

/// Replaces the file at `path`, so that a reader sees either all of the old content or all of the new.
///
/// Nothing is synced: a power cut may lose the file, and readers treat a damaged one as absent.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut temporary = with_parent(path, || NamedTempFile::new_in(parent(path)))?;
    temporary.write_all(content)?;
    replace(temporary.into_temp_path(), path)
}

/// Like [`write_atomically`], for a file that rulehook can do without. A failure goes to the debug log.
pub fn write_or_log(path: &Path, content: &[u8]) {
    if let Err(error) = write_atomically(path, content) {
        debug_log!("can't write {}: {error}", path.display());
    }
}

/// Renames `temporary` to `path`. Unlike `TempPath::persist`, this works on Windows while a hook has `path` open.
fn replace(temporary: TempPath, path: &Path) -> io::Result<()> {
    let temporary = temporary.keep()?;
    fs::rename(&temporary, path).inspect_err(|_| _ = fs::remove_file(&temporary))
}

/// Copies `source` to `path` atomically, and keeps the copy only if `is_intact` accepts it.
///
/// The two files share their blocks if the file system can clone files.
pub fn copy_atomically(source: &Path, path: &Path, is_intact: impl Fn(&Path) -> bool) -> io::Result<()> {
    let temporary = with_parent(path, || NamedTempFile::new_in(parent(path)))?.into_temp_path();
    let private = fs::metadata(&temporary)?.permissions();
    // macOS clones a file only if the destination does not exist.
    fs::remove_file(&temporary)?;
    fs::copy(source, &temporary)?;
    fs::set_permissions(&temporary, private)?;
    if is_intact(&temporary) {
        replace(temporary, path)?;
    }
    Ok(())
}

/// Adds `value` to a file of JSON lines, in one write. A line that was cut short does not spoil the next.
pub fn append_line(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    let mut line = b"\n".to_vec();
    serde_json::to_writer(&mut line, value)?;
    open_to_append(path)?.write_all(&line)
}

/// Opens `path` for appending, and creates it if need be.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    // Ask for read access too, since Windows can't lock a handle that may only append.
    options.read(true).append(true).create(true);
    #[cfg(unix)]
    options.mode(0o600);
    with_parent(path, || options.open(path))
}

/// Runs `create`, and makes the parent directory only if it is missing. This usually saves a system call.
fn with_parent<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let mut directories = DirBuilder::new();
            #[cfg(unix)]
            directories.mode(0o700);
            directories.recursive(true).create(parent(path))?;
            create()
        }
        other => other,
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_makes_its_directories_and_leaves_one_file() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("a/b/file");
        write_atomically(&path, b"old").unwrap();
        write_atomically(&path, b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(parent(&path)).unwrap().count(), 1);
    }

    #[test]
    fn a_failed_write_leaves_no_temporary_file() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("taken")).unwrap();
        assert!(write_atomically(&root.path().join("taken"), b"new").is_err());
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn everything_made_is_private() {
        use std::os::unix::fs::PermissionsExt;
        let root = tempfile::tempdir().unwrap();
        write_atomically(&root.path().join("a/written"), b"").unwrap();
        open_to_append(&root.path().join("b/appended")).unwrap();
        for name in ["a", "a/written", "b", "b/appended"] {
            let mode = fs::metadata(root.path().join(name)).unwrap().permissions().mode();
            assert_eq!(mode & 0o077, 0, "{name}");
        }
    }
}
