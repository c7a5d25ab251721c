//! The contents of one of our own files, without the cost of copying them.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

/// Bytes that never change, in memory or mapped from a file.
#[derive(Debug, Clone)]
pub enum Bytes {
    #[doc(hidden)]
    Owned(Vec<u8>),
    #[doc(hidden)]
    Mapped(Arc<memmap2::Mmap>),
}

impl Bytes {
    /// The contents of a file that only [`write_atomically`](super::write_atomically) writes.
    #[expect(unsafe_code, reason = "reading a large index would cost more than all the rest of a call")]
    pub fn of_file(path: &Path) -> io::Result<Self> {
        // Windows can't replace a file while it is mapped.
        if cfg!(windows) {
            return fs::read(path).map(Self::Owned);
        }
        // SAFETY: such a file is replaced by renaming, so the one that is mapped never changes.
        Ok(Self::Mapped(Arc::new(unsafe { memmap2::Mmap::map(&fs::File::open(path)?) }?)))
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::Owned(Vec::new())
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Owned(bytes)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}
