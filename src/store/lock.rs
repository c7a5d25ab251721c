//! Locks between processes, and state files that are changed under one.

use std::fs::{self, File, TryLockError};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::{open_to_append, write_atomically};

/// The extension of the lock file beside a state file.
pub const LOCK_EXTENSION: &str = "lock";

/// How long to wait for a lock that is only ever held briefly. After this time, the holder is taken to be stuck.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// An exclusive lock. It is released when dropped, or when its process exits.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Takes the lock on `path`. Returns `None` if another process still holds the lock at `deadline`.
    pub fn acquire(path: &Path, deadline: Instant) -> io::Result<Option<Self>> {
        let file = open_to_append(path)?;
        let mut pause = Duration::from_micros(200);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(None),
                Err(TryLockError::WouldBlock) => thread::sleep(pause),
            }
            pause = (pause * 2).min(Duration::from_millis(10));
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Unlock explicitly. Closing the file is not enough while a child process that is just starting still shares
        // its descriptor.
        let _ = self.0.unlock();
    }
}

/// The value in a JSON state file, with a lock that keeps other processes from changing the file.
#[derive(Debug)]
pub struct Locked<T> {
    value: T,
    path: PathBuf,
    _lock: Lock,
}

impl<T: Default + Serialize + DeserializeOwned> Locked<T> {
    /// Locks and reads `path`. A missing or damaged file gives the default.
    pub fn open(path: &Path) -> io::Result<Self> {
        // The lock is a file of its own, since saving replaces the state file.
        let lock_path = path.with_added_extension(LOCK_EXTENSION);
        let lock = Lock::acquire(&lock_path, Instant::now() + LOCK_TIMEOUT)?.ok_or_else(|| {
            io::Error::new(io::ErrorKind::TimedOut, format!("another process holds {}", lock_path.display()))
        })?;
        Ok(Self { value: peek(path), path: path.to_owned(), _lock: lock })
    }

    /// Writes the value back, if it changed.
    pub fn save(&self) -> io::Result<()> {
        let content = serde_json::to_vec(&self.value)?;
        if fs::read(&self.path).is_ok_and(|saved| saved == content) {
            return Ok(());
        }
        write_atomically(&self.path, &content)
    }
}

impl<T> Deref for Locked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Locked<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// The value that [`Locked`] last saved at `path`, read without taking the lock.
pub fn peek<T: Default + DeserializeOwned>(path: &Path) -> T {
    let Ok(content) = fs::read(path) else { return T::default() };
    serde_json::from_slice(&content).unwrap_or_else(|error| {
        debug_log!("{} is damaged: {error}", path.display());
        T::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_updates_are_all_kept() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("new/count.json");
        thread::scope(|scope| {
            for _ in 0..64 {
                scope.spawn(|| {
                    let mut count = Locked::<u32>::open(&path).unwrap();
                    *count += 1;
                    count.save().unwrap();
                });
            }
        });
        assert_eq!(peek::<u32>(&path), 64);
    }

    #[test]
    fn a_file_cut_short_reads_as_the_default() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("list.json");
        fs::write(&path, "[1, 2").unwrap();
        assert!(Locked::<Vec<u32>>::open(&path).unwrap().is_empty());
    }

    #[test]
    fn a_held_lock_is_refused_until_it_is_dropped() {
        let root = tempfile::tempdir().unwrap();
        let acquire = || Lock::acquire(&root.path().join("lock"), Instant::now()).unwrap();
        let held = acquire();
        assert!(held.is_some() && acquire().is_none());
        drop(held);
        assert!(acquire().is_some());
    }
}
