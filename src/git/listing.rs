//! The files of a working tree.

use super::scan::Untracked;
use super::version::Mode;
use super::worktree::WorktreeStatus;
use super::{Baseline, Change, ContentHash, Repo, Result};
use crate::paths::RepoPath;

/// What one scan of a working tree finds. Each list is in order.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Listing {
    /// The files that are present and not ignored, as [`Repo::files`] lists them.
    pub files: Vec<RepoPath>,
    /// The entries of `files` that are symbolic links.
    pub symlinks: Vec<RepoPath>,
    /// The changes since the baseline, as [`Repo::changes_since`] lists them.
    pub changes: Vec<Change>,
    pub content: ContentHash,
}

impl Repo {
    /// The files that are present, tracked or not, and are not ignored, in order.
    pub fn files(&self) -> Result<Vec<RepoPath>> {
        Ok(self.present(&self.worktree_status(Untracked::Files)?).files)
    }

    /// Lists the files and their changes since `baseline` in a single scan. The lists include the ignored files and
    /// nested repositories that the baseline follows.
    pub fn listing(&self, baseline: &Baseline) -> Result<Listing> {
        let worktree = self.worktree_status_with(Untracked::Files, &baseline.stats)?;
        let (changes, content) = self.changes_in(&worktree, baseline)?;
        let mut listing = Listing { changes, content, ..self.present(&worktree) };
        let ignored = baseline.ignored.keys().filter(|path| self.root.join(path).is_file());
        listing.files.extend(ignored.cloned());
        for (directory, inner) in &baseline.nested {
            let inner = self.nested(directory)?.listing(inner)?;
            let outer = |path: RepoPath| directory.join(&path);
            listing.content.add_nested(directory, inner.content);
            listing.files.extend(inner.files.into_iter().map(outer));
            listing.symlinks.extend(inner.symlinks.into_iter().map(outer));
            listing.changes.extend(inner.changes.into_iter().map(|it| Change { path: outer(it.path), ..it }));
        }
        listing.files.sort();
        listing.files.dedup();
        listing.symlinks.sort();
        listing.changes.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(listing)
    }

    fn present(&self, worktree: &WorktreeStatus) -> Listing {
        let tracked = worktree.index.entries.iter().filter_map(|entry| {
            let unedited = (!entry.skipped).then_some(entry.version);
            let file = worktree.edited.get(&entry.path).copied().unwrap_or(unedited)?;
            file.is_blob().then_some((&entry.path, file.mode == Mode::Link))
        });
        let untracked = worktree.untracked.iter().map(|path| (path, self.on_disk(path).is_symlink()));
        let mut present: Vec<_> = tracked.chain(untracked).collect();
        present.sort();
        present.dedup();
        let name = |(path, _): &(&bstr::BString, bool)| RepoPath::new(String::from_utf8_lossy(path));
        Listing {
            files: present.iter().map(name).collect(),
            symlinks: present.iter().filter(|(_, is_link)| *is_link).map(name).collect(),
            ..Listing::default()
        }
    }
}
