//! The state of a working tree in a few lines, for a model's context.

use std::fs;

use bstr::ByteSlice;
use git2::{DiffOptions, Patch, RepositoryState};

use super::locate::branch_of;
use super::scan::Untracked;
use super::status::Row;
use super::version::{Version, content};
use super::worktree::WorktreeStatus;
use super::{Error, Repo, Result, Scan, if_found};
use crate::text::{printable, shorten};

const MAX_TRACKED_ROWS: usize = 30;
const MAX_UNTRACKED_ROWS: usize = 10;
const MAX_PATH_BYTES: usize = 120;
/// Added and removed lines are counted for at most this many files, each of at most `MAX_COUNTED_BYTES`.
const MAX_COUNTED_FILES: usize = 200;
const MAX_COUNTED_BYTES: usize = 1 << 20;

const CLEAN: &str = "working tree clean";
const TOTALS: &str = "the totals";

impl Repo {
    /// What `git status --short --branch` and `git diff --stat HEAD` would say, in bounded space.
    ///
    /// ```text
    /// ## main...origin/main [ahead 1]
    /// HEAD 3f2a91c Parse flags
    ///  M src/lib.rs | +3 -1
    /// ?? notes.txt
    /// 1 file changed, +3 -1
    /// ```
    pub fn snapshot(&self) -> Result<String> {
        let worktree = match self.worktree_status(self.settings.show_untracked) {
            Err(Error::TooManyUntracked(_)) if self.settings.show_untracked == Untracked::All => {
                self.worktree_status(Untracked::Summary)?
            }
            worktree => worktree?,
        };
        self.describe(&worktree)
    }

    /// The [`snapshot`](Self::snapshot) of a working tree that has just been scanned.
    pub fn snapshot_of(&self, scan: &Scan) -> Result<String> {
        self.describe(&scan.worktree)
    }

    fn describe(&self, worktree: &WorktreeStatus) -> Result<String> {
        let (rows, untracked) = self.status(worktree)?;
        let mut lines = vec![format!("## {}", self.branch_line()?)];
        if let Some(head) = self.head()? {
            let subject = head.summary_bytes().unwrap_or_default().to_str_lossy();
            lines.push(format!(
                "HEAD {:.7} {}",
                head.id().to_string(),
                shorten(&printable(&subject), MAX_PATH_BYTES)
            ));
        }
        lines.extend(operation(self.git.state()).map(|name| format!("{name} in progress")));

        let counts: Vec<_> = rows.iter().take(MAX_COUNTED_FILES).map(|row| self.count_lines(row)).collect();
        let tracked_lines = rows.iter().zip(&counts).map(|(row, count)| row_line(row, *count));
        lines.extend(bounded(tracked_lines, rows.len(), MAX_TRACKED_ROWS, "changed"));
        let untracked_lines = untracked.iter().map(|path| format!("?? {}", quote(path)));
        lines.extend(bounded(untracked_lines, untracked.len(), MAX_UNTRACKED_ROWS, "untracked"));

        let (added, removed) =
            counts.iter().flatten().fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1));
        lines.extend(match rows.len() {
            0 => untracked.is_empty().then(|| CLEAN.to_owned()),
            1 => Some(format!("1 file changed, +{added} -{removed}")),
            files @ ..=MAX_COUNTED_FILES => Some(format!("{files} files changed, +{added} -{removed}")),
            files => Some(format!("{files} files changed")),
        });
        Ok(lines.join("\n"))
    }

    fn branch_line(&self) -> Result<String> {
        let Some(branch) = branch_of(&self.git) else { return Ok("HEAD (no branch)".to_owned()) };
        let Some(head) = self.head()? else { return Ok(format!("No commits yet on {branch}")) };
        let Ok(upstream) = self.git.branch_upstream_name(&format!("refs/heads/{branch}")) else {
            return Ok(branch);
        };
        let upstream = upstream.to_str_lossy();
        let tip = if_found(self.git.refname_to_id(&upstream))?;
        let distance = match tip.map(|tip| self.git.graph_ahead_behind(head.id(), tip)) {
            None => " [gone]".to_owned(),
            // A shallow clone may lack the history that is needed to count the commits.
            Some(Ok((0, 0)) | Err(_)) => String::new(),
            Some(Ok((ahead, 0))) => format!(" [ahead {ahead}]"),
            Some(Ok((0, behind))) => format!(" [behind {behind}]"),
            Some(Ok((ahead, behind))) => format!(" [ahead {ahead}, behind {behind}]"),
        };
        let short = ["refs/remotes/", "refs/heads/"].iter().find_map(|start| upstream.strip_prefix(start));
        Ok(format!("{branch}...{}{distance}", short.unwrap_or(&upstream)))
    }

    /// The lines added and removed since `HEAD`, unless the file is large or not text.
    fn count_lines(&self, row: &Row) -> Option<(usize, usize)> {
        let old = row.committed.map_or(Some(Vec::new()), |version| self.small_blob(version))?;
        let new = row.on_disk.map_or(Some(Vec::new()), |version| {
            self.small_blob(version).or_else(|| self.small_file(&row.path))
        })?;
        if old.contains(&0) || new.contains(&0) {
            return None;
        }
        let patch =
            Patch::from_buffers(&old, None, &new, None, Some(DiffOptions::new().context_lines(0))).ok()?;
        patch.line_stats().ok().map(|(_, added, removed)| (added, removed))
    }

    fn small_blob(&self, version: Version) -> Option<Vec<u8>> {
        let (size, _) = self.git.odb().ok()?.read_header(version.id).ok()?;
        (size <= MAX_COUNTED_BYTES).then(|| Some(self.git.find_blob(version.id).ok()?.content().to_vec()))?
    }

    fn small_file(&self, path: &[u8]) -> Option<Vec<u8>> {
        let on_disk = self.on_disk(path);
        let file =
            fs::symlink_metadata(&on_disk).ok().filter(|file| file.len() <= MAX_COUNTED_BYTES as u64)?;
        let bytes = content(&on_disk, &file).ok()?;
        Some(if bytes.contains(&b'\r') && self.is_normalized(path) {
            bytes.replace("\r\n", "\n")
        } else {
            bytes
        })
    }
}

