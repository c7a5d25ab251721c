//! Finds working trees and branches by reading a file or two. Opening libgit2 is too slow for a guard call.

use std::fs;
use std::path::{Path, PathBuf};

use crate::paths;

/// The top directory of the working tree around `path`.
pub fn worktree_root(path: &Path) -> Option<PathBuf> {
    path.ancestors().find(|directory| directory.join(".git").exists()).map(Path::to_owned)
}

/// The main working tree of the repository around `path`. It differs from the tree around `path` only in a linked
/// worktree.
///
/// A linked working tree of a bare repository has none.
pub fn main_checkout(path: &Path) -> Option<PathBuf> {
    let root = worktree_root(path)?;
    let git = git_directory(&root);
    let Ok(common) = fs::read_to_string(git.join("commondir")) else { return Some(root) };
    // On Windows, a canonical path has a prefix that makes it differ from every other spelling.
    let common = PathBuf::from(paths::from_native(&git.join(common.trim_end()).canonicalize().ok()?));
    common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned)
}

/// Whether the working trees at two top directories belong to one repository.
pub fn is_same_repository(left: &Path, right: &Path) -> bool {
    let common = |root: &Path| common_directory(root).canonicalize().ok();
    left == right || common(left).is_some_and(|directory| Some(directory) == common(right))
}

/// The branch that is checked out around `path`, even if it has no commit yet.
pub fn branch(path: &Path) -> Result<Option<String>, super::Error> {
    let Some(root) = worktree_root(path) else { return Ok(None) };
    let head = match fs::read(git_directory(&root).join("HEAD")) {
        // Git does not treat a directory without a `HEAD` file as a repository.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        head => head?,
    };
    Ok(match String::from_utf8_lossy(&head).trim_end().strip_prefix("ref: refs/heads/") {
        // A repository with reftables keeps only this placeholder in the file.
        Some(".invalid") => super::open::at(&root)?.as_ref().and_then(branch_of),
        name => name.map(str::to_owned),
    })
}

/// The branch that `origin/HEAD` points to in the repository around `path`.
pub fn default_branch(path: &Path) -> Option<String> {
    const ORIGIN_HEAD: &str = "refs/remotes/origin/HEAD";
    let root = worktree_root(path)?;
    let common = common_directory(&root);
    let target = if common.join("reftable").is_dir() {
        let git = super::open::at(&root).ok()??;
        String::from_utf8_lossy(git.find_reference(ORIGIN_HEAD).ok()?.symbolic_target_bytes()?).into_owned()
    } else {
        fs::read_to_string(common.join(ORIGIN_HEAD)).ok()?
    };
    Some(target.trim_end().split_once("refs/remotes/origin/")?.1.to_owned())
}

/// The index of the working tree at `root`.
pub fn index_file(root: &Path) -> PathBuf {
    git_directory(root).join("index")
}

pub(super) fn branch_of(git: &git2::Repository) -> Option<String> {
    let head = git.find_reference("HEAD").ok()?;
    Some(String::from_utf8_lossy(head.symbolic_target_bytes()?.strip_prefix(b"refs/heads/")?).into_owned())
}

/// The git directory of the tree at `root`. In a linked worktree or a submodule, `.git` is a file that points to it.
fn git_directory(root: &Path) -> PathBuf {
    let link = fs::read_to_string(root.join(".git")).unwrap_or_default();
    root.join(link.trim_end().strip_prefix("gitdir: ").unwrap_or(".git"))
}

/// The git directory that all the working trees of the repository at `root` share.
fn common_directory(root: &Path) -> PathBuf {
    let git = git_directory(root);
    git.join(fs::read_to_string(git.join("commondir")).unwrap_or_default().trim_end())
}
