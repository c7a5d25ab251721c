//! Cache files: a checksum, then the content.
//!
//! The checksum is seeded with the build, so a damaged file and one that another build wrote both
//! read as missing. A cache only saves time, so a failure to write one is logged and ignored.

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The version, and a hash of all the sources of this build.
pub const BUILD_ID: &str = env!("RULEHOOK_BUILD");

/// Windows reads the file instead of mapping it, since a mapped file can't be replaced there.
#[cfg(windows)]
type FileBytes = Vec<u8>;
#[cfg(not(windows))]
type FileBytes = memmap2::Mmap;

/// The verified content of a cache file.
pub struct Content(FileBytes);

impl AsRef<[u8]> for Content {
    fn as_ref(&self) -> &[u8] {
        &self.0[size_of::<u64>()..]
    }
}

pub fn read(path: &Path) -> Option<Content> {
    read_versioned(path, BUILD_ID)
}

fn read_versioned(path: &Path, version: &str) -> Option<Content> {
    #[cfg(windows)]
    let bytes = fs::read(path).ok()?;
    // SAFETY: cache files are replaced by renaming, so the mapped one never changes.
    #[cfg(not(windows))]
    #[expect(unsafe_code, reason = "copying a large rule index would cost more than the rest of a call")]
    let bytes = unsafe { memmap2::Mmap::map(&fs::File::open(path).ok()?) }.ok()?;

    let (stored, content) = bytes.split_first_chunk()?;
    (*stored == checksum(version, content)).then(|| Content(bytes))
}

pub fn write(path: &Path, content: &[u8]) {
    write_versioned(path, BUILD_ID, content);
}

fn write_versioned(path: &Path, version: &str, content: &[u8]) {
    super::write_or_log(path, &[&checksum(version, content)[..], content].concat());
}

/// The value that [`save`] put at `path`.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    load_versioned(path, BUILD_ID)
}

/// Like [`load`], for a file that outlives the build because its format has a `version` of its own.
pub fn load_versioned<T: DeserializeOwned>(path: &Path, version: &str) -> Option<T> {
    postcard::from_bytes(read_versioned(path, version)?.as_ref()).ok()
}

pub fn save(path: &Path, value: &impl Serialize) {
    save_versioned(path, BUILD_ID, value);
}

pub fn save_versioned(path: &Path, version: &str, value: &impl Serialize) {
    match postcard::to_stdvec(value) {
        Ok(content) => write_versioned(path, version, &content),
        Err(error) => debug_log!("can't encode the cache {}: {error}", path.display()),
    }
}

fn checksum(build_id: &str, content: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(content, xxh3_64(build_id.as_bytes())).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_file_from_this_build_is_read() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("cache");
        save(&path, &"text");
        assert_eq!(load::<String>(&path).unwrap(), "text");

        let intact = fs::read(&path).unwrap();
        let from_another_build = [&checksum("other", &intact[8..])[..], &intact[8..]].concat();
        for bytes in [&from_another_build[..], &intact[..intact.len() - 1], &[]] {
            fs::write(&path, bytes).unwrap();
            assert!(read(&path).is_none());
        }
    }
}