/// Describes how the snapshot `new` differs from `old`. `None` unless the description is under half the size of `new`.
pub fn snapshot_changes(old: &str, new: &str) -> Option<String> {
    let is_replaced = |line: &&str| new.lines().any(|other| topic(other) == topic(line));
    let gone: Vec<&str> =
        old.lines().filter(|line| !is_replaced(line)).map(topic).filter(|topic| *topic != TOTALS).collect();
    let mut lines = vec!["Since the last snapshot:"];
    lines.extend(new.lines().filter(|line| !old.lines().any(|other| other == *line)));
    let mut text = lines.join("\n");
    if !gone.is_empty() {
        text += &format!("\nNo longer listed: {}", gone.join(", "));
    }
    (text.len() * 2 < new.len()).then_some(text)
}

/// The key of a snapshot's line, such as its path. A line in a newer snapshot replaces the older line with the same
/// key.
fn topic(line: &str) -> &str {
    let is_code = |code: &str| code.ends_with(' ') && code.chars().all(|letter| " ?MTADRU".contains(letter));
    match line.split_at_checked(3) {
        Some(("## ", _)) => "the branch",
        Some((code, row)) if is_code(code) => row.rsplit_once(" | +").map_or(row, |(path, _)| path),
        _ if line.starts_with("HEAD ") => "HEAD",
        _ if line.starts_with("… and ") => line.find("more ").map_or(line, |start| &line[start..]),
        _ if line.starts_with(|first: char| first.is_ascii_digit()) || line == CLEAN => TOTALS,
        _ => line,
    }
}

fn operation(state: RepositoryState) -> Option<&'static str> {
    use RepositoryState::*;
    Some(match state {
        Clean => return None,
        Merge => "merge",
        Revert | RevertSequence => "revert",
        CherryPick | CherryPickSequence => "cherry-pick",
        Bisect => "bisect",
        Rebase | RebaseInteractive | RebaseMerge => "rebase",
        ApplyMailbox | ApplyMailboxOrRebase => "am",
    })
}

fn row_line(row: &Row, count: Option<(usize, usize)>) -> String {
    let [staged, unstaged] = row.code;
    let source = row.renamed_from.as_ref().map(|source| format!("{} -> ", quote(source)));
    let count =
        count.filter(|count| *count != (0, 0)).map(|(added, removed)| format!(" | +{added} -{removed}"));
    format!(
        "{staged}{unstaged} {}{}{}",
        source.unwrap_or_default(),
        quote(&row.path),
        count.unwrap_or_default()
    )
}

fn bounded(
    lines: impl Iterator<Item = String>,
    count: usize,
    most: usize,
    what: &str,
) -> impl Iterator<Item = String> {
    lines.take(most).chain((count > most).then(|| format!("… and {} more {what}", count - most)))
}

/// Quotes a name with spaces or control characters, which could be read as several names or lines.
fn quote(path: &[u8]) -> String {
    let name = path.to_str_lossy();
    let escaped = name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\t', r"\t");
    let shown = shorten(&printable(&escaped), MAX_PATH_BYTES).into_owned();
    if shown == name && !name.contains(' ') { shown } else { format!("\"{shown}\"") }
}
