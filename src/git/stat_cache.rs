//! Remembers the ids of files by their size and times, so that an untouched file is hashed once.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use git2::{ObjectFormat, Oid};
use serde::{Deserialize, Serialize};

use super::Result;
use super::version::identify;

/// Two writes this close together may leave the same times on a file.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// This replaces [`CLOCK_TICK`] on a file system that keeps only whole seconds.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatCache(BTreeMap<String, Entry>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    /// A hash of the size and times. `None` if the file could have changed without changing them.
    stat: Option<u64>,
    id: String,
    permissions: Option<u32>,
}

impl StatCache {
    /// The cached id of `path`, if the metadata `file` shows that the file is untouched.
    pub fn id(&self, path: &str, file: &Metadata, format: ObjectFormat) -> Option<Oid> {
        let entry = self.0.get(path).filter(|entry| entry.stat == Some(digest(file)))?;
        Oid::from_str_ext(&entry.id, format).ok()
    }

    /// The id of the file called `name`, which lies at `path`. The file is read only if it has been touched.
    pub fn identify(
        &self,
        name: &str,
        path: &Path,
        file: &Metadata,
        exact: bool,
        format: ObjectFormat,
    ) -> Result<Oid> {
        self.id(name, file, format).map_or_else(|| identify(path, file, exact, format), Ok)
    }

    /// The Unix permissions that `path` had, of which git keeps only one bit.
    pub fn permissions(&self, path: &str) -> Option<u32> {
        self.0.get(path)?.permissions
    }

    /// Caches a file's `id`. `read_after` is a time before the content was read, or `None` if it was not read now.
    pub fn insert(&mut self, path: String, file: &Metadata, id: Oid, read_after: Option<SystemTime>) {
        let is_racy = read_after.is_some_and(|read| may_have_changed_since(file, read));
        let permissions = super::version::permissions(file);
        self.0
            .insert(path, Entry { stat: (!is_racy).then(|| digest(file)), id: id.to_string(), permissions });
    }
}

pub fn may_have_changed_since(file: &Metadata, time: SystemTime) -> bool {
    let changed = change_time(file);
    let is_coarse = changed.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() == 0);
    changed + if is_coarse { COARSE_CLOCK_TICK } else { CLOCK_TICK } >= time
}

/// When `file` last changed. On Unix no program can set this time back.
pub fn change_time(file: &Metadata) -> SystemTime {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0).cast_unsigned(), file.ctime_nsec() as u32)
    }
    #[cfg(not(unix))]
    file.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

/// A hash of the size and times of `file`, which changes whenever the file does.
pub fn digest(file: &Metadata) -> u64 {
    let nanoseconds =
        |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    let fields = [file.len().into(), file.modified().map_or(0, nanoseconds), nanoseconds(change_time(file))];
    xxhash_rust::xxh3::xxh3_64(fields.map(u128::to_le_bytes).as_flattened())
}
