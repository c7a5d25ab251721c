//! Removes what sessions that ended long ago left behind.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use walkdir::WalkDir;

use super::lock::{LOCK_EXTENSION, Lock};
use super::{dirs, write_atomically};

const DAY: Duration = Duration::from_hours(24);
const MAX_AGE: Duration = DAY.saturating_mul(30);

/// Deletes abandoned scratch directories. At most once a day, it also deletes expired session and
/// cache files and calls `daily_cleanup`.
pub fn sweep(daily_cleanup: impl FnOnce()) {
    super::scratch::remove_abandoned();
    let Some(stamp) = dirs::state().map(|state| state.join("swept")) else { return };
    let now = SystemTime::now();
    if !changed_since(&stamp, now - DAY) && write_atomically(&stamp, b"").is_ok() {
        for directory in [dirs::sessions(), dirs::cache()].into_iter().flatten() {
            remove_older(&directory, now - MAX_AGE);
        }
        daily_cleanup();
    }
}

fn remove_older(directory: &Path, cutoff: SystemTime) {
    for entry in WalkDir::new(directory).min_depth(1).contents_first(true).into_iter().flatten() {
        let path = entry.path();
        if changed_since(path, cutoff) {
            continue;
        }
        // Ignore failures, so that a directory that is not empty, or a file that can't be removed, simply stays.
        if entry.file_type().is_dir() {
            let _ = fs::remove_dir(path);
        } else if !is_lock_in_use(path, cutoff) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Whether `path` is a lock file that is held or guards a recent file. A lock's own age says nothing about its use.
fn is_lock_in_use(path: &Path, cutoff: SystemTime) -> bool {
    path.extension().is_some_and(|extension| extension == LOCK_EXTENSION)
        && (changed_since(&path.with_extension(""), cutoff)
            || !matches!(Lock::acquire(path, Instant::now()), Ok(Some(_))))
}

fn changed_since(path: &Path, cutoff: SystemTime) -> bool {
    fs::symlink_metadata(path).and_then(|file| file.modified()).is_ok_and(|changed| changed > cutoff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_old_and_unused_goes() {
        let root = tempfile::tempdir().unwrap();
        let cutoff = SystemTime::now() - MAX_AGE;
        for name in ["old.json", "old.json.lock", "live.json.lock", "held.lock"] {
            fs::File::create(root.path().join(name)).unwrap().set_modified(cutoff - DAY).unwrap();
        }
        fs::write(root.path().join("live.json"), "").unwrap();
        let _held = Lock::acquire(&root.path().join("held.lock"), Instant::now()).unwrap();

        remove_older(root.path(), cutoff);

        let mut left: Vec<_> =
            fs::read_dir(root.path()).unwrap().map(|file| file.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(left, ["held.lock", "live.json", "live.json.lock"]);
    }
}
