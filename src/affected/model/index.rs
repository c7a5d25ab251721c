//! Remembers what was parsed out of each file, so that only changed files are parsed again.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::tree::{FileId, Tree};
use crate::git;
use crate::store::cache_file;

/// Larger files are not parsed.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Files whose brackets nest deeper than this are not parsed. Within this limit and the size limit, no parser overflows
/// a stack of [`STACK`] bytes.
const MAX_BRACKET_DEPTH: usize = 2_000;
const STACK: usize = 512 << 20;
const MAX_THREADS: usize = 8;

/// A file younger than this could change again without its timestamps showing it.
const SETTLING: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    path: u64,
    /// A hash of the file's timestamps. `None` if the file was written so recently that they may not show a further
    /// change.
    stamp: Option<u64>,
    content: u64,
    facts: Option<T>,
}

/// Runs `work` where it can parse in parallel, on stacks that deeply nested source can't overflow.
pub fn with_parsers<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    match rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK).build() {
        Ok(pool) => pool.install(work),
        Err(_) => work(),
    }
}

/// Whether `text` is within the limits for parsing.
pub fn is_parsable(text: &str) -> bool {
    let mut depth = 0_usize;
    text.len() as u64 <= MAX_FILE_BYTES
        && text.bytes().all(|byte| {
            depth += usize::from(matches!(byte, b'(' | b'[' | b'{'));
            depth = depth.saturating_sub(usize::from(matches!(byte, b')' | b']' | b'}')));
            depth <= MAX_BRACKET_DEPTH
        })
}

/// The result of `parse` on each file's path and text, from the cache if the file is unchanged. A file that is missing
/// or past a limit gives `None`.
pub fn facts<T: Serialize + DeserializeOwned + Send>(
    tree: &Tree,
    name: &str,
    files: &[FileId],
    parse: impl Fn(&str, &str) -> Option<T> + Sync,
) -> Vec<Option<T>> {
    let stamp_all =
        || files.par_iter().map(|file| fs::metadata(tree.locate(tree.path(*file))).ok()).collect();
    let (stored, found): (Vec<Entry<T>>, Vec<_>) = rayon::join(|| load(tree, name), stamp_all);
    let mut stored: HashMap<u64, Entry<T>> = stored.into_iter().map(|entry| (entry.path, entry)).collect();
    let known: Vec<_> = files.iter().map(|file| stored.remove(&hash(tree.path(*file)))).collect();

    let settled = SystemTime::now() - SETTLING;
    let refresh = |((file, metadata), known): ((&FileId, Option<Metadata>), Option<Entry<T>>)| {
        let path = tree.path(*file);
        let metadata = metadata.filter(|metadata| metadata.len() <= MAX_FILE_BYTES);
        let is_settled = |metadata: &&Metadata| metadata.modified().is_ok_and(|time| time < settled);
        let stamp = metadata.as_ref().filter(is_settled).map(git::stat_digest);
        let known = match known {
            Some(entry) if stamp.is_some() && entry.stamp == stamp => return (entry, false),
            other => other,
        };
        let text = metadata.and_then(|_| tree.read(path));
        let content = text.as_deref().map_or(0, hash);
        match known.filter(|entry| entry.content == content) {
            Some(entry) if entry.stamp == stamp => (entry, false),
            Some(entry) => (Entry { stamp, ..entry }, true),
            None => {
                let facts = text.filter(|text| is_parsable(text)).and_then(|text| parse(path, &text));
                (Entry { path: hash(path), stamp, content, facts }, true)
            }
        }
    };
    let (entries, renewed): (Vec<_>, Vec<_>) = files.par_iter().zip(found).zip(known).map(refresh).unzip();
    if renewed.contains(&true) {
        save(tree, name, &entries);
    }
    entries.into_iter().map(|entry| entry.facts).collect()
}

/// The value that this build of rulehook saved under `name`, or else the default.
pub fn load<T: DeserializeOwned + Default>(tree: &Tree, name: &str) -> T {
    tree.cache().and_then(|cache| cache_file::load(&cache.join(name))).unwrap_or_default()
}

/// Saves `value` under `name`. A cache that can't be written only costs time.
pub fn save(tree: &Tree, name: &str, value: &impl Serialize) {
    if let Some(cache) = tree.cache() {
        cache_file::save(&cache.join(name), value);
    }
}

pub fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

/// A hash of `value`. It may differ between builds of rulehook, so it suits only caches.
pub fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// A number that changes when the file at `place` does.
pub fn stamp_of(place: &Path) -> Option<u64> {
    fs::metadata(place).ok().as_ref().map(git::stat_digest)
}
