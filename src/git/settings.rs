//! The parts of git's configuration that decide what counts as a change.

use std::path::PathBuf;

use git2::{ObjectFormat, Repository, SubmoduleIgnore};

use super::Result;
use super::scan::Untracked;
use crate::store::dirs;

#[derive(Debug)]
pub struct Settings {
    pub format: ObjectFormat,
    /// The file system keeps the executable bit.
    pub file_mode: bool,
    /// The file system has symbolic links.
    pub symlinks: bool,
    /// The file system may list a name in another case, or composition, than the index does.
    pub ignore_case: bool,
    /// A file's inode number and change time can be trusted to show whether it has changed.
    pub trust_inode: bool,
    pub auto_crlf: bool,
    pub sparse_checkout: bool,
    /// The `status.showUntrackedFiles` setting, which says how `git status` lists untracked paths.
    pub show_untracked: Untracked,
    pub show_renames: bool,
    /// The `diff.ignoreSubmodules` setting, which applies to submodules without an `ignore` setting of their own.
    pub ignore_submodules: SubmoduleIgnore,
    /// The ignore files outside the working tree, weakest first.
    pub excludes: Vec<PathBuf>,
}

impl Settings {
    pub fn read(git: &Repository) -> Result<Self> {
        let config = git.config()?.snapshot()?;
        let flag = |name, default| config.get_bool(name).unwrap_or(default);
        let is = |name, value| config.get_str(name).is_ok_and(|set| set == value);
        let user_excludes = config.get_path("core.excludesFile").ok().or_else(|| {
            let base = std::env::var_os("XDG_CONFIG_HOME").filter(|base| !base.is_empty()).map(PathBuf::from);
            Some(base.or_else(|| Some(dirs::home()?.join(".config")))?.join("git/ignore"))
        });
        Ok(Self {
            format: git.object_format(),
            file_mode: cfg!(unix) && flag("core.fileMode", true),
            symlinks: flag("core.symlinks", true),
            ignore_case: flag("core.ignoreCase", false),
            trust_inode: flag("core.trustCtime", true) && !is("core.checkStat", "minimal"),
            auto_crlf: flag("core.autocrlf", false) || is("core.autocrlf", "input"),
            sparse_checkout: flag("core.sparseCheckout", false),
            show_untracked: match config.get_str("status.showUntrackedFiles") {
                Ok("all") => Untracked::All,
                _ if flag("status.showUntrackedFiles", true) => Untracked::Summary,
                _ => Untracked::None,
            },
            show_renames: flag("status.renames", flag("diff.renames", true)),
            ignore_submodules: match config.get_str("diff.ignoreSubmodules") {
                Ok("all") => SubmoduleIgnore::All,
                Ok("dirty") => SubmoduleIgnore::Dirty,
                Ok("untracked") => SubmoduleIgnore::Untracked,
                _ => SubmoduleIgnore::None,
            },
            excludes: user_excludes.into_iter().chain([git.commondir().join("info/exclude")]).collect(),
        })
    }
}
