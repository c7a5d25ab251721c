//! Finds the process groups that a job's descendants made for themselves, as `timeout` and some test
//! runners do. A signal to the job's own group misses them.
//!
//! Only Linux shows its processes as files. Elsewhere the job's first process is the only one known.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use rustix::process::Pid;

/// The groups that `root`, or a descendant of it, leads.
///
/// A daemon that has left its parent, such as a build server, is not a descendant, and is spared.
pub fn groups_below(root: Pid) -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for (process, parent) in
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(process_and_parent)
    {
        children.entry(parent).or_default().push(process);
    }
    let (mut found, mut pending) = (BTreeSet::new(), vec![root.as_raw_pid()]);
    while let Some(process) = pending.pop() {
        found.insert(process);
        pending.extend(children.remove(&process).unwrap_or_default());
    }
    // Every descendant's id is used as a group id. If that process leads no group, the signal does nothing.
    found.into_iter().filter_map(Pid::from_raw).collect()
}

/// A process and its parent, from the line `PID (NAME) STATE PARENT …`.
fn process_and_parent(directory: fs::DirEntry) -> Option<(i32, i32)> {
    let process = directory.file_name().to_str()?.parse().ok()?;
    let line = fs::read(directory.path().join("stat")).ok()?;
    let parent =
        String::from_utf8_lossy(&line).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
    Some((process, parent))
}
