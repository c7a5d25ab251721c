//! Keeps the records of all working trees on the machine within the limits on age and total size.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use walkdir::WalkDir;

use super::{CALLS, DIRECTORY, OBJECTS, RecordState, SessionEdits, TreeRecord, now};
use crate::git::{Objects, TreeState};
use crate::paths::AbsPath;
use crate::store::{self, Locked};

const MAX_BASELINE_BYTES: u64 = 4 << 20;
/// A session that has made no scan for this long is forgotten, and so is a call.
const MAX_SESSION_AGE: Duration = Duration::from_hours(14 * 24);

/// Removes what is too old, and then the oldest of the rest until it all fits in `max_bytes`.
pub fn prune(max_bytes: u64) {
    if let Some(state) = store::dirs::state() {
        prune_directory(&state.join(DIRECTORY), max_bytes);
    }
}

/// Anything that can't be removed now is tried again at the next pruning.
fn prune_directory(directory: &Path, max_bytes: u64) {
    let mut trees: Vec<_> =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path()).collect();
    // The time of the `calls` directory shows a tree's last use, since calls update that time and pruning does not.
    let last_used = |tree: &Path| if tree.join(CALLS).exists() { tree.join(CALLS) } else { tree.to_owned() };
    trees.sort_by_cached_key(|tree| std::cmp::Reverse(age(&last_used(tree))));
    let record = |tree: &Path| TreeRecord { root: AbsPath::root(), directory: Some(tree.to_owned()) };

    let mut cutoff = 0;
    loop {
        let mut times = Vec::new();
        for tree in trees.iter().filter(|tree| tree.exists()) {
            let Ok((state, kept)) = record(tree).drop_steps_before(cutoff) else { continue };
            if state.sessions.is_empty() && kept.is_empty() && record(tree).all_calls_files().next().is_none()
            {
                let _ = fs::remove_dir_all(tree);
            }
            times.extend(kept);
        }
        if size(directory) <= max_bytes {
            return;
        }
        times.sort_unstable();
        // Each round drops the oldest third of the steps. The newest step is kept for now, since
        // the next loop may free enough.
        match times.get(times.len() / 3).filter(|_| times.first() != times.last()) {
            Some(time) => cutoff = (*time).max(times[0] + 1),
            None => break,
        }
    }
    // Remove the journals and stored contents, least recently used first. A record's state still says who changed what.
    for tree in trees.iter().filter(|tree| tree.exists()) {
        let _ = record(tree).forget();
        if size(directory) <= max_bytes {
            return;
        }
    }
}

impl TreeRecord {
    /// Drops expired sessions, the steps that are expired or older than `cutoff`, and the contents that nothing else
    /// needs. Returns the state, still locked, and the times of the remaining steps.
    fn drop_steps_before(&self, cutoff: i64) -> io::Result<(Locked<RecordState>, Vec<i64>)> {
        let ago = |age: Duration| now() - age.as_millis() as i64;
        let mut state = self.lock()?;
        state.sessions.retain(|_, session_edits| session_edits.last_seen >= ago(MAX_SESSION_AGE));
        state.created.retain(|path, _| path.to_native().exists());
        state.bytes_since_pruning = 0;
        let steps = self.trim_journal(cutoff.max(ago(state.keep())))?;
        state.oldest_step = steps.first().map(|step| step.time);
        let calls: Vec<_> = self.batches("", "").into_iter().flat_map(|batch| batch.calls).collect();
        let saved = calls.iter().flat_map(|call| call.saved.values()).flat_map(|saved| &saved.file);
        // Large files are not kept for a baseline. They are usually data, and would crowd out newer steps.
        let is_small = |version: &&str| {
            self.objects().content(version).is_some_and(|it| it.size() <= MAX_BASELINE_BYTES)
        };
        let needed: HashSet<&str> = (steps.iter().flat_map(|step| step.versions()))
            .chain(saved.map(|file| file.version.as_str()))
            .chain(state.last_scan.iter().flat_map(TreeState::uncommitted).map(|(_, version)| version))
            .chain(state.sessions.values().flat_map(SessionEdits::versions).filter(is_small))
            .map(Objects::file_name)
            .collect();
        for object in fs::read_dir(self.path(OBJECTS)?).into_iter().flatten().flatten() {
            if !needed.contains(&*object.file_name().to_string_lossy()) {
                fs::remove_file(object.path())?;
            }
        }
        self.all_calls_files().filter(|file| is_expired(file)).try_for_each(fs::remove_file)?;
        state.save()?;
        Ok((state, steps.iter().map(|step| step.time).collect()))
    }
}

fn age(path: &Path) -> Option<Duration> {
    SystemTime::now().duration_since(fs::metadata(path).ok()?.modified().ok()?).ok()
}

fn is_expired(path: &Path) -> bool {
    age(path).is_some_and(|age| age > MAX_SESSION_AGE)
}

fn size(directory: &Path) -> u64 {
    WalkDir::new(directory)
        .into_iter()
        .flatten()
        .filter_map(|it| it.metadata().ok())
        .filter(|it| it.is_file())
        .map(|it| it.len())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::Observer;
    use crate::git::Repo;

    #[test]
    fn history_goes_before_the_contents_of_the_last_scan() {
        let scratch = tempfile::tempdir().unwrap();
        let (tree, records) = (scratch.path().join("tree"), scratch.path().join("records"));
        git2::Repository::init(&tree).unwrap();
        let record = TreeRecord { root: AbsPath::root(), directory: Some(records.join("tree")) };
        let observer = Observer { session: "s", ..Observer::default() };
        for letter in ["a", "b", "c"] {
            fs::write(tree.join("notes"), letter.repeat(100_000)).unwrap();
            assert!(
                record.update(Repo::discover(&tree).unwrap().unwrap(), &observer).unwrap().unsaved.is_none()
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        let kept_within = |max_bytes| {
            prune_directory(&records, max_bytes);
            let objects = fs::read_dir(record.path(OBJECTS).unwrap()).into_iter().flatten();
            let mut letters: Vec<u8> = objects.map(|it| fs::read(it.unwrap().path()).unwrap()[0]).collect();
            letters.sort_unstable();
            letters
        };
        assert_eq!(kept_within(u64::MAX), b"abc");
        assert_eq!(kept_within(250_000), b"bc");
        assert_eq!(kept_within(50_000), b"");
    }
}
