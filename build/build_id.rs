//! Computes an id for each build, so that a binary never reads a cache that another build wrote.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// The id covers all the sources, since a narrower list would go stale whenever a cached type moves.
pub const INPUTS: [&str; 4] = ["Cargo.lock", "Cargo.toml", "rules", "src"];

pub fn hash_sources(package: &Path) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    for input in INPUTS {
        hash_tree(&package.join(input), &mut hasher)?;
    }
    Ok(hasher.finish())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    path.file_name().hash(hasher);
    if path.is_file() {
        fs::read(path)?.hash(hasher);
    } else if path.is_dir() {
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            hash_tree(&entry.path(), hasher)?;
        }
    }
    Ok(())
}
