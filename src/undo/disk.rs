//! Puts files and directories in place.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::Path;

use walkdir::WalkDir;

use crate::checkpoint::Directories;
use crate::git::{self, Content, FileState};
use crate::paths::AbsPath;

/// The name never changes, so that the next undo removes the file that a killed undo left behind.
const TEMPORARY_NAME: &str = ".rulehook-undo.tmp";

/// Replaces whatever file is at `path`, in one step.
pub fn write(path: &AbsPath, file: &FileState, content: &Content) -> io::Result<()> {
    let path = path.to_native();
    if path.ancestors().skip(1).any(Path::is_symlink) {
        return Err(io::Error::other("a link has taken the place of its directory"));
    }
    let temporary = path.with_file_name(TEMPORARY_NAME);
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let _ = fs::remove_file(&temporary);
    let written = create(&temporary, file, content).and_then(|()| {
        remove_empty_directories(&path);
        fs::rename(&temporary, &path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    written
}

fn create(path: &Path, file: &FileState, content: &Content) -> io::Result<()> {
    if file.is_link() {
        return create_link(path, content.read()?);
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        file.permissions.unwrap_or(if file.is_executable() { 0o777 } else { 0o666 }),
    );
    let mut created = options.write(true).create_new(true).open(path)?;
    content.write_to(&mut created)?;
    // Recorded permissions are restored exactly, whatever the umask is.
    #[cfg(unix)]
    if let Some(bits) = file.permissions {
        created.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(bits))?;
    }
    Ok(())
}

#[cfg(unix)]
fn create_link(path: &Path, target: Vec<u8>) -> io::Result<()> {
    std::os::unix::fs::symlink(
        <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(target),
        path,
    )
}

#[cfg(windows)]
fn create_link(path: &Path, target: Vec<u8>) -> io::Result<()> {
    let target = String::from_utf8(target).map_err(io::Error::other)?;
    if path.with_file_name(&target).is_dir() {
        std::os::windows::fs::symlink_dir(target, path)
    } else {
        std::os::windows::fs::symlink_file(target, path)
    }
}

/// Removes the directory at `path`, if it holds nothing but directories.
fn remove_empty_directories(path: &Path) {
    let entries = WalkDir::new(path).follow_root_links(false).contents_first(true).into_iter().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_dir()) {
        let _ = fs::remove_dir(entry.path());
    }
}

/// Removes the project's directories that the undo left empty, and recreates the ones that were empty before. Failures
/// are ignored, since an empty directory holds no work.
pub fn restore_directories<'a>(
    root: &AbsPath,
    removed: impl Iterator<Item = &'a AbsPath>,
    directories: &Directories,
) {
    let wanted: Vec<_> = directories.empty_before.iter().map(|directory| root.join(directory)).collect();
    let parents = removed.filter(|file| file.relative_to(root).is_some()).map(|file| file.join(".."));
    for mut directory in parents.chain(directories.empty_after.iter().map(|directory| root.join(directory))) {
        while directory != *root
            && !wanted.contains(&directory)
            && git::inspect(&directory).is_some()
            && fs::remove_dir(directory.to_native()).is_ok()
        {
            directory = directory.join("..");
        }
    }
    for directory in wanted.iter().map(AbsPath::to_native).filter(|it| !it.ancestors().any(Path::is_symlink))
    {
        let _ = fs::create_dir_all(directory);
    }
}
