//! Keeps all records on the machine within one age and one size.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use walkdir::WalkDir;

use super::{CALLS, DIRECTORY, OBJECTS, RecordState, SessionEdits, TreeRecord, now};
use crate::git::{Objects, TreeState};
use crate::store::{self, Locked};

const MAX_AGE: Duration = Duration::from_hours(14 * 24);
const MAX_BYTES: u64 = 2_000_000_000;

/// Removes what is too old, and then the oldest of the rest until it all fits.
pub fn prune() {
    if let Some(state) = store::dirs::state() {
        prune_directory(&state.join(DIRECTORY), MAX_BYTES);
    }
}

/// What can't be removed now is tried again the next time.
fn prune_directory(directory: &Path, max_bytes: u64) {
    let mut trees: Vec<_> =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path()).collect();
    // Announcing and ending a call both touch the directory of calls, and pruning does not.
    let last_used = |tree: &Path| if tree.join(CALLS).exists() { tree.join(CALLS) } else { tree.to_owned() };
    trees.sort_by_cached_key(|tree| std::cmp::Reverse(age(&last_used(tree))));
    for max_age in [MAX_AGE, MAX_AGE / 4, MAX_AGE / 16, MAX_AGE / 256, Duration::ZERO] {
        for tree in &trees {
            let record = TreeRecord { directory: Some(tree.clone()) };
            if record.drop_steps_older_than(max_age).is_ok_and(|state| state.sessions.is_empty()) {
                let _ = fs::remove_dir_all(tree);
            }
        }
        if size(directory) <= max_bytes {
            return;
        }
    }
    // Without its contents a record still knows who changed what.
    for tree in &trees {
        let _ = fs::remove_dir_all(tree.join(OBJECTS));
        if size(directory) <= max_bytes {
            return;
        }
    }
}

impl TreeRecord {
    /// Drops old steps, old sessions, and the contents that only they refer to. Gives the state, still locked.
    fn drop_steps_older_than(&self, max_age: Duration) -> io::Result<Locked<RecordState>> {
        let ago = |age: Duration| now() - age.as_millis() as i64;
        let mut state = self.lock()?;
        state.sessions.retain(|_, session_edits| session_edits.last_seen >= ago(MAX_AGE));
        state.bytes_since_pruning = 0;
        let steps = self.trim_journal(ago(max_age))?;
        let edits = steps.iter().flat_map(|step| &step.changes).map(|change| &change.edit);
        let needed: HashSet<&str> = edits
            .flat_map(|edit| edit.before.iter().chain(&edit.after).map(String::as_str))
            .chain(state.last_scan.iter().flat_map(TreeState::uncommitted).map(|(_, version)| version))
            .chain(state.sessions.values().flat_map(SessionEdits::versions))
            .map(Objects::file_name)
            .collect();
        for object in fs::read_dir(self.path(OBJECTS)?).into_iter().flatten().flatten() {
            if !needed.contains(&*object.file_name().to_string_lossy()) {
                fs::remove_file(object.path())?;
            }
        }
        self.all_calls_files().filter(|file| is_expired(file)).try_for_each(fs::remove_file)?;
        state.save()?;
        Ok(state)
    }
}

fn age(path: &Path) -> Option<Duration> {
    SystemTime::now().duration_since(fs::metadata(path).ok()?.modified().ok()?).ok()
}

fn is_expired(path: &Path) -> bool {
    age(path).is_some_and(|age| age > MAX_AGE)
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
    use crate::checkpoint::{DefaultAuthor, Observer};
    use crate::git::Repo;

    #[test]
    fn history_goes_before_the_contents_of_the_last_scan() {
        let scratch = tempfile::tempdir().unwrap();
        let (tree, records) = (scratch.path().join("tree"), scratch.path().join("records"));
        git2::Repository::init(&tree).unwrap();
        let record = TreeRecord { directory: Some(records.join("tree")) };
        let observer = Observer {
            session: "s",
            agent: "",
            turn: 1,
            default_author: DefaultAuthor::User,
            has_worked: false,
        };
        for letter in ["a", "b", "c"] {
            fs::write(tree.join("notes"), letter.repeat(100_000)).unwrap();
            assert!(
                record.update(Repo::discover(&tree).unwrap().unwrap(), &observer).unwrap().unsaved.is_none()
            );
        }
        std::thread::sleep(Duration::from_millis(2));
        let kept_within = |max_bytes| {
            prune_directory(&records, max_bytes);
            let objects = fs::read_dir(record.path(OBJECTS).unwrap()).into_iter().flatten();
            let mut letters: Vec<u8> = objects.map(|it| fs::read(it.unwrap().path()).unwrap()[0]).collect();
            letters.sort_unstable();
            letters
        };
        assert_eq!(kept_within(MAX_BYTES), b"abc");
        assert_eq!(kept_within(150_000), b"c");
        assert_eq!(kept_within(50_000), b"");
    }
}
