//! Appends records, and retires the current file when it is full.

use std::fs;
use std::io::{self, Seek, Write};
use std::time::Instant;

use super::{Log, Record, next_number};
use crate::store::Lock;
use crate::store::files::open_to_append;

/// How many full files are kept beside the current one.
const RETIRED_FILES: usize = 3;

impl Log {
    /// Masks the secrets in `record`, cuts its long texts, and appends it to the log.
    pub fn append(&self, mut record: Record) -> io::Result<()> {
        record.redact();
        let mut line = Vec::with_capacity(1 << 10);
        serde_json::to_writer(&mut line, &record)?;
        line.push(b'\n');

        let mut file = open_to_append(&self.current())?;
        // The system keeps a single write from mixing with those of other hooks, so a short write is not continued.
        if file.write(&line)? < line.len() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        if file.stream_position()? >= self.file_size { self.rotate() } else { Ok(()) }
    }

    /// Renames the full log file. A hook that already has it open goes on writing to the renamed file, so no record is
    /// lost.
    fn rotate(&self) -> io::Result<()> {
        let Some(_lock) = Lock::acquire(&self.directory.join("audit.lock"), Instant::now())? else {
            return Ok(());
        };
        if !fs::metadata(self.current()).is_ok_and(|file| file.len() >= self.file_size) {
            return Ok(());
        }
        let numbers = self.retired_numbers()?;
        fs::rename(self.current(), self.retired(next_number(&numbers)))?;
        numbers.iter().rev().skip(RETIRED_FILES - 1).try_for_each(|old| fs::remove_file(self.retired(*old)))
    }
}
