//! The two places that can hold rulehook's entries: a project, and the user's own settings.

use std::path::{Path, PathBuf};

use super::file::Error;
use super::layout::Layout;
use super::read::{self, SettingsScope};
use super::{entries, layout};
use crate::host::Host;

#[derive(Debug, Clone, Copy)]
pub enum InstallLevel<'a> {
    /// In the project with this root.
    Project(&'a Path),
    /// In the user's own settings, for every project.
    User,
}

impl InstallLevel<'_> {
    /// Whether the host's files at this level hold entries of rulehook's.
    pub fn has_entries(self, host: &Host) -> bool {
        read::load(self.files(layout(host)).unwrap_or_default())
            .iter()
            .any(|file| read::is_installed(&file.json))
    }

    /// Whether the file was written with `strict`. Where its entries can't tell, the other hosts' do.
    pub fn is_strict(self, host: &Host, file: &Path) -> bool {
        let of =
            |host, file: &Path| read::lenient(file).map_or(Some(false), |it| entries::strictness(host, &it));
        let Self::Project(project) = self else { return false };
        of(host, file).unwrap_or_else(|| {
            crate::host::all().any(|other| of(other, &project.join(layout(other).project)) == Some(true))
        })
    }

    /// The host's settings files at this level, whether or not they exist.
    pub fn files(self, layout: &Layout) -> Result<Vec<(SettingsScope, PathBuf)>, Error> {
        match self {
            Self::Project(project) => Ok(layout.project_files(project)),
            Self::User => layout.user_file().map(|file| vec![(SettingsScope::User, file)]).ok_or_else(|| {
                Error::io(
                    &Path::new("~").join(layout.host.home),
                    &std::io::Error::other("there is no home directory"),
                )
            }),
        }
    }
}
