//! Writes out the files of a baseline, so that tests can be run on what was there before.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::status::bare_entry;
use super::version::{Mode, Version};
use super::{Baseline, Change, Repo, Result};
use crate::paths::RepoPath;

/// In the `.git` of a copy, this file names the working tree that it was made from.
const ORIGINAL_FILE: &str = "rulehook-original";

/// How faithful an exported baseline is.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Export {
    /// The paths that could not be written exactly: submodules, files under a filter such as Git LFS, and uncommitted
    /// files whose content was not kept. The empty path means that the commit itself is gone.
    pub inexact: Vec<RepoPath>,
}

impl Repo {
    /// Writes the baseline's files into `destination`, which is empty or absent.
    /// Of the ignored files, only those that the baseline follows are among them.
    pub fn export(&self, baseline: &Baseline, destination: &Path) -> Result<Export> {
        let (mut files, mut export) = (BTreeMap::new(), Export::default());
        match (self.tree_of(baseline)?, baseline.head()) {
            (Some(tree), _) => {
                let root = Version { id: tree.id(), mode: Mode::Directory };
                self.each_file(b"", root, &mut |path, version| _ = files.insert(path, Some(version)))?;
            }
            (None, Some(_)) => export.inexact.push(RepoPath::default()),
            (None, None) => {}
        }
        for (path, version) in baseline.dirty.iter().chain(&baseline.ignored) {
            let version = version.as_ref().and_then(|it| Version::parse(it, self.settings.format));
            files.insert(BString::from(path.as_str()), version);
        }
        for (directory, inner) in &baseline.nested {
            files.remove(directory.as_bytes().as_bstr());
            let inner = self.nested(directory)?.export(inner, &destination.join(directory))?;
            export.inexact.extend(inner.inexact.iter().map(|path| directory.join(path)));
        }
        let may_filter = files.keys().any(|path| path.ends_with(b".gitattributes"));

        let mut files: Vec<_> =
            files.into_iter().filter_map(|(path, version)| Some((path, version?))).collect();
        // Write symlinks last, so that no file is written through a link to outside the copy.
        files.sort_by_key(|(_, version)| version.mode == Mode::Link);
        fs::create_dir_all(destination)?;
        for (path, version) in files {
            let content = self.content_of(&baseline.objects, &path, version);
            let written =
                content.is_some_and(|content| write(destination, &path, version.mode, &content).is_ok());
            if !written || (may_filter && self.is_filtered(&path)) {
                export.inexact.push(RepoPath::new(path.to_string()));
            }
        }
        Ok(export)
    }

    /// The working tree that this one was copied from, by [`Self::stage_in_copy`].
    pub fn original_root(&self) -> Option<PathBuf> {
        Some(fs::read_to_string(self.git.path().join(ORIGINAL_FILE)).ok()?.strip_suffix('\n')?.into())
    }

    /// Turns `copy`, an export of `HEAD` with `changes` applied, into a repository in which the changes are staged. The
    /// copy borrows this repository's objects, and ignores every untracked file.
    pub fn stage_in_copy(&self, copy: &Path, changes: &[Change]) -> Result<Self> {
        let mut options = git2::RepositoryInitOptions::new();
        options.external_template(false).object_format(self.settings.format);
        git2::Repository::init_opts(copy, &options)?;
        let objects = self.git.commondir().join("objects");
        for (file, text) in [
            (ORIGINAL_FILE, &*self.root.to_string_lossy()),
            ("objects/info/alternates", &*objects.to_string_lossy()),
            ("info/exclude", "*"),
        ] {
            let file = copy.join(".git").join(file);
            fs::create_dir_all(file.parent().unwrap_or(copy))?;
            fs::write(file, format!("{text}\n"))?;
        }
        let git = git2::Repository::open(copy)?;
        let mut index = git.index()?;
        if let Some(head) = self.head()? {
            git.set_head_detached(head.id())?;
            index.read_tree(&git.find_tree(head.tree_id())?)?;
        }
        for change in changes {
            match Version::parse(&change.id, self.settings.format) {
                Some(version) if git.odb()?.exists(version.id) || !version.is_blob() => {
                    index.add(&bare_entry(change.path.as_bytes(), version))?;
                }
                Some(_) => index.add_path(change.path.as_ref())?,
                None => index.remove_path(change.path.as_ref())?,
            }
        }
        index.write()?;
        Ok(Self::discover(copy)?.ok_or_else(|| io::Error::other("the copy is not a repository"))?)
    }
}

fn write(destination: &Path, path: &[u8], mode: Mode, content: &[u8]) -> io::Result<()> {
    let path = path.to_path_lossy();
    if !path.components().all(|name| matches!(name, Component::Normal(_))) {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    let path = destination.join(path);
    fs::create_dir_all(path.parent().unwrap_or(destination))?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    match mode {
        Mode::Link => return std::os::unix::fs::symlink(content.to_path_lossy(), path),
        _ => std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode as u32 & 0o777),
    };
    #[cfg(not(unix))]
    if mode == Mode::Link {
        return Err(io::ErrorKind::Unsupported.into());
    }
    options.write(true).create_new(true).open(path)?.write_all(content)
}
