//! Reads files and directories. A missing path gives an empty result, and a failing disk gives an error.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind, Read};

use crate::engine::{DirEntry, Fact, FactError, FileKind};

const MAX_SCRIPT_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub struct Disk {
    cache: Option<RefCell<Cache>>,
}

#[derive(Default)]
struct Cache {
    kinds: HashMap<String, Fact<Option<FileKind>>>,
    listings: HashMap<(String, usize), Fact<Vec<DirEntry>>>,
}

impl Disk {
    pub fn cached() -> Self {
        Self { cache: Some(RefCell::default()) }
    }

    pub fn kind(&self, path: &str) -> Fact<Option<FileKind>> {
        let read = || empty_if_absent(path, fs::metadata(path).map(|found| Some(kind_of(found.file_type()))));
        let Some(cache) = &self.cache else { return read() };
        cache.borrow_mut().kinds.entry(path.to_owned()).or_insert_with(read).clone()
    }

    pub fn entries(&self, directory: &str, limit: usize) -> Fact<Vec<DirEntry>> {
        let read = || empty_if_absent(directory, list(directory, limit));
        let Some(cache) = &self.cache else { return read() };
        cache.borrow_mut().listings.entry((directory.to_owned(), limit)).or_insert_with(read).clone()
    }
}

/// `None` for a file that is large, is not text or can't be read.
pub fn read_script(path: &str) -> Option<String> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_SCRIPT_BYTES)?;
    let text = fs::read_to_string(path).ok().filter(|text| !text.contains('\0'))?;
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn start_of_file(path: &str, limit: usize) -> Fact<Option<Vec<u8>>> {
    let read = || {
        // Opening a named pipe would wait for a writer.
        if !fs::metadata(path)?.is_file() {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    };
    empty_if_absent(path, read())
}

fn list(directory: &str, limit: usize) -> io::Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)?.take(limit) {
        let entry = entry?;
        // If an entry was removed meanwhile, still list the other entries.
        let kind = entry.file_type().map_or(FileKind::File, kind_of);
        entries.push(DirEntry { name: entry.file_name().to_string_lossy().into_owned(), kind });
    }
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(entries)
}

fn kind_of(file_type: fs::FileType) -> FileKind {
    if file_type.is_dir() { FileKind::Directory } else { FileKind::File }
}

/// Treats a missing path as empty. A forbidden path or a loop of links counts as missing, since the agent can't use it.
fn empty_if_absent<T: Default>(path: &str, result: io::Result<T>) -> Fact<T> {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound, PermissionDenied};
    result.or_else(|error| match error.kind() {
        NotFound | NotADirectory | InvalidFilename | InvalidInput | PermissionDenied => Ok(T::default()),
        #[cfg(unix)]
        _ if error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error()) => Ok(T::default()),
        _ => Err(FactError::new(path, error)),
    })
}
